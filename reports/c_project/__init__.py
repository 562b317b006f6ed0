"""The C project that `export -o DIR/` writes. Its fixed sources are in `reports/templates/c_project`."""
