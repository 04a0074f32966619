"""Flatten, rebuild and map trees. Wherever there is an `is_leaf`, it names further values that are not to be opened."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from eagergrad.utils._pytree._nodes import SUPPORTED_NODES, KeyPath, NodeDef, _get_node_type
from eagergrad.utils._pytree._spec import LEAF, TreeSpec

Predicate = Callable[[Any], bool]


def _node_of(tree: Any, is_leaf: Predicate | None) -> NodeDef | None:
    return None if is_leaf is not None and is_leaf(tree) else SUPPORTED_NODES.get(_get_node_type(tree))


def tree_is_leaf(tree: Any, is_leaf: Predicate | None = None) -> bool:
    return _node_of(tree, is_leaf) is None


def tree_flatten(tree: Any, is_leaf: Predicate | None = None) -> tuple[list[Any], TreeSpec]:
    """The leaves in order, and the structure that `tree_unflatten` puts them back into."""
    leaves: list[Any] = []
    return leaves, _flatten_into(leaves, tree, is_leaf)


def _flatten_into(leaves: list[Any], tree: Any, is_leaf: Predicate | None) -> TreeSpec:
    """Not a closure: one that calls itself is a cycle, which would keep the leaves alive."""
    node = _node_of(tree, is_leaf)
    if node is None:
        leaves.append(tree)
        return LEAF
    children, context = node.flatten_fn(tree)
    return TreeSpec(node.type, context, [_flatten_into(leaves, child, is_leaf) for child in children])


def tree_unflatten(leaves: Iterable[Any], treespec: TreeSpec) -> Any:
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"Expected `treespec` to be an instance of PyTreeSpec but got item of type {type(treespec)}.")
    return treespec.unflatten(leaves)


def tree_iter(tree: Any, is_leaf: Predicate | None = None) -> Iterator[Any]:
    node = _node_of(tree, is_leaf)
    if node is None:
        yield tree
    else:
        for child in node.flatten_fn(tree)[0]:
            yield from tree_iter(child, is_leaf)


def tree_leaves(tree: Any, is_leaf: Predicate | None = None) -> list[Any]:
    return list(tree_iter(tree, is_leaf))


def arg_tree_leaves(*args: Any, **kwargs: Any) -> list[Any]:
    return tree_leaves((args, kwargs))


def tree_structure(tree: Any, is_leaf: Predicate | None = None) -> TreeSpec:
    return tree_flatten(tree, is_leaf)[1]


def tree_map(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Predicate | None = None) -> Any:
    """A tree of `func(leaf, *others)`, where the others are what `rests` have in that leaf's place."""
    leaves, spec = tree_flatten(tree, is_leaf)
    return spec.unflatten([func(*row) for row in zip(leaves, *map(spec.flatten_up_to, rests), strict=True)])


def tree_map_(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Predicate | None = None) -> Any:
    """Call `func` as `tree_map` does, for its effects, and return `tree` itself."""
    leaves, spec = tree_flatten(tree, is_leaf)
    for row in zip(leaves, *map(spec.flatten_up_to, rests), strict=True):
        func(*row)
    return tree


def _chooser(kinds: Any) -> Predicate:
    if isinstance(kinds, type | tuple | types.UnionType):
        return lambda leaf: isinstance(leaf, kinds)
    if not callable(kinds):
        raise TypeError("Argument must be a type, a tuple of types, or a callable.")
    return kinds


def map_only(kinds: Any, /) -> Callable[[Callable[[Any], Any]], Callable[[Any], Any]]:
    """Decorate a function so that it passes on, unchanged, all but the values of a type or predicate."""
    is_chosen = _chooser(kinds)
    return lambda func: functools.wraps(func)(lambda leaf: func(leaf) if is_chosen(leaf) else leaf)


def tree_map_only(kinds: Any, /, func: Callable[[Any], Any], tree: Any, is_leaf: Predicate | None = None) -> Any:
    return tree_map(map_only(kinds)(func), tree, is_leaf=is_leaf)


def tree_map_only_(kinds: Any, /, func: Callable[[Any], Any], tree: Any, is_leaf: Predicate | None = None) -> Any:
    return tree_map_(map_only(kinds)(func), tree, is_leaf=is_leaf)


def tree_all(pred: Predicate, tree: Any, is_leaf: Predicate | None = None) -> bool:
    return all(map(pred, tree_iter(tree, is_leaf)))


def tree_any(pred: Predicate, tree: Any, is_leaf: Predicate | None = None) -> bool:
    return any(map(pred, tree_iter(tree, is_leaf)))


def tree_all_only(kinds: Any, /, pred: Predicate, tree: Any, is_leaf: Predicate | None = None) -> bool:
    return all(map(pred, filter(_chooser(kinds), tree_iter(tree, is_leaf))))


def tree_any_only(kinds: Any, /, pred: Predicate, tree: Any, is_leaf: Predicate | None = None) -> bool:
    return any(map(pred, filter(_chooser(kinds), tree_iter(tree, is_leaf))))


def _broadcast_to_and_flatten(tree: Any, treespec: TreeSpec, is_leaf: Predicate | None = None) -> list[Any] | None:
    """One value per leaf of `treespec`, where a leaf of `tree` stands for a whole subtree; None if they do not fit."""
    if tree_is_leaf(tree, is_leaf):
        return [tree] * treespec.num_leaves
    try:
        children = treespec._matching_children(tree)
    except ValueError:
        return None
    parts = [_broadcast_to_and_flatten(*pair, is_leaf) for pair in zip(children, treespec.children_specs, strict=True)]
    return None if any(part is None for part in parts) else [leaf for part in parts for leaf in part or ()]


def _paths(tree: Any, is_leaf: Predicate | None, path: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    node = _node_of(tree, is_leaf)
    if node is None:
        yield path, tree
    elif node.flatten_with_keys_fn is None:
        raise ValueError(f"Did not find a flatten_with_keys_fn for type: {node.type}. Pass one when registering it.")
    else:
        for key, child in node.flatten_with_keys_fn(tree)[0]:
            yield from _paths(child, is_leaf, (*path, key))


def tree_leaves_with_path(tree: Any, is_leaf: Predicate | None = None) -> list[tuple[KeyPath, Any]]:
    """Each leaf, after the keys that lead to it."""
    return list(_paths(tree, is_leaf, ()))


def tree_flatten_with_path(tree: Any, is_leaf: Predicate | None = None) -> tuple[list[tuple[KeyPath, Any]], TreeSpec]:
    return tree_leaves_with_path(tree, is_leaf), tree_structure(tree, is_leaf)


def tree_map_with_path(func: Callable[..., Any], tree: Any, *rests: Any, is_leaf: Predicate | None = None) -> Any:
    """`tree_map`, with each leaf's path as the first argument."""
    pairs, spec = tree_flatten_with_path(tree, is_leaf)
    rows = zip(pairs, *map(spec.flatten_up_to, rests), strict=True)
    return spec.unflatten([func(*pair, *others) for pair, *others in rows])


def keystr(kp: KeyPath) -> str:
    """A path as Python code, such as `['layers'][0].weight`."""
    return "".join(map(str, kp))


def key_get(obj: Any, kp: KeyPath) -> Any:
    """What lies at the end of a path."""
    return functools.reduce(lambda parent, key: key.get(parent), kp, obj)
