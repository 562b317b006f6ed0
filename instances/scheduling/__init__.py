"""A device and a start time for every layer of several periodic networks."""
