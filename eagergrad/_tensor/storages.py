"""A tensor's storage, as users see it."""

from eagergrad._core.tensor import TensorBase

__all__: list[str] = []


class StorageMethods(TensorBase):
    pass
