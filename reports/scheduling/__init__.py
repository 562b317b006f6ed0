"""How a schedule is shown."""
