"""A workload's simulation in words, tables and figures."""
