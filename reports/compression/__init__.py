"""Ladders and detections, for a person. Nothing here loads PyTorch."""
