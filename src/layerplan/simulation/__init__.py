"""Simulating a workload under its schedule, and under the run-time policies that a board would use without one."""
