"""Sparse COO tensors, as far as gradients need them. Their memory follows the non-zeros."""
