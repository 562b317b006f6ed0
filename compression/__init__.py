"""Making the variants: detectors and pruning. The only user of torch."""
