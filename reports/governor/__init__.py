"""A replay of the governor as tables and as a page."""
