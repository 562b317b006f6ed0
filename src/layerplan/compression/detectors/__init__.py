"""The two detectors: their networks and losses, and how they are trained, scored and run."""
