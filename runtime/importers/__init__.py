"""A board's own profiler output as layers."""
