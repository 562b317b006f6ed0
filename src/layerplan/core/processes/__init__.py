"""Background processes that can be killed, for solvers that overrun their time limits."""
