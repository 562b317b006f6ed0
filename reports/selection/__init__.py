"""The tables and figures that show a choice of variants."""
