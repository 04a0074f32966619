"""Nested containers, as in `torch.utils._pytree`.

Tuples, lists, dicts, their kin from `collections` and registered classes are containers. All else is a leaf, None
and unregistered subclasses too. Unlike JAX's pytrees, these keep a dict's order.
"""

from eagergrad import _lazy
from eagergrad.utils._pytree._nodes import (
    BUILTIN_TYPES,
    CONSTANT_NODES,
    STANDARD_DICT_TYPES,
    SUPPORTED_NODES,
    SUPPORTED_SERIALIZED_TYPES,
    ConstantNode,
    Context,
    DumpableContext,
    FlattenFn,
    FlattenWithKeysFn,
    FromDumpableContextFn,
    GetAttrKey,
    KeyEntry,
    KeyPath,
    MappingKey,
    NodeDef,
    PyTree,
    SequenceKey,
    ToDumpableContextFn,
    UnflattenFn,
    _deregister_pytree_node,
    _dict_flatten,
    _dict_flatten_with_keys,
    _dict_unflatten,
    _get_node_type,
    _list_flatten,
    _register_pytree_node,
    is_constant_class,
    is_namedtuple,
    is_namedtuple_class,
    is_namedtuple_instance,
    is_structseq,
    is_structseq_class,
    is_structseq_instance,
    open_container,
    register_constant,
    register_dataclass,
    register_pytree_node,
)
from eagergrad.utils._pytree._spec import (
    LeafSpec,
    TreeSpec,
    treespec_dict,
    treespec_dumps,
    treespec_leaf,
    treespec_loads,
    treespec_pprint,
    treespec_tuple,
)
from eagergrad.utils._pytree._walks import (
    _broadcast_to_and_flatten,
    arg_tree_leaves,
    key_get,
    keystr,
    map_only,
    tree_all,
    tree_all_only,
    tree_any,
    tree_any_only,
    tree_flatten,
    tree_flatten_with_path,
    tree_is_leaf,
    tree_iter,
    tree_leaves,
    tree_leaves_with_path,
    tree_map,
    tree_map_,
    tree_map_only,
    tree_map_only_,
    tree_map_with_path,
    tree_structure,
    tree_unflatten,
)

PyTreeSpec, _is_leaf = TreeSpec, tree_is_leaf

_lazy.attach(globals())
