"""Layers that learn their input size from their first call or checkpoint, and then become ordinary ones."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from eagergrad import Tensor, no_grad
from eagergrad.nn.modules import batchnorm, conv, instancenorm, linear
from eagergrad.nn.parameter import UninitializedBuffer, UninitializedParameter, is_lazy

__all__ = [
    "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d", "LazyConv1d", "LazyConv2d", "LazyConv3d",
    "LazyConvTranspose1d", "LazyConvTranspose2d", "LazyConvTranspose3d", "LazyInstanceNorm1d", "LazyInstanceNorm2d",
    "LazyInstanceNorm3d", "LazyLinear",
]  # fmt: skip


class LazyModuleMixin:
    """Calls `initialize_parameters` with the arguments of the first call, and then becomes `cls_to_become`."""

    cls_to_become: type | None = None

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._load_hook = self.register_load_state_dict_pre_hook(_take_shapes)
        self._initialize_hook = self.register_forward_pre_hook(_initialize, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError(f"initialize_parameters is not implemented for {type(self).__name__}")

    def has_uninitialized_params(self: Any) -> bool:
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))

    def _save_to_state_dict(self: Any, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(destination, prefix, keep_vars)  # type: ignore[misc]
        destination.update({prefix + name: each for name, each in self._own_state().items() if is_lazy(each)})


def _take_shapes(module: Any, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
    for name, tensor in module._own_state().items():
        saved = state_dict.get(prefix + name)
        if is_lazy(tensor) and isinstance(saved, Tensor) and not is_lazy(saved):
            tensor.materialize(saved.shape)


def _initialize(module: Any, args: Any, kwargs: Any) -> None:
    with no_grad():
        module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(f"module {module._get_name()} has not been fully initialized")
    for name in ("_load_hook", "_initialize_hook"):
        vars(module).pop(name).remove()
    module.__class__ = module.cls_to_become or type(module)


class _LazyLayer(LazyModuleMixin):
    """Takes the arguments of its ordinary class, without the first. It is made with that size at zero."""

    _size_name: str
    _input_size: Callable[..., int]
    _sized_tensors: Callable[..., dict[str, tuple[int, ...]]]

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)
        for name in self._sized_tensors():
            if (tensor := getattr(self, name)) is not None:
                blank = UninitializedParameter if name in self._parameters else UninitializedBuffer
                setattr(self, name, blank(device=tensor.device, dtype=tensor.dtype))

    def reset_parameters(self: Any) -> None:
        if getattr(self, self._size_name) and not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]

    def _check_loaded_size(self, size: int) -> None:
        """Where a checkpoint gave the shapes, the layer's own op refuses an input that does not fit them."""

    def initialize_parameters(self: Any, input: Tensor, *args: Any, **kwargs: Any) -> None:
        size = self._input_size(input)
        self._check_loaded_size(size)
        setattr(self, self._size_name, size)
        if self.has_uninitialized_params():
            for name, shape in self._sized_tensors().items():
                if is_lazy(tensor := getattr(self, name)):
                    tensor.materialize(shape)
            self.reset_parameters()


class LazyLinear(_LazyLayer, linear.Linear):
    """`Linear` without `in_features`."""

    cls_to_become, _size_name = linear.Linear, "in_features"

    def _input_size(self, input: Tensor) -> int:
        return input.shape[-1]

    def _check_loaded_size(self, size: int) -> None:
        if not is_lazy(self.weight) and size != self.weight.shape[-1]:
            raise AssertionError(
                f"The in_features inferred from input: {size} is not equal to in_features from self.weight: "
                f"{self.weight.shape[-1]}"
            )

    def _sized_tensors(self) -> dict[str, tuple[int, ...]]:
        return {"weight": (self.out_features, self.in_features), "bias": (self.out_features,)}


class _LazyConvXdMixin(_LazyLayer):
    _size_name = "in_channels"

    def _input_size(self: Any, input: Tensor) -> int:
        if input.ndim - self._dims not in (1, 2):
            raise RuntimeError(
                f"Expected {self._dims + 1}D (unbatched) or {self._dims + 2}D (batched) input to {self._get_name()}, "
                f"but got input of size: {list(input.shape)}"
            )
        if input.shape[-self._dims - 1] % self.groups:
            raise ValueError("in_channels must be divisible by groups")
        return input.shape[-self._dims - 1]

    def _sized_tensors(self: Any) -> dict[str, tuple[int, ...]]:
        first, second = (self.out_channels, self.in_channels)[:: -1 if self.transposed else 1]
        return {"weight": (first, second // self.groups, *self.kernel_size), "bias": (self.out_channels,)}


class _LazyNormBase(_LazyLayer):
    _size_name = "num_features"

    def _input_size(self: Any, input: Tensor) -> int:
        self._check_input_dim(input)
        return input.shape[1]

    def _sized_tensors(self: Any) -> dict[str, tuple[int, ...]]:
        return dict.fromkeys(("weight", "bias", "running_mean", "running_var"), (self.num_features,))


class _LazyInstanceNorm(_LazyNormBase):
    """Unlike the ordinary layers, these are affine and track their statistics by default."""

    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def _input_size(self: Any, input: Tensor) -> int:
        self._check_input_dim(input)
        return input.shape[-self._get_no_batch_dim()]


class LazyConv1d(_LazyConvXdMixin, conv.Conv1d):
    """`Conv1d` without `in_channels`."""

    cls_to_become = conv.Conv1d


class LazyConv2d(_LazyConvXdMixin, conv.Conv2d):
    """`Conv2d` without `in_channels`."""

    cls_to_become = conv.Conv2d


class LazyConv3d(_LazyConvXdMixin, conv.Conv3d):
    """`Conv3d` without `in_channels`."""

    cls_to_become = conv.Conv3d


class LazyConvTranspose1d(_LazyConvXdMixin, conv.ConvTranspose1d):
    """`ConvTranspose1d` without `in_channels`."""

    cls_to_become = conv.ConvTranspose1d


class LazyConvTranspose2d(_LazyConvXdMixin, conv.ConvTranspose2d):
    """`ConvTranspose2d` without `in_channels`."""

    cls_to_become = conv.ConvTranspose2d


class LazyConvTranspose3d(_LazyConvXdMixin, conv.ConvTranspose3d):
    """`ConvTranspose3d` without `in_channels`."""

    cls_to_become = conv.ConvTranspose3d


class LazyBatchNorm1d(_LazyNormBase, batchnorm.BatchNorm1d):
    """`BatchNorm1d` without `num_features`."""

    cls_to_become = batchnorm.BatchNorm1d


class LazyBatchNorm2d(_LazyNormBase, batchnorm.BatchNorm2d):
    """`BatchNorm2d` without `num_features`."""

    cls_to_become = batchnorm.BatchNorm2d


class LazyBatchNorm3d(_LazyNormBase, batchnorm.BatchNorm3d):
    """`BatchNorm3d` without `num_features`."""

    cls_to_become = batchnorm.BatchNorm3d


class LazyInstanceNorm1d(_LazyInstanceNorm, instancenorm.InstanceNorm1d):
    """`InstanceNorm1d` without `num_features`."""

    cls_to_become = instancenorm.InstanceNorm1d


class LazyInstanceNorm2d(_LazyInstanceNorm, instancenorm.InstanceNorm2d):
    """`InstanceNorm2d` without `num_features`."""

    cls_to_become = instancenorm.InstanceNorm2d


class LazyInstanceNorm3d(_LazyInstanceNorm, instancenorm.InstanceNorm3d):
    """`InstanceNorm3d` without `num_features`."""

    cls_to_become = instancenorm.InstanceNorm3d
