"""Instance normalisation."""

from __future__ import annotations

import warnings
from typing import Any

from eagergrad import Tensor
from eagergrad.nn import functional as F
from eagergrad.nn.modules.batchnorm import _NormBase

__all__ = ["InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d"]


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: Any = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_batched = input.ndim == self._ranks[1]
        batch = input if is_batched else input.unsqueeze(0)
        if batch.shape[1] != self.num_features:
            mismatch = (
                f"expected input's size at dim={int(is_batched)} to match num_features ({self.num_features}), "
                f"but got: {batch.shape[1]}."
            )
            if self.affine:
                raise ValueError(mismatch)
            warnings.warn(mismatch, stacklevel=2)
        from_input = self.training or not self.track_running_stats
        momentum = 0.0 if self.momentum is None else self.momentum
        output = F.instance_norm(
            batch, self.running_mean, self.running_var, self.weight, self.bias, from_input, momentum, self.eps
        )
        return output if is_batched else output.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """Standardises each channel of each sequence by itself."""

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Standardises each channel of each image by itself."""

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Standardises each channel of each volume by itself."""

    _ranks = (4, 5)
