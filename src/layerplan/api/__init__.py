"""The functions behind `layerplan.load`, `solve` and `check`. They know each kind of problem only through `kinds`."""
