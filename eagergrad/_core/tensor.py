"""A tensor is a storage plus a window on it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias, cast, overload

import jax

from eagergrad._backend import devices, dtypes
from eagergrad._core.geometry import Shape, Size, wrap_dim
from eagergrad._core.spec import Spec, Window, fresh_spec, tensor_type
from eagergrad._core.storage import Storage, VersionCounter, serial_numbers
from eagergrad._core.trace import local
from eagergrad._runtime import values
from eagergrad._runtime.values import Value

if TYPE_CHECKING:
    from eagergrad._autograd.duals import Shadow
    from eagergrad._autograd.meta import AutogradMeta
    from eagergrad._tensor import Tensor

# As in typeshed: the value may be None, but hot paths that know better need no assertion to say so.
MaybeNone: TypeAlias = Any


class TensorBase:
    """The part of `Tensor` that the layers below it need."""

    # The dict is the user's alone: libraries copy it, as in `Parameter(data, **vars(parameter))`.
    __slots__ = (
        "__dict__",
        "__weakref__",
        "_autograd_meta",
        "_counter",
        "_is_alias",
        "_offset",
        "_shadow",
        "_spec",
        "_storage",
    )

    _storage: Storage
    _spec: Spec
    _offset: int
    _counter: VersionCounter | None  # None marks an inference tensor
    _autograd_meta: AutogradMeta | MaybeNone
    _is_alias: bool  # made by `.data` or `.detach()`, so strict mode freezes its geometry
    _shadow: Shadow | None  # forward mode's, and unset outside it

    @property
    def shape(self) -> Size:
        return self._spec.shape

    @property
    def dtype(self) -> dtypes.dtype:
        return self._spec.dtype

    @property
    def device(self) -> devices.device:
        return self._spec.device

    @property
    def ndim(self) -> int:
        return self._spec.ndim

    @property
    def is_sparse(self) -> bool:
        return self._spec.sparse

    @property
    def _window(self) -> Window:
        return self._spec.window(self._offset)

    def dim(self) -> int:
        """The number of dims."""
        return self._spec.ndim

    def numel(self) -> int:
        """The number of elements."""
        return self._spec.numel

    @overload
    def size(self, dim: None = None) -> Size: ...
    @overload
    def size(self, dim: int) -> int: ...
    def size(self, dim: int | None = None) -> Size | int:
        """The shape, or the size of one dim."""
        return self._spec.shape if dim is None else self._spec.shape[self._existing_dim(dim)]

    @overload
    def stride(self, dim: None = None) -> Shape: ...
    @overload
    def stride(self, dim: int) -> int: ...
    def stride(self, dim: int | None = None) -> Shape | int:
        """How many storage elements one step skips, in each dim or in one."""
        return self._spec.strides if dim is None else self._spec.strides[self._existing_dim(dim)]

    def storage_offset(self) -> int:
        """Where in its storage the first element lies."""
        return self._offset

    def _existing_dim(self, dim: int) -> int:
        if self._spec.ndim == 0:
            raise IndexError(f"Dimension specified as {dim} but tensor has no dimensions")
        return wrap_dim(dim, self._spec.ndim)


_tensor_class = cast("type[Tensor]", TensorBase)
_allocate = object.__new__


def register_tensor_class(cls: type[Tensor]) -> None:
    """Make `cls` the class of every tensor that the lower layers create."""
    global _tensor_class
    _tensor_class = cls


def make(storage: Storage, spec: Spec, offset: int, counter: VersionCounter | None) -> Tensor:
    tensor = _allocate(_tensor_class)
    tensor._storage = storage
    tensor._spec = spec
    tensor._offset = offset
    tensor._counter = counter
    tensor._autograd_meta = None
    tensor._is_alias = False
    return tensor


def fresh_tensors(results: Sequence[Value], specs: Sequence[Spec]) -> list[Tensor]:
    """Tensors that own a kernel's outputs. Every op ends here, so it spells out `Storage` and `make`."""
    tensors: list[Tensor] = []
    for spec in specs:
        tensor = _allocate(_tensor_class)
        storage = tensor._storage = _allocate(Storage)
        storage.value = results[len(tensors)]
        storage.born = next(serial_numbers)
        tensor._spec = spec
        tensor._offset = 0
        tensor._counter = None if local.inference else VersionCounter()
        tensor._autograd_meta = None
        tensor._is_alias = False
        tensors.append(tensor)
    return tensors


def new_counter() -> VersionCounter | None:
    return None if local.inference else VersionCounter()


def shallow_copy(tensor: TensorBase) -> Tensor:
    """Another tensor on the same storage and version counter. The autograd meta is never copied."""
    return make(tensor._storage, tensor._spec, tensor._offset, tensor._counter)


def wrap(array: jax.Array, device: devices.device) -> Tensor:
    """A contiguous tensor with a new storage that holds `array`, which later writes leave alone."""
    spec = fresh_spec(tensor_type(array.shape, dtypes.from_numpy(array.dtype), device))
    value = values.of_any(array)
    value.is_exposed = True
    return make(Storage(value), spec, 0, new_counter())


def stored_array(tensor: TensorBase) -> jax.Array:
    """The storage's array, by way of the trace scope if there is one."""
    scope = local.scope
    return tensor._storage.array if scope is None else scope.read(tensor)


def copy_of_storage(tensor: TensorBase) -> Storage:
    """A new storage with the values that the tensor's has now."""
    if local.scope is not None:
        local.scope.read(tensor)
    return tensor._storage.copy()


def lazy_copy(tensor: TensorBase, spec: Spec) -> Tensor:
    """An independent copy of a whole storage, without a kernel: both keep the array until one is written."""
    return make(copy_of_storage(tensor), spec, 0, new_counter())
