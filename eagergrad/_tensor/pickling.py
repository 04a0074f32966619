"""`copy`, `deepcopy` and `pickle` of tensors."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._backend import devices, dtypes
from eagergrad._core import host
from eagergrad._core.spec import Window, spec_of
from eagergrad._core.storage import Storage
from eagergrad._core.tensor import TensorBase, copy_of_storage, make, new_counter
from eagergrad._ops.sparse.parts import SparseStorage, assemble
from eagergrad._overrides.protocol import DisableTorchFunction
from eagergrad._tensor import shared_memory

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class PicklingMethods(TensorBase):
    def __copy__(self: Any) -> Tensor:
        alias = make(self._storage, self._spec, self._offset, new_counter())
        return _dress(alias, type(self), self.requires_grad, _attributes(self))

    def __deepcopy__(self: Any, memo: dict[int, Any]) -> Tensor:
        if not self.is_leaf:
            raise RuntimeError(
                "Only Tensors created explicitly by the user (graph leaves) support the deepcopy protocol. "
                "Use tensor.detach().clone() to copy a computed tensor's values."
            )
        if id(self._storage) not in memo:  # tensors that shared a storage share its copy
            memo[id(self._storage)] = _deep_copy_of_storage(self, memo)
        twin = memo[id(self)] = make(memo[id(self._storage)], self._spec, self._offset, new_counter())
        _dress(twin, type(self), self.requires_grad, copy.deepcopy(_attributes(self), memo))
        if self.grad is not None:
            twin.grad = copy.deepcopy(self.grad, memo)
        return twin

    def __reduce_ex__(self: Any, protocol: Any) -> tuple[Any, ...]:
        with DisableTorchFunction():
            state = type(self), self.requires_grad, _attributes(self)
            if self.is_sparse:
                stored = self._storage
                return _rebuild_sparse, (stored.indices, stored.values, tuple(self.shape), stored.coalesced, *state)
            if self.device is not devices.META and shared_memory.is_leaving_process():
                return _rebuild_shared, (shared_memory.handle_of(self), *state)
            order = sorted(range(self.ndim), key=lambda dim: -self.stride(dim))
            data = b"" if self.is_meta else host.download(self).transpose(order).tobytes()
            return _rebuild_dense, (data, self.dtype, tuple(self.shape), order, str(self.device), *state)


def _deep_copy_of_storage(tensor: Any, memo: dict[int, Any]) -> Storage:
    stored = tensor._storage
    if tensor.is_sparse:
        return SparseStorage(copy.deepcopy(stored.indices, memo), copy.deepcopy(stored.values, memo), stored.coalesced)
    return copy_of_storage(tensor)


def _attributes(tensor: TensorBase) -> dict[str, Any]:
    return dict(vars(tensor))


def _dress(tensor: Any, cls: type, requires_grad: bool, attributes: dict[str, Any]) -> Any:
    tensor.requires_grad_(requires_grad).__class__ = cls
    vars(tensor).update(attributes)
    return tensor


# Users' pickles name the next two functions, so their paths and parameters must stay as they are.


def _rebuild_dense(data: bytes, dtype: dtypes.dtype, shape: Any, order: list[int], device: str, *state: Any) -> Any:
    sizes = tuple(shape[dim] for dim in order)
    if device == "meta":
        stored = host.meta_tensor(sizes, dtype)
    else:
        stored = host.upload(np.frombuffer(data, dtype._numpy).reshape(sizes).copy(), devices.resolve(device))
    window = Window(shape, tuple(stored.stride(order.index(dim)) for dim in range(len(shape))), 0, dtype)
    return _dress(make(stored._storage, spec_of(stored._spec.type, window), 0, new_counter()), *state)


def _rebuild_sparse(indices: Any, values: Any, shape: Any, coalesced: bool, *state: Any) -> Any:
    return _dress(assemble(indices, values, shape, coalesced), *state)


def _rebuild_shared(handle: tuple[Any, ...], *state: Any) -> Any:
    return _dress(shared_memory.tensor_of(*handle), *state)
