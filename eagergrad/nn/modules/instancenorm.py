"""Instance normalisation."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

from eagergrad import Tensor, _lazy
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

    def _get_no_batch_dim(self) -> int:
        return self._ranks[0]

    def _load_from_state_dict(self, state_dict: Any, prefix: str, local_metadata: Any, *rest: Any) -> None:
        unwanted = [key for name in ("running_mean", "running_var") if (key := prefix + name) in state_dict]
        if unwanted and local_metadata.get("version") is None and not self.track_running_stats:
            rest[-1].append(
                f"Unexpected running stats buffer(s) {' and '.join(map(repr, unwanted))} for "
                f"{type(self).__name__} with track_running_stats=False. Checkpoints from before PyTorch 0.4 have them: "
                "remove these keys, or pass track_running_stats=True."
            )
            for key in unwanted:
                del state_dict[key]
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        is_batched = input.ndim != self._get_no_batch_dim()
        batch = input if is_batched else input.unsqueeze(0)
        if batch.shape[1] != self.num_features:
            mismatch = (
                f"expected input's size at dim={int(is_batched)} to match num_features ({self.num_features}), "
                f"but got: {batch.shape[1]}."
            )
            if self.affine:
                raise ValueError(mismatch)
            warnings.warn(
                f"input's size at dim={int(is_batched)} does not match num_features (unused if affine=False).",
                stacklevel=2,
            )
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


if TYPE_CHECKING:
    from eagergrad.nn.modules import lazy as _layers

    LazyInstanceNorm1d = _layers.LazyInstanceNorm1d
    LazyInstanceNorm2d = _layers.LazyInstanceNorm2d
    LazyInstanceNorm3d = _layers.LazyInstanceNorm3d

_lazy.attach(globals(), dict.fromkeys([f"Lazy{name}" for name in __all__], "eagergrad.nn.modules.lazy"))
