"""The assignment MIP for mappings, with lower bounds and infeasibility certificates."""
