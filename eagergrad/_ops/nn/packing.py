"""Between a padded batch (T, B, ...) and its packed form, which holds each step's live samples end to end."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._backend import dtypes
from eagergrad._core import host

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

Mask = np.ndarray[Any, Any]


def live_steps(data: Tensor, batch_sizes: Tensor) -> Mask:
    """A (T, B) mask of the places that the packed rows come from. The longest sample is first."""
    if batch_sizes.ndim != 1 or batch_sizes.dtype is not dtypes.int64 or not batch_sizes.numel():
        raise RuntimeError("batch_sizes should be a 1D int64 tensor that is not empty")
    sizes = host.download(batch_sizes)
    if sizes[-1] < 0 or (np.diff(sizes) > 0).any() or sizes.sum() != data.size(0):
        raise RuntimeError(
            f"batch_sizes must not increase, and must sum to the {data.size(0)} packed rows, but got {sizes.tolist()}"
        )
    return np.arange(sizes[0]) < sizes[:, None]


def packed(padded: Tensor, live: Mask) -> Tensor:
    """The rows at the live places. The mask may have fewer steps than the batch."""
    return padded.flatten(0, 1).index_select(0, host.upload(np.flatnonzero(live), padded.device))


def padded(data: Tensor, live: Mask, value: float = 0) -> Tensor:
    blank = data.new_full((live.size, *data.shape[1:]), value)
    return blank.index_copy(0, host.upload(np.flatnonzero(live), data.device), data).unflatten(0, live.shape)
