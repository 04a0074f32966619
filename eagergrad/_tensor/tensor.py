"""`Tensor`: the core's tensor with the methods of every op family."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Self

from eagergrad._backend import dtypes, settings
from eagergrad._core import geometry, layouts
from eagergrad._core.tensor import TensorBase, register_tensor_class
from eagergrad._ops import copying
from eagergrad._ops import outputs as _outputs  # noqa: F401
from eagergrad._ops.creation import methods as creation
from eagergrad._ops.indexing import methods as indexing
from eagergrad._ops.linalg import methods as linalg
from eagergrad._ops.nn import methods as nn
from eagergrad._ops.pointwise import methods as pointwise
from eagergrad._ops.reductions import methods as reductions
from eagergrad._ops.shaping import methods as shaping
from eagergrad._ops.sparse import methods as sparse
from eagergrad._ops.views import methods as views
from eagergrad._overrides.methods import publish_methods
from eagergrad._overrides.protocol import DisableTorchFunctionSubclass
from eagergrad._tensor.autograd_methods import AutogradMethods
from eagergrad._tensor.legacy import LegacyMethods, construct
from eagergrad._tensor.pickling import PicklingMethods
from eagergrad._tensor.printing import PrintMethods
from eagergrad._tensor.shared_memory import SharedMemoryMethods
from eagergrad._tensor.storages import StorageMethods
from eagergrad._tensor.subclasses import SubclassMethods
from eagergrad._tensor.values import ValueMethods


class Tensor(
    AutogradMethods,
    LegacyMethods,
    PicklingMethods,
    PrintMethods,
    SharedMemoryMethods,
    StorageMethods,
    SubclassMethods,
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

    # Kinds of tensor that eagergrad lacks, and that programs ask about.
    is_mkldnn = is_nested = is_quantized = is_sparse_csr = False
    is_ipu = is_maia = is_mps = is_mtia = is_vulkan = is_xla = is_xpu = False

    def __new__(cls, *args: Any, size: Any = None, device: Any = None) -> Self:
        is_alias = len(args) == 1 and isinstance(args[0], Tensor)
        with DisableTorchFunctionSubclass():
            tensor: Any = construct(args, args[0].dtype if is_alias else settings.current.default_dtype, device, size)
        tensor.__class__ = cls
        return tensor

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

    @property
    def _cdata(self) -> int:
        return id(self)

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
        if type(memory_format) is not layouts.memory_format:
            kind = type(memory_format).__name__
            raise TypeError(f"is_contiguous(): argument 'memory_format' must be torch.memory_format, not {kind}")
        return layouts.has_format(self._spec, memory_format)

    def dim_order(self, *, ambiguity_check: bool | list[layouts.memory_format] = False) -> tuple[int, ...]:
        """The dims from outermost to innermost in storage.

        `ambiguity_check` refuses a tensor that several orders fit, unless exactly one of the formats listed does.
        """
        if self.is_sparse:
            raise AttributeError("Can't get dim order on sparse type: use Tensor.to_dense() first.")
        formats = [] if isinstance(ambiguity_check, bool) else ambiguity_check
        if not isinstance(formats, list) or not all(type(each) is layouts.memory_format for each in formats):
            raise TypeError("The ambiguity_check argument must be a bool or a list of memory formats.")
        is_ambiguous = 1 in self.shape or len(set(self.stride())) < self.ndim
        if ambiguity_check and is_ambiguous and sum(map(self.is_contiguous, formats)) != 1:
            raise RuntimeError(
                "The tensor does not have unique dim order, or cannot map to exact one of the given memory formats."
            )
        shape, strides = self._spec.shape, self._spec.strides
        if 0 in shape or 0 in strides:
            return tuple(range(self.ndim)) if self._spec.contiguous else geometry.memory_order(strides)
        return tuple(sorted(range(self.ndim), key=lambda dim: (-strides[dim], -shape[dim])))

    def pin_memory(self, device: Any = None) -> Self:
        """The tensor itself. Pinning is only a performance hint, and JAX stages its own transfers."""
        return self

    def is_pinned(self, device: Any = None) -> bool:
        """Always false."""
        return False

    def record_stream(self, stream: Any) -> None:
        """Nothing needs doing: JAX frees no memory that a kernel is still to use."""

    def const_data_ptr(self) -> int:
        """`data_ptr`."""
        return self.data_ptr()

    def is_distributed(self) -> bool:
        """Always false."""
        return False

    def dequantize(self) -> Tensor:
        """The values as float32, since no tensor is quantised."""
        return self.to(dtypes.float32)

    def module_load(self, other: Tensor, assign: bool = False) -> Tensor:
        """What stands for this tensor once `other` is loaded into it, or with `assign` in its place."""
        return (other if assign else self.copy_(other)).detach()

    def _is_all_true(self) -> Tensor:
        return self.all()

    def _is_any_true(self) -> Tensor:
        return self.any()

    def _is_zerotensor(self) -> bool:
        return False

    def __long__(self) -> int:
        return int(self)

    def __nonzero__(self) -> bool:
        return bool(self)

    def __reversed__(self) -> Tensor:
        return self.flip(0) if self._spec.ndim else self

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
publish_methods(Tensor)
