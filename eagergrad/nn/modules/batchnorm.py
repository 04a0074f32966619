"""Batch normalisation."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad.nn import functional as F
from eagergrad.nn.modules._weights import add_parameter, reset_to_identity
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.utils import _describe

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d", "SyncBatchNorm"]


class _NormBase(Module):
    """The parameters and running statistics of batch and instance norms."""

    _version = 2
    _ranks: tuple[int, ...]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        add_parameter(self, "weight", (num_features,) if affine else None, device, dtype)
        add_parameter(self, "bias", (num_features,) if affine and bias else None, device, dtype)
        for name, shape, kind in (
            ("running_mean", (num_features,), dtype),
            ("running_var", (num_features,), dtype),
            ("num_batches_tracked", (), eagergrad.int64),
        ):
            self.register_buffer(
                name, eagergrad.zeros(shape, device=device, dtype=kind) if track_running_stats else None
            )
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        reset_to_identity(self.weight, self.bias)

    def extra_repr(self) -> str:
        settings = f"{_describe(self, 'eps', 'momentum', 'affine')}, bias={self.bias is not None}"
        return f"{self.num_features}, {settings}, {_describe(self, 'track_running_stats')}"

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim not in self._ranks:
            expected = " or ".join(f"{rank}D" for rank in self._ranks)
            raise ValueError(f"expected {expected} input (got {input.ndim}D input)")

    def _load_from_state_dict(self, state_dict: Any, prefix: str, local_metadata: Any, *rest: Any) -> None:
        if self.track_running_stats and (local_metadata.get("version") or 1) < 2:  # these have no count
            count = self.num_batches_tracked
            fallback = eagergrad.tensor(0, device="cpu") if count is None or count.is_meta else count
            state_dict.setdefault(f"{prefix}num_batches_tracked", fallback)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest)


class _BatchNorm(_NormBase):
    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        mean, var, momentum = self.running_mean, self.running_var, self.momentum
        if self.training and not self.track_running_stats:
            mean = var = None
        elif self.training and (count := self.num_batches_tracked) is not None:
            count.add_(1)
            if momentum is None:
                momentum = 1 / count.item()
        from_batch = self.training or (mean is None and var is None)
        momentum = 0.0 if momentum is None else momentum
        return self._normalize(input, mean, var, from_batch, momentum)

    def _normalize(self, input: Tensor, mean: Any, var: Any, from_batch: bool, momentum: float) -> Tensor:
        return F.batch_norm(input, mean, var, self.weight, self.bias, from_batch, momentum, self.eps)


class BatchNorm1d(_BatchNorm):
    """Standardises each channel over the batch in training, and by running statistics in evaluation.

    Args:
        num_features: the number of channels, `C`.
        eps: added to the variance before its square root is taken.
        momentum: the weight of each batch in the running statistics. With None they are plain averages.
        affine: learn a `weight` and a `bias` for each channel.
        track_running_stats: keep `running_mean` and `running_var`. Without them, evaluation uses the batch's too.
        bias: with `affine`, whether there is a `bias`.

    Shape:
        The input is `(N, C)` or `(N, C, L)`. The output has the same shape.

    Example:
        >>> norm = nn.BatchNorm1d(3)
        >>> norm(torch.randn(8, 3)).shape
        torch.Size([8, 3])
    """

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Standardises each channel of images over the batch in training, and by running statistics in evaluation.

    Args:
        num_features: the number of channels, `C`.
        eps: added to the variance before its square root is taken.
        momentum: the weight of each batch in the running statistics. With None they are plain averages.
        affine: learn a `weight` and a `bias` for each channel.
        track_running_stats: keep `running_mean` and `running_var`. Without them, evaluation uses the batch's too.
        bias: with `affine`, whether there is a `bias`.

    Shape:
        The input is `(N, C, H, W)`. The output has the same shape.

    Example:
        >>> norm = nn.BatchNorm2d(3)
        >>> norm(torch.randn(8, 3, 5, 5)).shape
        torch.Size([8, 3, 5, 5])
    """

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Standardises each channel of volumes over the batch in training, and by running statistics in evaluation.

    Args:
        num_features: the number of channels, `C`.
        eps: added to the variance before its square root is taken.
        momentum: the weight of each batch in the running statistics. With None they are plain averages.
        affine: learn a `weight` and a `bias` for each channel.
        track_running_stats: keep `running_mean` and `running_var`. Without them, evaluation uses the batch's too.
        bias: with `affine`, whether there is a `bias`.

    Shape:
        The input is `(N, C, D, H, W)`. The output has the same shape.

    Example:
        >>> norm = nn.BatchNorm3d(3)
        >>> norm(torch.randn(8, 3, 2, 5, 5)).shape
        torch.Size([8, 3, 2, 5, 5])
    """

    _ranks = (5,)


class SyncBatchNorm(_BatchNorm):
    """Batch norm whose statistics in training are those of all ranks' batches together, which may differ in size.

    Without a process group, and in evaluation, it is an ordinary batch norm.

    Args:
        process_group: the ranks, or None for all. The other arguments are those of `BatchNorm1d`.

    Shape:
        The input is `(N, C, ...)`. The output has the same shape.

    Example:
        >>> model = nn.SyncBatchNorm.convert_sync_batchnorm(nn.Sequential(nn.BatchNorm2d(3)))
        >>> type(model[0]).__name__
        'SyncBatchNorm'
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: Any = None,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise ValueError(f"expected at least 2D input (got {input.ndim}D input)")
        if not input.shape[1]:
            raise ValueError("SyncBatchNorm number of input channels should be non-zero")

    def _normalize(self, input: Tensor, mean: Any, var: Any, from_batch: bool, momentum: float) -> Tensor:
        dist = eagergrad.distributed
        if not (self.training and dist.is_initialized() and dist.get_world_size(self.process_group) > 1):
            return super()._normalize(input, mean, var, from_batch, momentum)
        if input.shape[1] != self.num_features:
            raise RuntimeError(f"SyncBatchNorm expected {self.num_features} channels, but got {input.shape[1]}")
        x = input.to(eagergrad.promote_types(input.dtype, eagergrad.float32)).movedim(1, -1)
        count, batch_mean, batch_var = _moments_over_ranks(x.flatten(0, -2), self.process_group)
        if mean is not None:
            with eagergrad.no_grad():
                mean.data.lerp_(batch_mean.to(mean.dtype), momentum)
                var.data.lerp_((batch_var * count / (count - 1)).to(var.dtype), momentum)
        scale = (batch_var + self.eps).rsqrt()
        output = (x - batch_mean) * (scale if self.weight is None else scale * self.weight)
        return (output if self.bias is None else output + self.bias).movedim(-1, 1).to(input.dtype)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: Any = None) -> Module:
        """Replace every batch norm in `module` with a `SyncBatchNorm` that shares its parameters and statistics."""
        converted = module
        if isinstance(module, _BatchNorm):
            settings = (module.eps, module.momentum, module.affine, module.track_running_stats)
            converted = SyncBatchNorm(module.num_features, *settings, process_group).train(module.training)
            for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
                setattr(converted, name, getattr(module, name))
        for name, child in module.named_children():
            converted.add_module(name, cls.convert_sync_batchnorm(child, process_group))
        return converted


def _moments_over_ranks(rows: Tensor, group: Any) -> tuple[Tensor, Tensor, Tensor]:
    """The count, mean and variance of each column. Ranks send centred moments, since raw ones would cancel."""
    own_mean = rows.sum(0) / max(len(rows), 1)
    own = eagergrad.stack([eagergrad.full_like(own_mean, len(rows)), own_mean, (rows - own_mean).square().sum(0)])
    counts, means, squares = eagergrad.distributed.nn.functional._gathered(own, group).unbind(1)
    count = counts.detach().sum(0)
    mean = (counts * means).sum(0) / count
    return count, mean, (squares + counts * (means - mean).square()).sum(0) / count


_LAZY = ("_LazyNormBase", "LazyBatchNorm1d", "LazyBatchNorm2d", "LazyBatchNorm3d")
if TYPE_CHECKING:
    from eagergrad.nn.modules import lazy as _layers

    LazyBatchNorm1d = _layers.LazyBatchNorm1d
    LazyBatchNorm2d = _layers.LazyBatchNorm2d
    LazyBatchNorm3d = _layers.LazyBatchNorm3d

_lazy.attach(globals(), dict.fromkeys(_LAZY, "eagergrad.nn.modules.lazy"))
