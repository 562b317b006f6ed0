"""What can be proven about a selection without a MIP."""
