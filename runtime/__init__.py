"""From model files to a running schedule: profiling, importers, executors and the governor."""
