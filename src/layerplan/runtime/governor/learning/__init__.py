"""The governor's online estimators: the load, the sensor's lag, the real footprints and each level's hazard rate."""
