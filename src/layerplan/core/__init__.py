"""Plumbing that knows no problem: errors, files, budgets, results, compilation and processes."""
