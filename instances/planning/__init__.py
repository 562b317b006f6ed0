"""Workloads whose tasks have variants: the data and the checker for a choice together with its schedule."""
