"""The solvers for workloads that combine several methods, and the explanation of a workload that has no schedule."""
