"""What rules out a choice of variants before any schedule is tried."""
