"""Public benchmark formats. Each module has `read(paths)`, which gives the document of a problem."""
