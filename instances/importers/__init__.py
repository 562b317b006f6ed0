"""Importers of public benchmark formats. Each takes the files' paths and gives the document of a problem."""
