"""Why a workload has no schedule, and how good one can be."""
