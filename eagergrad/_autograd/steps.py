"""The backward pass of a built-in node as a pure function, so that several can share one program.

A step holds only what is compiled in. What varies between passes (saved tensors,
numbers, offsets) goes into a list of operands, from which the step takes its own when it is traced.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax.numpy as jnp

from eagergrad._autograd import primitives
from eagergrad._autograd.node import Node
from eagergrad._autograd.op_node import OpNode, Recipe
from eagergrad._autograd.saved import SavedTensor
from eagergrad._autograd.view_nodes import AsStridedBackward0, CopySlices, Placement, SelfAssignment
from eagergrad._autograd.views import MultiViewNode, ViewNode, _relative
from eagergrad._backend import compiler
from eagergrad._core.spec import Spec, TensorType

Needed = tuple[bool, ...] | None


class Step:
    """Steps are interned, and hash by identity."""

    gives: Sequence[TensorType | None]  # for each edge, the type of its gradient, if it gets one
    size: int  # how many elements its largest tensor has
    only_moves = False  # it does no arithmetic, so it may merge with the step that reads its result
    cpu_options: compiler.Options = ()

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        raise NotImplementedError


class Rules(Step):
    """The step of a declared op."""

    def __init__(self, recipe: Recipe) -> None:
        self.backward, self.saved = recipe.backward, sum(map(len, recipe.saves))
        types: Sequence[Any] = recipe.backward.signature.operands
        self.gives = [type if wanted else None for type, wanted in zip(types, recipe.needed, strict=True)]
        self.size = max(each.numel for each in (*types, *recipe.backward.result_types) if isinstance(each, TensorType))
        self.cpu_options = recipe.backward.op.cpu_options

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        computed = iter(self.backward.run([*grads, *(next(operands) for _ in range(self.saved))], recompute=False))
        return [next(computed) if wanted else None for wanted in self.backward.needed]


class Unview(Step):
    """From the gradient of a view to that of its source."""

    def __init__(self, view: Spec, base: Spec) -> None:
        self.view, self.base = view, base
        self.gives, self.size = (base.type,), max(view.numel, base.stored.numel)
        self.only_moves = view.whole and base.whole

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        view, base = self.view, self.base
        view_at, base_at = _take_offsets(view, base, operands)
        return [primitives.RELAYOUT.forward(grads[0], view_at, base_at, source=view, target=base, shared=base)]


class Join(Step):
    """From the gradients of a tensor's pieces to its own."""

    only_moves = True

    def __init__(self, join: Any, dim: int, pieces: tuple[TensorType, ...], source: TensorType) -> None:
        self.join, self.dim, self.pieces = join, dim, pieces
        self.gives, self.size = (source,), source.numel

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        pairs = zip(grads, self.pieces, strict=True)
        parts = [jnp.zeros(type.shape, type.dtype._numpy) if grad is None else grad for grad, type in pairs]
        return [self.join.forward(*parts, dim=self.dim)]


class Written(Step):
    """A write through a view: `inner` handles the window, and gives the base's gradient at `position`."""

    def __init__(self, view: Spec, base: Spec, inner: Step, position: int, base_is_needed: bool) -> None:
        self.view, self.base, self.inner, self.position = view, base, inner, position
        self.gives = [*inner.gives[:position], base.type if base_is_needed else None, *inner.gives[position + 1 :]]
        self.size, self.cpu_options = max(inner.size, base.stored.numel), inner.cpu_options

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        view, base, (grad,) = self.view, self.base, grads
        view_at, base_at = _take_offsets(view, base, operands)
        window = primitives.RELAYOUT.forward(grad, base_at, view_at, source=base, target=view, shared=base)
        results = self.inner([window], operands)
        part = results[self.position]
        results[self.position] = primitives.SPLICE.forward(grad, part, base_at, view_at, base=base, view=view)
        return results


class Unchanged(Step):
    only_moves, size = True, 0

    def __init__(self, type: TensorType) -> None:
        self.gives = (type,)

    def __call__(self, grads: list[Any], operands: Iterator[Any]) -> list[Any]:
        return grads


def _give_offsets(placement: Placement, operands: list[Any]) -> None:
    if placement.view.needs_offset:
        operands.append(placement.view_offset)
    if placement.base.needs_offset:
        operands.append(placement.base_offset)


def _take_offsets(view: Spec, base: Spec, operands: Iterator[Any]) -> list[Any]:
    return [next(operands) if spec.needs_offset else 0 for spec in (view, base)]


@functools.lru_cache(maxsize=8192)
def _step(kind: Callable[..., Step], *arguments: Any) -> Step:
    return kind(*arguments)


def _describe_op(node: OpNode, needed: Needed, operands: list[Any]) -> Step | None:
    recipe, saved = node._recipe, node._saved
    if saved is None or recipe.elsewhere:
        return None
    if needed is not None and needed != recipe.needed:
        if not all(_is_at_hand(each) for each in saved if type(each) is SavedTensor):
            return None
        recipe, kept = recipe.narrowed(needed)
        saved = [saved[index] for index in kept]
    for each in saved:
        if type(each) is SavedTensor:
            if not _is_at_hand(each):
                return None
            if each._original is not None:
                each = each._original
        operands.append(each)
    return _step(Rules, recipe)


def _is_at_hand(saved: SavedTensor) -> bool:
    """Whether unpacking it would neither call a hook nor raise."""
    return saved._storage is not None and saved._counter.value == saved._version  # type: ignore[union-attr]


def _describe_placement(placement: Placement, operands: list[Any]) -> Step:
    _give_offsets(placement, operands)
    return _step(Unview, placement.view, placement.base)


def _describe_pieces(node: MultiViewNode, needed: Needed, operands: list[Any]) -> Step:
    op, source, arguments = node._call
    return _step(Join, op.join, arguments[-1], tuple(node._input_metadata), source)


def _describe_write(node: CopySlices, needed: Needed, operands: list[Any]) -> Step | None:
    placement, position = node._placement, node._position
    if node._freed or not isinstance(node._inner, OpNode):
        return None
    _give_offsets(placement, operands)
    inner = _describe_op(node._inner, needed, operands)
    return inner and _step(Written, placement.view, placement.base, inner, position, needed is None or needed[position])


Describer = Callable[[Any, Needed, list[Any]], Step | None]
_DESCRIBERS: dict[type, Describer] = {
    OpNode: _describe_op,
    ViewNode: lambda node, needed, operands: _describe_placement(_relative(*node._call)[0], operands),
    MultiViewNode: _describe_pieces,
    AsStridedBackward0: lambda node, needed, operands: _describe_placement(node._placement, operands),
    CopySlices: _describe_write,
    SelfAssignment: lambda node, needed, operands: _step(Unchanged, node._input_metadata[0]),
}


@functools.lru_cache(maxsize=1024)
def describer_of(kind: type[Node]) -> Describer | None:
    """`describe(node, needed, operands)` gives None if this node must run alone, as it must to raise an error."""
    inherited = (base for base in _DESCRIBERS if issubclass(kind, base) and kind._apply is base._apply)  # type: ignore[attr-defined]
    return _DESCRIBERS.get(next(inherited, Node))
