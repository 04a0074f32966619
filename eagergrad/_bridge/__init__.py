"""Between tensors and the user's JAX code, in both directions."""
