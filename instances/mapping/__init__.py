"""Networks to place on an accelerator: typed data, the array form, the generator and the checker."""
