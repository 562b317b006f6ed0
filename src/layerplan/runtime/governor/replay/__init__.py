"""A recorded trace, played through the governor and through three simpler rules."""
