"""Labelled images: the three layouts, the splits, and pixels as a detector takes them."""
