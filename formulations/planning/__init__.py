"""The load bounds and dominance rules that rule out a choice of variants before any schedule is tried."""
