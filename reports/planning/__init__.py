"""The tables and figures that show a plan's result."""
