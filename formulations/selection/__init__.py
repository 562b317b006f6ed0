"""The MIP for choosing variants."""
