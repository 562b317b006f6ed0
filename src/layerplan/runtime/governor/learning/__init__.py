"""What the governor learns as it runs: the load, sensor noise and lag, real footprints, and how long room lasts."""
