"""Nested tuples, lists and dicts. Unlike JAX's pytrees these keep a dict's order, and None is a leaf."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from eagergrad import Size, Tensor


def _is_sequence(tree: Any) -> bool:
    return isinstance(tree, tuple | list) and not isinstance(tree, Size)


def leaves(tree: Any) -> list[Any]:
    if isinstance(tree, dict):
        tree = list(tree.values())
    return [leaf for item in tree for leaf in leaves(item)] if _is_sequence(tree) else [tree]


def mapped(function: Callable[[Any], Any], tree: Any) -> Any:
    if isinstance(tree, dict):
        copy = tree.copy()
        copy.update({key: mapped(function, item) for key, item in tree.items()})
        return copy
    if _is_sequence(tree):
        return getattr(tree, "_make", type(tree))([mapped(function, item) for item in tree])
    return function(tree)


def filled(tree: Any, values: Iterable[Any]) -> Any:
    """A tree like this one, with other leaves."""
    supply = iter(values)
    return mapped(lambda leaf: next(supply), tree)


def aligned(other: Any, tree: Any, *, broadcasts: bool = False) -> list[Any] | None:
    """The leaves of `other` in the order of `tree`'s, or None if the two differ in structure.

    With `broadcasts`, a leaf of `other` may stand for a whole subtree.
    """
    if not isinstance(other, dict) and not _is_sequence(other):
        is_leaf = not isinstance(tree, dict) and not _is_sequence(tree)
        return [other] * len(leaves(tree)) if is_leaf or broadcasts else None
    if isinstance(other, dict) and isinstance(tree, dict) and other.keys() == tree.keys():
        pairs = [(other[key], item) for key, item in tree.items()]
    elif _is_sequence(other) and _is_sequence(tree) and len(other) == len(tree):
        pairs = list(zip(other, tree, strict=True))
    else:
        return None
    parts = [aligned(*pair, broadcasts=broadcasts) for pair in pairs]
    return None if any(part is None for part in parts) else [leaf for part in parts for leaf in part or ()]


def output_tensors(transform: str, output: Any) -> list[Tensor]:
    found = leaves(output)
    if not found:
        raise RuntimeError(f"{transform}: Expected f to be a function that has non-empty output (got {output!r})")
    for leaf in found:
        if not isinstance(leaf, Tensor):
            raise RuntimeError(f"{transform}: expected f to return only tensors, got unsupported type {type(leaf)}")
    return found
