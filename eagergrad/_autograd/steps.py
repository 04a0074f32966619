"""The backward pass of a built-in node as a pure function, so that several can share one program.

A step is hashable, and holds only what is compiled in. What varies between passes (saved tensors,
numbers, offsets) goes into a list of operands, from which the step takes its own when it is traced.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from eagergrad._autograd import primitives
from eagergrad._autograd.node import Node
from eagergrad._autograd.op_node import OpNode, Recipe
from eagergrad._autograd.saved import SavedTensor
from eagergrad._autograd.view_nodes import AsStridedBackward0, CopySlices, Placement, SelfAssignment
from eagergrad._autograd.views import ViewNode, _relative
from eagergrad._core.plan import SMALL
from eagergrad._core.spec import Spec, TensorType

Needed = tuple[bool, ...] | None
# A step, and for each edge the type of the gradient that it gives, or None.
Described = tuple[Any, Sequence[TensorType | None]] | None


class Rules:
    """The step of a declared op."""

    def __init__(self, recipe: Recipe) -> None:
        self.backward, self.saved = recipe.backward, sum(map(len, recipe.saves))
        types: Sequence[Any] = recipe.backward.signature.operands
        self.gives = [type if wanted else None for type, wanted in zip(types, recipe.needed, strict=True)]

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        computed = iter(self.backward.run([*grads, *(next(operands) for _ in range(self.saved))], recompute=False))
        return [next(computed) if wanted else None for wanted in self.backward.needed]


class Unview(NamedTuple):
    """From the gradient of a view to that of its source."""

    view: Spec
    base: Spec

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        view_at, base_at = _take_offsets(self.view, self.base, operands)
        return [
            primitives.RELAYOUT.forward(
                grads[0], view_at, base_at, source=self.view, target=self.base, shared=self.base
            )
        ]


class Written(NamedTuple):
    """A write through a view: `inner` handles the window, and gives the base's gradient at `position`."""

    view: Spec
    base: Spec
    inner: Rules
    position: int

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        view, base, (grad,) = self.view, self.base, grads
        view_at, base_at = _take_offsets(view, base, operands)
        window = primitives.RELAYOUT.forward(grad, base_at, view_at, source=base, target=view, shared=base)
        results = self.inner([window], operands)
        part = results[self.position]
        results[self.position] = primitives.SPLICE.forward(grad, part, base_at, view_at, base=base, view=view)
        return results


def _unchanged(grads: list[Any], operands: Iterator[Any]) -> list[Any]:
    return grads


def _give_offsets(placement: Placement, operands: list[Any]) -> None:
    if placement.view.needs_offset:
        operands.append(placement.view_offset)
    if placement.base.needs_offset:
        operands.append(placement.base_offset)


def _take_offsets(view: Spec, base: Spec, operands: Iterator[Any]) -> list[Any]:
    return [next(operands) if spec.needs_offset else 0 for spec in (view, base)]


@functools.lru_cache(maxsize=4096)
def _rules(recipe: Recipe) -> Rules | None:
    op, signature, result_types, _ = recipe.backward
    types = [each for each in (*signature.operands, *result_types) if isinstance(each, TensorType)]
    is_suited = all(each.numel <= SMALL for each in types) and not recipe.elsewhere and not op.cpu_options
    return Rules(recipe) if is_suited else None


def _describe_op(node: OpNode, needed: Needed, operands: list[Any]) -> Described:
    recipe, saved = node._recipe, node._saved
    if saved is None:
        return None
    values = []
    for each in saved:
        if type(each) is SavedTensor:
            if each._storage is None or each._counter.value != each._version:  # type: ignore[union-attr]
                return None
            if each._original is not None:
                each = each._original
        values.append(each)
    if needed is not None and needed != recipe.needed:
        recipe, kept = recipe.narrowed(needed)
        values = [values[index] for index in kept]
    step = _rules(recipe)
    if step is None:
        return None
    operands += values
    return step, step.gives


def _describe_placement(placement: Placement, operands: list[Any]) -> Described:
    view, _, base, _ = placement
    if view.numel > SMALL or base.numel > SMALL:
        return None
    _give_offsets(placement, operands)
    return Unview(view, base), (base.type,)


def _describe_write(node: CopySlices, needed: Needed, operands: list[Any]) -> Described:
    placement, inner = node._placement, node._inner
    if node._freed or placement.base.numel > SMALL or not isinstance(inner, OpNode):
        return None
    _give_offsets(placement, operands)
    described = _describe_op(inner, needed, operands)
    if described is None:
        return None
    gives = list(described[1])
    gives[node._position] = placement.base.type if needed is None or needed[node._position] else None
    return Written(placement.view, placement.base, described[0], node._position), gives


_DESCRIBERS: dict[type, Callable[[Any, Needed, list[Any]], Described]] = {
    OpNode: _describe_op,
    ViewNode: lambda node, needed, operands: _describe_placement(_relative(*node._call)[0], operands),
    AsStridedBackward0: lambda node, needed, operands: _describe_placement(node._placement, operands),
    CopySlices: _describe_write,
    SelfAssignment: lambda node, needed, operands: (_unchanged, node._input_metadata),
}


@functools.lru_cache(maxsize=1024)
def describer_of(kind: type[Node]) -> Callable[[Any, Needed, list[Any]], Described] | None:
    """`describe(node, needed, operands)` gives None if this node must run alone, as it must to raise an error."""
    inherited = (base for base in _DESCRIBERS if issubclass(kind, base) and kind._apply is base._apply)  # type: ignore[attr-defined]
    return _DESCRIBERS.get(next(inherited, Node))
