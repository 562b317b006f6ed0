"""Schedule searches and the compiled builder that they share."""
