"""The assignment MIP for mappings."""
