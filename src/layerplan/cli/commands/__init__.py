"""Each module here lists its `COMMANDS`. They import what they need only when they run."""
