"""How kernels are compiled: the only code that touches numba."""
