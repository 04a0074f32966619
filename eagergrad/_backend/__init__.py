"""Dtypes, promotion, devices and the kernel cache. Knows JAX, but not tensors."""
