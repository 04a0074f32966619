import collections
import dataclasses
import importlib
import weakref

import pytest
from side_by_side import matches_pytorch, outcome

import eagergrad as eg

Point = collections.namedtuple("Point", "x y")


class Unregistered(dict):
    pass


def pytree_of(torch):
    return importlib.import_module(f"{torch.__name__}.utils._pytree")


def mixed():
    return {
        "b": [1, (2, None)],
        "a": collections.OrderedDict(z=Point(3, 4), y=collections.deque([5], 3)),
        "c": collections.defaultdict(list, k=6),
        "d": Unregistered(e=7),
        "e": (),
    }


@matches_pytorch
def test_flattening_and_paths(torch):
    pytree, tree = pytree_of(torch), mixed()
    leaves, spec = pytree.tree_flatten(tree)
    yield leaves, spec.num_leaves, spec.num_nodes, spec.num_children, repr(spec), pytree.treespec_pprint(spec)
    yield repr(pytree.tree_unflatten(leaves, spec)), outcome(pytree.tree_unflatten, leaves[1:], spec)
    assert spec == pytree.tree_structure(mixed()) != pytree.tree_structure([1])
    assert hash(pytree.tree_structure({"a": [1]})) == hash(pytree.tree_structure({"a": [2]}))
    pairs = pytree.tree_leaves_with_path(tree)
    yield [(pytree.keystr(path), pytree.key_get(tree, path)) for path, _ in pairs]
    yield pytree.tree_map_with_path(lambda path, x, y: (pytree.keystr(path), x + y), [{"a": 1}], [{"a": 2}])
    yield pytree.tree_leaves(tree, is_leaf=lambda node: isinstance(node, list))


@matches_pytorch
def test_mapping(torch):
    pytree = pytree_of(torch)
    yield pytree.tree_map(lambda x, y: (x, y), {"a": 1, "b": [2]}, collections.OrderedDict(b=[[3]], a=4))
    for other in ([1], (1, 2), [1, 2, 3], 1):
        yield outcome(pytree.tree_map, max, [1, 2], other)
    yield outcome(pytree.tree_map, max, {"a": 1}, {"b": 1})
    tree = [1, "a", 2.0, torch.ones(2)]
    for kinds in (int, (int, str), int | float, torch.is_tensor, 3):
        yield outcome(pytree.tree_map_only, kinds, lambda x: x * 2, tree)
    seen = []
    assert pytree.tree_map_only_(int, seen.append, tree) is tree
    yield seen, pytree.tree_all_only(int, bool, [1, ""]), pytree.tree_any_only(str, bool, [1, ""])
    result = pytree.tree_map(torch.neg, torch.ones(2, 2).max(0))
    yield result.values, type(result).__name__, pytree.is_structseq(result), pytree.is_namedtuple(result)
    spec = pytree.tree_structure((1, {"a": [2, 3], "b": 4}))
    yield [pytree._broadcast_to_and_flatten(prefix, spec) for prefix in (0, (0, {"a": 1, "b": None}), [0, 1], (0,))]


@matches_pytorch
def test_registered_classes(torch):
    pytree = pytree_of(torch)

    class Box:
        def __init__(self, items, label):
            self.items, self.label = items, label

    @dataclasses.dataclass
    class Pair:
        first: object
        second: object = None

    @dataclasses.dataclass(frozen=True)
    class Config:
        size: int

    registration = Box, lambda box: (box.items, box.label), lambda items, label: Box(list(items), label)
    pytree.register_pytree_node(*registration, serialized_type_name="tests.Box")
    pytree.register_dataclass(Pair)
    pytree.register_constant(Config)
    try:
        yield outcome(pytree.register_pytree_node, *registration), outcome(pytree.tree_leaves_with_path, Box([1], ""))
        box, pair, config = pytree.tree_map(lambda x: x + 1, [Box([1, 2], "x"), Pair(3), Config(4)])
        yield box.items, box.label, pair.first, pair.second, config.size
        spec = pytree.tree_structure({"a": (Box([1], "x"), collections.defaultdict(list, k=1))})
        yield (text := pytree.treespec_dumps(spec))
        assert pytree.treespec_loads(text) == spec
        yield outcome(pytree.treespec_dumps, pytree.tree_structure(Point(1, 2)))
    finally:
        for cls in (Box, Pair, Config):
            pytree.SUPPORTED_NODES.pop(cls)
            pytree.SUPPORTED_SERIALIZED_TYPES.pop(cls)


def test_transforms_open_registered_classes():
    @dataclasses.dataclass
    class Weights:
        scale: eg.Tensor

    weights = Weights(eg.tensor([1.0, 2.0]))
    with pytest.raises(ValueError, match="must be Tensor"):
        eg.func.grad(lambda w: w.scale.sum())(weights)
    eg.utils._pytree.register_dataclass(Weights)
    assert eg.vmap(eg.func.grad(lambda w: w.scale**2))(weights).scale.tolist() == [2, 4]


def test_nothing_but_the_leaves_holds_a_tensor():
    tensor = eg.ones(2)
    reference, spec = weakref.ref(tensor), eg.utils._pytree.tree_structure({"a": [tensor]})
    rebuild = eg.utils._pytree.open_container(Unregistered(a=tensor))[1]
    del tensor
    assert reference() is None
    assert (spec.unflatten([1]), rebuild([1])) == ({"a": [1]}, {"a": 1})
