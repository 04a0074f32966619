"""`associative_scan`, which state-space models call in place of their loop once they are compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.utils import _pytree

Leaves = list[Tensor]


def associative_scan(
    combine_fn: Callable[[Any, Any], Any], xs: Any, dim: int, reverse: bool = False, combine_mode: str = "pointwise"
) -> Any:
    """The running results of `combine_fn` along `dim` of a tree of tensors, in a logarithmic number of rounds."""
    if combine_mode not in ("pointwise", "generic"):
        raise ValueError(f"Combine_mode must either 'pointwise' or 'generic', but got {combine_mode}")
    leaves, spec = _pytree.tree_flatten(xs)
    if len({leaf.shape[dim] for leaf in leaves}) != 1:
        raise ValueError("associative_scan needs one or more tensors, all of one size in the scanned dim")
    batched = combine_fn if combine_mode == "pointwise" else eagergrad.vmap(combine_fn)

    def combine(earlier: Leaves, later: Leaves) -> Leaves:
        return _pytree.tree_leaves(batched(spec.unflatten(earlier), spec.unflatten(later)))

    def directed(leaf: Tensor) -> Tensor:
        return leaf.flip(0) if reverse else leaf

    scanned = _scan(combine, [directed(leaf.movedim(dim, 0)) for leaf in leaves])
    return spec.unflatten([directed(leaf).movedim(0, dim) for leaf in scanned])


def _scan(combine: Callable[[Leaves, Leaves], Leaves], leaves: Leaves) -> Leaves:
    """Scanning the combined pairs gives the results at odd places. Each even place then needs one more step."""
    length, results = len(leaves[0]), [leaf.clone() for leaf in leaves]
    if length < 2:
        return results
    odd = _scan(combine, combine([leaf[:-1:2] for leaf in leaves], [leaf[1::2] for leaf in leaves]))
    for result, values in zip(results, odd, strict=True):
        result[1::2] = values
    if length > 2:
        even = combine([each[: (length - 1) // 2] for each in odd], [leaf[2::2] for leaf in leaves])
        for result, values in zip(results, even, strict=True):
            result[2::2] = values
    return results
