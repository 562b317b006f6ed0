"""The functions behind `layerplan.load`, `solve` and `check`. They know a problem only by its record in `kinds`."""
