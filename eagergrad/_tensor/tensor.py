"""`Tensor`: the core's tensor with the methods of every op family."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

from eagergrad._autograd import leaves
from eagergrad._backend import dtypes, settings
from eagergrad._core import layouts
from eagergrad._core.geometry import Size
from eagergrad._core.tensor import TensorBase, register_tensor_class
from eagergrad._ops import copying
from eagergrad._ops.creation import constants, from_data
from eagergrad._ops.creation import methods as creation
from eagergrad._ops.indexing import methods as indexing
from eagergrad._ops.linalg import methods as linalg
from eagergrad._ops.nn import methods as nn
from eagergrad._ops.pointwise import methods as pointwise
from eagergrad._ops.reductions import methods as reductions
from eagergrad._ops.shaping import methods as shaping
from eagergrad._ops.sparse import methods as sparse
from eagergrad._ops.views import methods as views
from eagergrad._tensor.autograd_methods import AutogradMethods
from eagergrad._tensor.pickling import PicklingMethods
from eagergrad._tensor.printing import PrintMethods
from eagergrad._tensor.storages import StorageMethods
from eagergrad._tensor.values import ValueMethods


def legacy_tensor(args: tuple[Any, ...], dtype: dtypes.dtype, device: Any) -> Tensor:
    """What `Tensor(...)` and `LongTensor(...)` make: sizes give an empty tensor, and anything else is data."""
    if len(args) == 1 and isinstance(args[0], Tensor):
        return args[0][...]
    if len(args) == 1 and not isinstance(args[0], int | Size):
        return from_data.tensor(args[0], dtype=dtype, device=device)
    return constants.empty(*(args or (0,)), dtype=dtype, device=device)


class Tensor(
    AutogradMethods,
    PicklingMethods,
    PrintMethods,
    StorageMethods,
    ValueMethods,
    copying.Methods,
    creation.Methods,
    indexing.Methods,
    linalg.Methods,
    nn.Methods,
    pointwise.Methods,
    reductions.Methods,
    shaping.Methods,
    sparse.Methods,
    views.Methods,
):
    """A window on a `jax.Array`, which can be written to and can record its history."""

    __module__ = "eagergrad"

    def __new__(cls, *args: Any, device: Any = None) -> Self:
        return legacy_tensor(args, settings.current.default_dtype, device).as_subclass(cls)

    def as_subclass(self, cls: Any) -> Any:
        """A view of the whole tensor, as an instance of `cls`."""
        alias = self[...] if self.requires_grad else leaves.DETACH(self, shares_version=True)
        alias.__class__, alias._is_alias = cls, False
        return alias

    @staticmethod
    def _make_subclass(cls: Any, data: TensorBase, require_grad: bool = False) -> Any:
        """A leaf of class `cls` that shares the values and the version counter of `data`."""
        leaf = leaves.DETACH(data, shares_version=True)
        leaf.__class__, leaf._is_alias = cls, False
        return leaf.requires_grad_(require_grad)

    @property
    def layout(self) -> layouts.layout:
        return layouts.layout.sparse_coo if self._spec.sparse else layouts.layout.strided

    @property
    def is_cpu(self) -> bool:
        return self.device.type == "cpu"

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    @property
    def is_meta(self) -> bool:
        return self.device.type == "meta"

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> int:
        return self.numel() * self.dtype.itemsize

    ndimension = TensorBase.dim
    nelement = TensorBase.numel

    def element_size(self) -> int:
        """The bytes in one element."""
        return self.dtype.itemsize

    def get_device(self) -> int:
        """The device's index, or -1 for the CPU."""
        return -1 if self.device.index is None else self.device.index

    def is_complex(self) -> bool:
        """Whether the dtype is complex."""
        return self.dtype.is_complex

    def is_floating_point(self) -> bool:
        """Whether the dtype is a real floating-point one."""
        return self.dtype.is_floating_point

    def is_signed(self) -> bool:
        """Whether the dtype has negative values."""
        return self.dtype.is_signed

    def is_contiguous(self, memory_format: layouts.memory_format = layouts.memory_format.contiguous_format) -> bool:
        """Whether the elements lie in storage without gaps, in the order of this format."""
        return layouts.has_format(self._spec, memory_format)

    def __len__(self) -> int:
        if not self._spec.ndim:
            raise TypeError("len() of a 0-d tensor")
        return self._spec.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        if not self._spec.ndim:
            raise TypeError("iteration over a 0-d tensor")
        return iter(self.unbind(0))

    __hash__ = object.__hash__


register_tensor_class(Tensor)
