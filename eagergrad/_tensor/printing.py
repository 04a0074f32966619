"""Tensors as text."""

from eagergrad._core.tensor import TensorBase

__all__: list[str] = []


class PrintMethods(TensorBase):
    pass
