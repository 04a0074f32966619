"""`rearrange`, in the notation of einops."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence

import eagergrad
from eagergrad import Tensor

_ELLIPSIS = "..."


def _groups(side: str) -> list[list[str] | str]:
    """For each dim the names of the axes in it. An ellipsis outside parentheses stands for itself."""
    if not re.fullmatch(r"(?:[^()]|\([^()]*\))*", side):
        raise ValueError(f"Brackets are not balanced, or are nested, in '{side.strip()}'")
    terms = re.findall(r"\([^()]*\)|[^\s()]+", side)
    groups = [
        term if term == _ELLIPSIS else [name for name in term.strip("()").split() if name != "1"] for term in terms
    ]
    names = _names(groups)
    for name in names:
        if name != _ELLIPSIS and not name.isidentifier():
            problem = "rearrange only supports unnamed axes of size 1" if name.isdigit() else "Invalid axis identifier"
            raise ValueError(f"{problem}: {name}")
        if names.count(name) > 1:
            raise ValueError(f"Indexing expression contains duplicate dimension '{name}'")
    return groups


def _names(groups: Sequence[list[str] | str]) -> list[str]:
    return [name for group in groups for name in ([group] if isinstance(group, str) else group)]


def _spelled_out(groups: Sequence[list[str] | str], hidden: list[str]) -> list[list[str]]:
    dims: list[list[str]] = []
    for group in groups:
        if isinstance(group, str):
            dims += [[name] for name in hidden]
        else:
            dims.append([each for name in group for each in (hidden if name == _ELLIPSIS else [name])])
    return dims


def rearrange(tensor: Tensor | Sequence[Tensor], pattern: str, **axes_lengths: int) -> Tensor:
    """Split, permute and merge dims, as in `rearrange(x, "b (h w) c -> b c h w", h=2)`. A list is stacked first."""
    x = tensor if isinstance(tensor, Tensor) else eagergrad.stack(list(tensor))
    if pattern.count("->") != 1:
        raise ValueError("Pattern must contain a single '->' separator")
    left, right = map(_groups, pattern.split("->"))
    if any(isinstance(group, list) and _ELLIPSIS in group for group in left):
        raise ValueError(f"Ellipsis is parenthesis in the left side is not allowed: {pattern}")
    if unmatched := set(_names(left)) ^ set(_names(right)):
        raise ValueError(f"Identifiers only on one side of rearrange expression (should be on both): {unmatched}")
    if unused := axes_lengths.keys() - _names(left):
        raise ValueError(f"Identifiers not found in rearrange expression: {unused}")
    hidden = [f"...{index}" for index in range(x.ndim - len(left) + 1)]
    source, target = _spelled_out(left, hidden), _spelled_out(right, hidden)
    if len(source) != x.ndim:
        raise ValueError(
            f"Number of dimensions in pattern ({len(source)}) must be equal to the number of dimensions in the "
            f"tensor ({x.ndim})"
        )
    sizes = dict(axes_lengths)
    for group, size in zip(source, x.shape, strict=True):
        unknown = [name for name in group if name not in sizes]
        if len(unknown) == 1:
            sizes[unknown[0]] = size // (math.prod(sizes.get(name, 1) for name in group) or 1)
        if len(unknown) > 1 or math.prod(sizes[name] for name in group) != size:
            raise ValueError(f"Cannot split a dim of size {size} into ({' '.join(group)}), given {axes_lengths}")
    order = _names(source)
    axes = x.reshape([sizes[name] for name in order]).permute([order.index(name) for name in _names(target)])
    return axes.reshape([math.prod(sizes[name] for name in group) for group in target])
