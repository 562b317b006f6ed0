"""How a choice of variants is shown."""
