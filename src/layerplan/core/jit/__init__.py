"""Just-in-time compilation with numba, and the cache of compiled kernels."""
