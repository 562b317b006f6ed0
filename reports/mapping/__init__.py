"""Tables and pictures of placements and of arrivals."""
