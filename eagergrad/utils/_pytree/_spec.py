"""The structure of a tree without its leaves, and its form as text."""

from __future__ import annotations

import json
from collections import defaultdict, namedtuple
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from eagergrad.utils._pytree._nodes import (
    STANDARD_DICT_TYPES,
    SUPPORTED_NODES,
    SUPPORTED_SERIALIZED_TYPES,
    _get_node_type,
)


class TreeSpec:
    """A container's type, its context (such as a dict's keys) and its children's specs. A leaf has no type."""

    def __init__(self, type: Any, context: Any, children_specs: Iterable[TreeSpec]) -> None:
        self.type, self.context, self.children_specs = type, context, list(children_specs)
        self.num_children = len(self.children_specs)
        self.num_nodes: int = 1 + sum([child.num_nodes for child in self.children_specs])
        self.num_leaves: int = 1 if type is None else sum([child.num_leaves for child in self.children_specs])

    def is_leaf(self) -> bool:
        return self.type is None

    def children(self) -> list[TreeSpec]:
        return self.children_specs.copy()

    def child(self, index: int) -> TreeSpec:
        return self.children_specs[index]

    def unflatten(self, leaves: Iterable[Any]) -> Any:
        """The tree of this structure that has these leaves."""
        leaves = list(leaves)
        if len(leaves) != self.num_leaves:
            raise ValueError(
                f"treespec.unflatten(leaves): `leaves` has length {len(leaves)} "
                f"but the spec refers to a pytree that holds {self.num_leaves} items ({self})."
            )
        return self._build(iter(leaves))

    def _build(self, supply: Iterator[Any]) -> Any:
        if self.type is None:
            return next(supply)
        children = [child._build(supply) for child in self.children_specs]
        return SUPPORTED_NODES[self.type].unflatten_fn(children, self.context)

    def flatten_up_to(self, tree: Any) -> list[Any]:
        """What `tree` has at each leaf of this structure. Dicts may differ in kind, and in the order of their keys."""
        if self.type is None:
            return [tree]
        pairs = zip(self.children_specs, self._matching_children(tree), strict=True)
        return [part for spec, child in pairs for part in spec.flatten_up_to(child)]

    def _matching_children(self, tree: Any) -> list[Any]:
        kind = _get_node_type(tree)
        are_dicts = kind in STANDARD_DICT_TYPES and self.type in STANDARD_DICT_TYPES
        if kind is not self.type and not are_dicts:
            raise ValueError(f"Node type mismatch; expected {self.type!r}, but got {kind!r}.")
        children, context = SUPPORTED_NODES[kind].flatten_fn(tree)
        if len(children) != self.num_children:
            raise ValueError(f"Node arity mismatch; expected {self.num_children}, but got {len(children)}.")
        if are_dicts:
            keys = self.context[1] if self.type is defaultdict else self.context
            if tree.keys() != set(keys):
                raise ValueError(f"Node keys mismatch; expected {keys}, but got {list(tree)}.")
            return [tree[key] for key in keys]
        if context != self.context and kind.__name__ != "deque":
            raise ValueError(f"Node context mismatch; expected {self.context!r}, but got {context!r}.")
        return list(children)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, TreeSpec):
            return NotImplemented
        return (self.type, self.context, self.children_specs) == (other.type, other.context, other.children_specs)

    def __hash__(self) -> int:
        return hash((self.type, *self.children_specs))  # a context need not be hashable

    def __repr__(self) -> str:
        if self.type is None:
            return "*"
        children = ",\n".join(map(repr, self.children_specs)).replace("\n", "\n  ")
        return f"TreeSpec({self.type.__name__}, {self.context}, [{children}])"


class LeafSpec(TreeSpec):
    def __init__(self) -> None:
        super().__init__(None, None, ())


LEAF = LeafSpec()


def treespec_leaf() -> LeafSpec:
    return LEAF


def treespec_tuple(iterable: Iterable[TreeSpec] = (), /) -> TreeSpec:
    return TreeSpec(tuple, None, iterable)


def treespec_dict(mapping: Mapping[Any, TreeSpec] | Iterable[Any] = (), /, **kwargs: TreeSpec) -> TreeSpec:
    children = dict(mapping, **kwargs)
    return TreeSpec(dict, list(children), children.values())


class _Star:
    def __repr__(self) -> str:
        return "*"


def treespec_pprint(treespec: TreeSpec) -> str:
    """The tree as Python prints it, with a star for each leaf."""
    return repr(treespec.unflatten([_Star()] * treespec.num_leaves))


def treespec_dumps(treespec: TreeSpec, protocol: int | None = None) -> str:
    """The spec as JSON. Each of its types must have been registered with a `serialized_type_name`."""
    if not isinstance(treespec, TreeSpec):
        raise TypeError(f"Expected `treespec` to be an instance of PyTreeSpec but got item of type {type(treespec)}.")
    _check_protocol(1 if protocol is None else protocol)
    return json.dumps([1, _dumped(treespec)])


def treespec_loads(serialized: str) -> TreeSpec:
    """The spec that `treespec_dumps` wrote."""
    protocol, root = json.loads(serialized)
    _check_protocol(protocol)
    return _loaded(root)


def _check_protocol(protocol: int) -> None:
    if protocol != 1:
        raise ValueError(f"Unknown protocol {protocol}. Available protocols: [1]")


def _dumped(spec: TreeSpec) -> dict[str, Any]:
    if spec.type is None:
        return {"type": None, "context": None, "children_spec": []}
    name, dump, _ = SUPPORTED_SERIALIZED_TYPES[spec.type]
    if name is None or spec.type is namedtuple:
        cls = spec.context if spec.type is namedtuple else spec.type
        raise NotImplementedError(f"No registered serialization name for {cls}. Give it a `serialized_type_name`.")
    try:
        context = json.dumps(spec.context) if dump is None else dump(spec.context)
    except TypeError as error:
        raise TypeError(f"Unable to serialize context. Give {spec.type} a `to_dumpable_context`.") from error
    return {"type": name, "context": context, "children_spec": list(map(_dumped, spec.children_specs))}


def _loaded(dumped: dict[str, Any]) -> TreeSpec:
    if dumped["type"] is None:
        return LEAF
    for cls, (name, _, load) in SUPPORTED_SERIALIZED_TYPES.items():
        if name == dumped["type"]:
            return TreeSpec(cls, (load or json.loads)(dumped["context"]), map(_loaded, dumped["children_spec"]))
    raise NotImplementedError(f"Deserializing {dumped['type']} in pytree is not registered.")
