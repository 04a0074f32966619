"""Reductions of consecutive runs along a dim."""

from __future__ import annotations

import math

import eagergrad
from eagergrad import Tensor, _native

_IDENTITIES = {"amax": -math.inf, "amin": math.inf, "mean": 0, "prod": 1, "sum": 0}


def segment_reduce(
    data: Tensor,
    reduce: str,
    *,
    lengths: Tensor | None = None,
    indices: Tensor | None = None,
    offsets: Tensor | None = None,
    axis: int = 0,
    unsafe: bool = False,
    initial: float | None = None,
) -> Tensor:
    """Reduce runs along `axis`, given by their `lengths` or `offsets`, by "sum", "mean", "prod", "max" or "min"."""
    reduce = {"max": "amax", "min": "amin"}.get(reduce, reduce)
    if reduce not in _IDENTITIES:
        raise RuntimeError(f"reduce argument must be either sum, prod, mean, amax or amin, got {reduce}")
    bounds = _bounds(data, lengths, indices, offsets, axis, unsafe)
    runs, places = bounds.size(-1) - 1, eagergrad.arange(data.size(axis), device=data.device)
    axis, trailing = bounds.ndim - 1, (1,) * (data.ndim - bounds.ndim)
    # Two spare runs take what lies before the first bound and after the last.
    owners = eagergrad.searchsorted(bounds, places.expand(*bounds.shape[:-1], -1).contiguous(), right=True)
    owners = owners.view(*owners.shape, *trailing).expand_as(data)
    start = _IDENTITIES[reduce] if initial is None else initial
    blank = data.new_full((*data.shape[:axis], runs + 2, *data.shape[axis + 1 :]), start)
    totals = blank.scatter_reduce(axis, owners, data, "sum" if reduce == "mean" else reduce).narrow(axis, 1, runs)
    if reduce != "mean":
        return totals.clone(memory_format=eagergrad.contiguous_format)
    counts = bounds.diff().view(*bounds.shape[:-1], runs, *trailing)
    means = totals / counts.clamp(min=1)
    return means.masked_fill(counts == 0, math.nan) if initial is None else means


def _bounds(
    data: Tensor, lengths: Tensor | None, indices: Tensor | None, offsets: Tensor | None, axis: int, unsafe: bool
) -> Tensor:
    given = lengths if offsets is None else offsets
    if indices is not None or given is None:
        raise RuntimeError("segment_reduce(): Either lengths or offsets must be defined; indices are not supported.")
    size = data.size(axis)
    if axis % data.ndim != given.ndim - 1:
        raise RuntimeError("segment_reduce(): Expected axis to be the last dimension of lengths or offsets")
    if offsets is not None:
        return offsets.long().contiguous()
    if not unsafe and ((given < 0).any() or (given.sum(-1) != size).any()):
        raise RuntimeError("segment_reduce(): Expected lengths that are not negative, and sum to data.size(axis)")
    return eagergrad.nn.functional.pad(given.cumsum(-1), (1, 0))


_segment_reduce = segment_reduce


_native.publish(globals())
