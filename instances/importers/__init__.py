"""Importers of public benchmark formats. Each module has `read(paths)`, which gives the document of a problem."""
