"""Pair a Module's weights with a JAX model's arrays, by name, shape and order."""

from __future__ import annotations

import collections
import dataclasses
import itertools
import math
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from eagergrad import nn
from eagergrad.check._models import Path
from eagergrad.check._subject import weights_of

Shape = tuple[int, ...]

_ROLES = {"bias": "bias", "b": "bias", "beta": "bias", "offset": "bias"}
_ROLES |= {"running_mean": "mean", "mean": "mean", "running_var": "variance", "var": "variance"}
_USUAL_NAMES = {*_ROLES, "weight", "kernel", "scale", "embedding", "gamma", "w", "value"}
_FILLERS = {"params", "batch", "stats", "model", "layer", "layers", "block", "blocks", "h", "proj"}
_SYNONYMS = {"q": "query", "k": "key", "v": "value", "o": "out", "output": "out", "attn": "attention", "ln": "norm"}
CONVOLUTIONS = nn.Conv1d, nn.Conv2d, nn.Conv3d
_TRANSPOSED_CONVOLUTIONS = nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d


class Source(NamedTuple):
    """A weight of the Module, or the rows of one that hold one of attention's three projections."""

    name: str
    shape: Shape
    owner: Any  # the Module that has it
    path: Path  # what it is called for pairing
    rows: tuple[int, int] | None = None

    def __str__(self) -> str:
        return self.name + (f"[{self.rows[0]}:{self.rows[1]}]" if self.rows else "")


class Target(NamedTuple):
    """An array of the port, or one layer's slice of an array that is stacked for `scan`."""

    path: Path
    shape: Shape
    layer: int | None = None

    def __str__(self) -> str:
        return "/".join(map(str, self.path)) + ("" if self.layer is None else f"[{self.layer}]")


@dataclasses.dataclass
class Pair:
    """The port's array is the source with its dims in the order `axes`, then flipped, then reshaped."""

    source: Source
    target: Target
    axes: Shape = ()
    flipped: Shape = ()
    doubts: list[str] = dataclasses.field(default_factory=list)

    def to_jax(self, weight: Any) -> Any:
        weight = weight[slice(*self.source.rows)] if self.source.rows else weight
        return self._flip(weight.transpose(self.axes)).reshape(self.target.shape)

    def to_torch(self, array: Any) -> Any:
        array = self._flip(array.reshape([self.source.shape[axis] for axis in self.axes]))
        return array.transpose(tuple(np.argsort(self.axes)))

    def _flip(self, array: Any) -> Any:
        return array[tuple(slice(None, None, -1 if axis in self.flipped else 1) for axis in range(array.ndim))]

    @property
    def conversion(self) -> str:
        steps = [f"transpose{self.axes}"] * (list(self.axes) != sorted(self.axes))
        steps += [f"flip{self.flipped}"] * bool(self.flipped)
        is_reshaped = self.target.shape != tuple(self.source.shape[axis] for axis in self.axes)
        return ", ".join(steps + [f"reshape{self.target.shape}"] * is_reshaped)


def sources_of(module: Any) -> list[Source]:
    """The floating weights. A tied one is there under each name."""
    sources = []
    for name, weight in weights_of(module).items():
        *parents, leaf = name.split(".")
        owner, shape = module.get_submodule(".".join(parents)), tuple(weight.shape)
        if isinstance(owner, nn.MultiheadAttention) and leaf.startswith("in_proj_"):
            size = shape[0] // 3
            for number, part in enumerate(("query", "key", "value")):
                path, rows = (*parents, part, leaf.removeprefix("in_proj_")), (number * size, (number + 1) * size)
                sources.append(Source(name, (size, *shape[1:]), owner, path, rows))
        elif weight.dtype._differentiable:
            sources.append(Source(name, shape, owner, (*parents, leaf)))
    return sources


def _reshapes_to(shape: Sequence[int], other: Shape) -> bool:
    """Whether one shape only splits dims of the other, as into heads."""
    mine, theirs = ({1, *itertools.accumulate(each, operator.mul)} for each in (shape, other))
    return math.prod(shape) == math.prod(other) and (mine <= theirs or (theirs <= mine and len(other) > 1))


def _layouts(source: Source, target: Target, transposes: bool) -> list[tuple[Shape, Shape]]:
    """The (axes, flipped) that fit the shapes. A standard layer has only the library's own layout."""
    rank = len(source.shape)
    same, spatial = tuple(range(rank)), tuple(range(2, rank))
    is_kernel = transposes and target.path[-1] == "kernel"
    layouts: list[tuple[Shape, Shape]] = [(same, ())]
    if rank > 2 and isinstance(source.owner, _TRANSPOSED_CONVOLUTIONS):  # JAX's kernels for these are mirrored
        layouts = (
            [((*spatial, 0, 1), same[:-2]), ((*spatial, 1, 0), ())] if is_kernel else [((1, 0, *spatial), spatial)]
        )
        layouts += [(same, ())] * (not is_kernel)
    elif rank > 1:
        layouts.insert(0 if is_kernel else 1, ((*spatial, 1, 0), ()))
    fitting = [each for each in layouts if _reshapes_to([source.shape[axis] for axis in each[0]], target.shape)]
    exact = [each for each in fitting if tuple(source.shape[axis] for axis in each[0]) == target.shape]
    is_standard = isinstance(source.owner, (nn.Linear, nn.MultiheadAttention, *CONVOLUTIONS, *_TRANSPOSED_CONVOLUTIONS))
    is_usual = is_standard and (is_kernel or (not transposes and target.path[-1] == "weight"))
    return (exact or fitting)[: 1 if is_usual or isinstance(source.owner, nn.Embedding) else None]


def _words(paths: Sequence[Path]) -> list[list[Any]]:
    """What names each array. A number becomes its rank among its siblings, since a Sequential also counts ReLUs."""
    split = []
    for path in paths:
        keys = [str(key) for key in path[: -1 if path[-1] in _USUAL_NAMES else None]]
        # Linen's automatic names, such as Dense_0, say nothing that the order does not.
        text = " ".join(key for key in keys if not re.fullmatch(r"[A-Z]\w*_\d+", key))
        split.append([int(word) if word.isdigit() else word for word in re.findall(r"[a-z]+|\d+", text.lower())])
    siblings = collections.defaultdict(set)
    for words in split:
        for depth, word in enumerate(words):
            if isinstance(word, int):
                siblings[tuple(words[:depth])].add(word)
    return [
        [
            sorted(siblings[tuple(words[:depth])]).index(word) if isinstance(word, int) else _SYNONYMS.get(word, word)
            for depth, word in enumerate(words)
            if word not in _FILLERS
        ]
        for words in split
    ]


def _likeness(first: list[Any], second: list[Any]) -> float:
    """Zero unless the shorter name is part of the longer."""
    short, long = sorted((first, second), key=len)
    rest = iter(long)
    is_named = short == long or any(isinstance(word, str) for word in short)
    return len(short) / len(long) if short and is_named and all(word in rest for word in short) else 0


def _unstacked(sources: Sequence[Source], shapes: Mapping[Path, Shape], transposes: bool) -> Iterator[Target]:
    """An array that fits no weight may stack those of several layers."""
    for path, shape in shapes.items():
        whole, one = Target(path, shape), Target(path, shape[1:])
        fits = [[each for each in sources if _fits(each, target, transposes)] for target in (whole, one)]
        has_same_rank = any(len(each.shape) >= len(shape) for each in fits[0])
        is_stack = len(shape) > 1 and len(fits[1]) >= shape[0] > 1 and not has_same_rank
        # Heads also add a dim, but to a flat weight that is not there once for each.
        if is_stack and (not fits[0] or _is_scanned(path, shape[0], shapes)):
            yield from (one._replace(layer=layer) for layer in range(shape[0]))
        else:
            yield whole


def _is_scanned(path: Path, length: int, shapes: Mapping[Path, Shape]) -> bool:
    return all(len(shape) > 1 and shape[0] == length for other, shape in shapes.items() if other[:-2] == path[:-2])


def _fits(source: Source, target: Target, transposes: bool) -> bool:
    is_same_role = _ROLES.get(str(source.path[-1])) == _ROLES.get(str(target.path[-1]))
    is_same_size = math.prod(source.shape) == math.prod(target.shape)
    return is_same_role and is_same_size and bool(_layouts(source, target, transposes))


def pair_up(
    module: Any, shapes: Mapping[Path, Shape], transposes: bool
) -> tuple[list[Pair], list[Source], list[Target]]:
    """The pairs, and what is left over on each side."""
    sources, weights = sources_of(module), weights_of(module)
    targets = list(_unstacked(sources, shapes, transposes))
    stacked = [position for position, target in enumerate(targets) if target.layer is not None]
    for position, target in zip(
        stacked, sorted((targets[p] for p in stacked), key=lambda t: t.layer or 0), strict=True
    ):
        targets[position] = target  # layer by layer, as the Module has them
    ours = _words([source.path for source in sources])
    theirs = [
        ([] if t.layer is None else [t.layer]) + words
        for t, words in zip(targets, _words([t.path for t in targets]), strict=True)
    ]
    likeness = {
        (s, t): _likeness(ours[s], theirs[t])
        for s, t in itertools.product(range(len(sources)), range(len(targets)))
        if _fits(sources[s], targets[t], transposes)
    }
    partner: dict[int, int] = {}
    taken: set[int] = set()
    doubts: dict[int, list[str]] = collections.defaultdict(list)

    def take(s: int, t: int) -> None:
        partner[s] = t
        taken.add(t)

    def identity(s: int) -> tuple[int, Any]:
        return id(weights[sources[s].name]), sources[s].rows

    for level in sorted(set(likeness.values()) - {0}, reverse=True):
        free = [(s, t) for (s, t), each in likeness.items() if each == level and s not in partner and t not in taken]
        counts = collections.Counter(s for s, _ in free), collections.Counter(t for _, t in free)
        for s, t in free:
            if counts[0][s] == counts[1][t] == 1:
                take(s, t)
    # The rest go by order. A tied weight's other names come last, since a port often has it only once.
    left = {s: [t for t in range(len(targets)) if (s, t) in likeness and t not in taken] for s in range(len(sources))}
    for may_repeat in (False, True):
        for s, candidates in left.items():
            if s in partner or (not may_repeat and identity(s) in map(identity, partner)):
                continue
            if (first := next((t for t in candidates if t not in taken), None)) is not None:
                take(s, first)
                doubts[s] += [f"paired by order among {len(candidates)} arrays that fit"] * (len(candidates) > 1)
    pairs = [Pair(sources[s], targets[t], doubts=doubts[s]) for s, t in sorted(partner.items())]
    _choose_layouts(pairs, transposes)
    paired = set(map(identity, partner))
    unpaired = [source for s, source in enumerate(sources) if identity(s) not in paired]
    return pairs, unpaired, [target for t, target in enumerate(targets) if t not in taken]


def _choose_layouts(pairs: Sequence[Pair], transposes: bool) -> None:
    """A square matrix fits both ways. It then follows the others of its kind that fit only one way."""

    def kind(pair: Pair) -> tuple[Any, ...]:
        return type(pair.source.owner), pair.source.path[-1], pair.target.path[-1], len(pair.source.shape)

    options = [_layouts(pair.source, pair.target, transposes) for pair in pairs]
    settled = {kind(pair): layouts[0] for pair, layouts in zip(pairs, options, strict=True) if len(layouts) == 1}
    for pair, layouts in zip(pairs, options, strict=True):
        usual = settled.get(kind(pair))
        pair.axes, pair.flipped = usual if usual in layouts else layouts[0]
        pair.doubts += ["its shape also fits transposed"] * (len(layouts) > 1 and usual not in layouts)
