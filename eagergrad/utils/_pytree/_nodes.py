"""The kinds of container that a tree is made of, and the keys that lead into them."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import warnings
from collections import OrderedDict, defaultdict, deque, namedtuple
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

PyTree = Context = DumpableContext = Any


class KeyEntry(Protocol):
    """One step from a container to a child. As a string, it is the Python code for that step."""

    def get(self, parent: Any, /) -> Any: ...


KeyPath = tuple[KeyEntry, ...]
FlattenFn = Callable[[Any], tuple[list[Any], Any]]
FlattenWithKeysFn = Callable[[Any], tuple[list[tuple[KeyEntry, Any]], Any]]
UnflattenFn = Callable[[Iterable[Any], Any], Any]
ToDumpableContextFn = FromDumpableContextFn = Callable[[Any], Any]


@dataclasses.dataclass(frozen=True)
class SequenceKey:
    idx: int

    def __str__(self) -> str:
        return f"[{self.idx!r}]"

    def get(self, sequence: Any) -> Any:
        return sequence[self.idx]


@dataclasses.dataclass(frozen=True)
class MappingKey:
    key: Any

    def __str__(self) -> str:
        return f"[{self.key!r}]"

    def get(self, mapping: Any) -> Any:
        return mapping[self.key]


@dataclasses.dataclass(frozen=True)
class GetAttrKey:
    name: str

    def __str__(self) -> str:
        return f".{self.name}"

    def get(self, obj: Any) -> Any:
        return getattr(obj, self.name)


class NodeDef(NamedTuple):
    type: Any
    flatten_fn: FlattenFn
    unflatten_fn: UnflattenFn
    flatten_with_keys_fn: FlattenWithKeysFn | None


class SerializedNode(NamedTuple):
    serialized_type_name: str | None
    to_dumpable_context: Callable[[Any], Any] | None
    from_dumpable_context: Callable[[Any], Any] | None


SUPPORTED_NODES: dict[Any, NodeDef] = {}
SUPPORTED_SERIALIZED_TYPES: dict[Any, SerializedNode] = {}
CONSTANT_NODES: set[type] = set()


def register_pytree_node(
    cls: Any,
    flatten_fn: FlattenFn,
    unflatten_fn: UnflattenFn,
    *,
    serialized_type_name: str | None = None,
    to_dumpable_context: Callable[[Any], Any] | None = None,
    from_dumpable_context: Callable[[Any], Any] | None = None,
    flatten_with_keys_fn: FlattenWithKeysFn | None = None,
) -> None:
    """Make instances of exactly `cls` containers.

    `flatten_fn(node)` gives the children and a context, and `unflatten_fn(children, context)` a node again.
    `flatten_with_keys_fn` pairs each child with its key. The other arguments serve `treespec_dumps`.
    """
    if cls in SUPPORTED_NODES:
        raise ValueError(f"{cls} is already registered as pytree node.")
    if (to_dumpable_context is None) != (from_dumpable_context is None):
        raise ValueError(f"Both to_dumpable_context and from_dumpable_context for {cls} must be None or registered.")
    SUPPORTED_NODES[cls] = NodeDef(cls, flatten_fn, unflatten_fn, flatten_with_keys_fn)
    SUPPORTED_SERIALIZED_TYPES[cls] = SerializedNode(serialized_type_name, to_dumpable_context, from_dumpable_context)


def _register_pytree_node(cls: Any, flatten_fn: FlattenFn, unflatten_fn: UnflattenFn, **options: Any) -> None:
    """The old name of `register_pytree_node`, which replaces an earlier registration."""
    message = "`torch.utils._pytree._register_pytree_node` is deprecated. Call `register_pytree_node`."
    warnings.warn(message, FutureWarning, stacklevel=2)
    SUPPORTED_NODES.pop(cls, None)
    register_pytree_node(cls, flatten_fn, unflatten_fn, **options)


def _deregister_pytree_node(cls: Any) -> None:
    del SUPPORTED_NODES[cls], SUPPORTED_SERIALIZED_TYPES[cls]
    CONSTANT_NODES.discard(cls)


def register_dataclass(
    cls: Any,
    *,
    field_names: list[str] | None = None,
    drop_field_names: list[str] | None = None,
    serialized_type_name: str | None = None,
) -> None:
    """Make a class that is built from keyword arguments a container of those fields that are not None."""
    if field_names is None and not dataclasses.is_dataclass(cls):
        raise ValueError("field_names must be specified with a list of all fields used to initialize the class")
    dropped = drop_field_names or []
    named = [field.name for field in dataclasses.fields(cls) if field.init] if field_names is None else field_names
    names = [name for name in named if name not in dropped]

    def flatten(node: Any) -> tuple[list[Any], Any]:
        filled = [name for name in names if getattr(node, name) is not None]
        return [getattr(node, name) for name in filled], [filled, [name for name in names if name not in filled]]

    def unflatten(children: Iterable[Any], context: Any) -> Any:
        return cls(**dict(zip(context[0], children, strict=True)), **dict.fromkeys([*context[1], *dropped]))

    keyed = _keyed(flatten, lambda node, context: map(GetAttrKey, context[0]))
    register_pytree_node(cls, flatten, unflatten, serialized_type_name=serialized_type_name, flatten_with_keys_fn=keyed)


@dataclasses.dataclass(frozen=True)
class ConstantNode:
    value: Any


def register_constant(cls: Any) -> None:
    """Make instances of a hashable class part of a tree's structure, as containers without children."""
    if cls.__eq__ is object.__eq__:
        raise TypeError("register_constant(cls) expects `cls` to have a non-default `__eq__` implementation.")
    if cls.__hash__ is None:
        raise TypeError("register_constant(cls) expects `cls` to have a non-default `__hash__` implementation.")

    def flatten(node: Any) -> tuple[list[Any], Any]:
        return [], ConstantNode(node)

    register_pytree_node(cls, flatten, lambda children, context: context.value, flatten_with_keys_fn=flatten)
    CONSTANT_NODES.add(cls)


def is_constant_class(cls: Any) -> bool:
    return isinstance(cls, type) and cls in CONSTANT_NODES


def is_structseq_class(cls: Any) -> bool:
    """Whether it is a tuple with named fields that is built from one sequence, as the results of `max` are."""
    is_tuple = isinstance(cls, type) and issubclass(cls, tuple)
    return is_tuple and (hasattr(cls, "n_sequence_fields") or cls.__module__ == "eagergrad.return_types")


def is_namedtuple_class(cls: Any) -> bool:
    return isinstance(cls, type) and _has_fields(cls) and not is_structseq_class(cls)


def is_structseq_instance(obj: object) -> bool:
    return is_structseq_class(type(obj))


def is_namedtuple_instance(obj: object) -> bool:
    return is_namedtuple_class(type(obj))


def is_structseq(obj: object) -> bool:
    return is_structseq_class(obj) or is_structseq_instance(obj)


def is_namedtuple(obj: object) -> bool:
    return is_namedtuple_class(obj) or is_namedtuple_instance(obj)


def _has_fields(cls: type) -> bool:
    return issubclass(cls, tuple) and hasattr(cls, "_fields") and hasattr(cls, "_make")


def _get_node_type(tree: Any) -> Any:
    """The key of a container in `SUPPORTED_NODES`. Named tuples share one, unless their own class is there."""
    cls = type(tree)
    return namedtuple if isinstance(tree, tuple) and cls not in SUPPORTED_NODES and _has_fields(cls) else cls


def _keyed(flatten: FlattenFn, keys: Callable[[Any, Any], Iterable[Any]]) -> FlattenWithKeysFn:
    def flatten_with_keys(node: Any) -> tuple[list[tuple[KeyEntry, Any]], Any]:
        children, context = flatten(node)
        return list(zip(keys(node, context), children, strict=True)), context

    return flatten_with_keys


def _positions(node: Any, context: Any) -> Iterable[KeyEntry]:
    return map(SequenceKey, range(len(node)))


def _keys(node: Any, context: Any) -> Iterable[KeyEntry]:
    return map(MappingKey, node)


def _list_flatten(node: Sequence[Any]) -> tuple[list[Any], Any]:
    return list(node), None


def _dict_flatten(node: Mapping[Any, Any]) -> tuple[list[Any], Any]:
    return list(node.values()), list(node)


def _dict_unflatten(values: Iterable[Any], context: Any) -> dict[Any, Any]:
    return dict(zip(context, values, strict=True))


_dict_flatten_with_keys = _keyed(_dict_flatten, _keys)


def _dump_default_dict(context: Any) -> Any:
    factory, keys = context
    names = {"default_factory_module": factory.__module__, "default_factory_name": factory.__qualname__}
    return {**names, "dict_context": keys}


def _load_default_dict(dumped: Any) -> Any:
    module = importlib.import_module(dumped["default_factory_module"])
    return [functools.reduce(getattr, dumped["default_factory_name"].split("."), module), dumped["dict_context"]]


def _register_builtin(cls: Any, flatten: FlattenFn, unflatten: UnflattenFn, keys: Any, **dumping: Any) -> None:
    name, keyed = f"{cls.__module__}.{cls.__name__}", _keyed(flatten, keys)
    register_pytree_node(cls, flatten, unflatten, serialized_type_name=name, flatten_with_keys_fn=keyed, **dumping)


_register_builtin(tuple, _list_flatten, lambda children, _: tuple(children), _positions)
_register_builtin(list, _list_flatten, lambda children, _: list(children), _positions)
_register_builtin(deque, lambda node: (list(node), node.maxlen), deque, _positions)
_register_builtin(dict, _dict_flatten, _dict_unflatten, _keys)
_register_builtin(OrderedDict, _dict_flatten, lambda *parts: OrderedDict(_dict_unflatten(*parts)), _keys)
_register_builtin(
    defaultdict,
    lambda node: (list(node.values()), [node.default_factory, list(node)]),
    lambda children, context: defaultdict(context[0], _dict_unflatten(children, context[1])),
    _keys,
    to_dumpable_context=_dump_default_dict,
    from_dumpable_context=_load_default_dict,
)
_register_builtin(
    namedtuple,
    lambda node: (list(node), type(node)),
    lambda children, cls: cls._make(children),
    lambda node, cls: map(GetAttrKey, cls._fields),
)
BUILTIN_TYPES = frozenset(SUPPORTED_NODES)
STANDARD_DICT_TYPES = frozenset({dict, OrderedDict, defaultdict})


def open_container(value: Any) -> tuple[list[tuple[KeyEntry, Any]], Callable[[list[Any]], Any]] | None:
    """One level of a node, or of any other mapping, list, tuple or dataclass; None for anything else.

    That is its keyed children, and a function that builds its like from new ones and holds none of the old. A mapping
    of an unregistered class comes back as a dict. It serves code that must find every tensor, registered or not.
    """
    cls: Any = type(value)
    if (node := SUPPORTED_NODES.get(_get_node_type(value))) is not None:
        flatten = node.flatten_with_keys_fn
        if flatten is None:
            children, context = node.flatten_fn(value)
            entries = list(zip(_positions(children, None), children, strict=True))
        else:
            entries, context = flatten(value)
        return entries, lambda children: node.unflatten_fn(children, context)
    if isinstance(value, Mapping):
        entries, keys = _dict_flatten_with_keys(value)
        return entries, lambda children: _dict_unflatten(children, keys)
    if isinstance(value, list | tuple):
        return list(zip(_positions(value, None), value, strict=True)), cls
    if not hasattr(cls, "__dataclass_fields__"):
        return None
    names = [field.name for field in dataclasses.fields(cls) if hasattr(value, field.name)]
    passed = {field.name for field in dataclasses.fields(cls) if field.init}

    def record(children: list[Any]) -> Any:
        return cls(**{name: child for name, child in zip(names, children, strict=True) if name in passed})

    return [(GetAttrKey(name), getattr(value, name)) for name in names], record
