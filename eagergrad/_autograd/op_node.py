"""The node of a declared op, and how a call is recorded as one."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import history, rules, tape_ops, validation
from eagergrad._autograd.meta import AutogradMeta
from eagergrad._autograd.modes import state
from eagergrad._autograd.node import Edge, Node, node_class
from eagergrad._autograd.saved import SavedTensor
from eagergrad._core.plan import Plan
from eagergrad._core.spec import TensorType
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._autograd.op import Op
    from eagergrad._tensor import Tensor


class Recipe:
    """What all nodes of one signature share: what they save, and the op that computes their gradients."""

    def __init__(self, backward: rules.Backward) -> None:
        op, signature, result_types, needed = self.backward = backward
        self.needed, self.saves = needed, rules.saves(op, needed)
        self.saved_operands, self.saved_results = self.saves
        self.input_metadata = result_types[: len(result_types) - len(op.residuals)]
        self.attached = [
            number for number, type in enumerate(self.input_metadata) if op.is_differentiable(number, type)
        ]
        name = op.node if isinstance(op.node, str) else op.node(signature)
        self.node_class = node_class(name, OpNode)
        self.saved_names = _saved_names(op, self.saves)
        for each in (*self.saved_names, *dict(signature.options), *_OPERAND_ALIASES[: len(needed)]):
            for prefix in ("_saved_", "_raw_saved_"):
                if prefix + each not in vars(self.node_class):
                    setattr(self.node_class, prefix + each, _SavedAttribute(prefix, each))
        self.shown = [p for p, type in enumerate(signature.operands) if op.rule_at(p) and type is not None]

        types: list[Any] = list(signature.operands)
        # Whether a second backward pass is an error.
        self.frees = bool(self.saves.results) or any(
            isinstance(types[position], TensorType) or op.saves_numbers for position in self.saves.operands
        )
        # Whether it only says that the first operand's old values do not matter, as that of `fill_` does.
        self.only_zeroes = needed[0] and not any(needed[1:]) and op.rule_at(0) is rules.zero
        self.passed = [
            position
            for position, wanted in enumerate(needed)
            if wanted and op.rule_at(position) is rules.passthrough and types[position] is result_types[0]
        ]
        is_computed = list(needed)
        for position in self.passed:
            is_computed[position] = False
        self.computed = [position for position, wanted in enumerate(is_computed) if wanted]
        self.elsewhere = [(p, types[p]) for p in self.computed if types[p].device is not signature.device]
        computing = backward._replace(needed=tuple(is_computed))

        def gradients(*values: Any, recompute: bool = False) -> list[Any]:
            return computing.run(values, recompute=recompute)

        # An op like any other, so under create_graph it is recorded, and JAX differentiates it to any order.
        node = f"{name.rstrip('0123456789')}Backward0"
        self.gradient_op = op.declare(
            f"{op.name}_backward",
            gradients,
            grads={"values": rules.derived},
            node=node,
            cpu_options=op.cpu_options,
            follows_others=True,
        )

    @functools.lru_cache(maxsize=1024)  # noqa: B019 (recipes are small, and cached anyway)
    def narrowed(self, needed: tuple[bool, ...]) -> tuple[Recipe, list[int]]:
        """The recipe for fewer gradients, and which of this one's saved values it reads."""
        recipe = _recipe(self.backward._replace(needed=needed))
        operands, results = self.saves
        return recipe, [
            *(operands.index(position) for position in recipe.saves.operands),
            *(len(operands) + results.index(number) for number in recipe.saves.results),
        ]


_recipe = functools.lru_cache(maxsize=4096)(Recipe)


class OpNode(Node):
    __slots__ = ("_recipe", "_saved")

    _recipe: Recipe
    _saved: list[Any] | None  # operands, then results; numbers and None stand for themselves

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        recipe, saved = self._recipe, self._saved
        if saved is None:
            raise RuntimeError(validation.FREED)
        tracked = state.grad_enabled or bool(state.interceptors)
        values = saved.copy()
        for index, each in enumerate(saved):
            if type(each) is SavedTensor:
                values[index] = each.unpack(self) if tracked else each.values(self)
        results: list[Gradient] = [None] * len(self._edges)
        if grads[0] is None and all(grad is None for grad in grads):
            return results
        if needed is not None and needed != recipe.needed:
            recipe, kept = recipe.narrowed(needed)
            values = [values[index] for index in kept]
        for position in recipe.passed:
            results[position] = grads[0]
        if recipe.computed:
            if len(grads) > 1 or grads[0]._spec.sparse:  # type: ignore[union-attr]
                grads = [None if grad is None else tape_ops.dense(grad) for grad in grads]
            if tracked:
                computed = recipe.gradient_op(*grads, *values, recompute=True)
                computed = computed if type(computed) is tuple else (computed,)
            else:
                computed = recipe.gradient_op.run(grads + values, _NO_OPTIONS)[1]
            for index, position in enumerate(recipe.computed):
                results[position] = computed[index]
            for position, wanted in recipe.elsewhere:
                results[position] = tape_ops.convert(results[position], wanted.dtype, wanted.device)
        return results

    def _release(self) -> None:
        if self._recipe.frees:
            self._saved = None

    @property
    def _only_zeroes(self) -> bool:
        return self._recipe.only_zeroes

    @property
    def _shown(self) -> list[int]:
        return self._recipe.shown


class _SavedAttribute:
    """`_saved_self`, `_raw_saved_result` and so on, as PyTorch's nodes have them.

    A `__getattr__` would slow down every other attribute of a node.
    """

    def __init__(self, prefix: str, name: str) -> None:
        self._name, self._unpacks, self._attribute = name, prefix == "_saved_", prefix + name

    def __get__(self, node: OpNode | None, owner: type) -> Any:
        if node is None:
            return self
        recipe, name = node._recipe, self._name
        if name in recipe.saved_names:
            if node._saved is None:
                raise RuntimeError(validation.FREED)
            value = node._saved[recipe.saved_names[name]]
            return value.unpack(node) if self._unpacks and type(value) is SavedTensor else value
        options = dict(recipe.backward.signature.options)
        if name in options:
            return options[name]
        if self._unpacks and name in _OPERAND_ALIASES[: len(node._edges)]:
            return None  # no gradient needs it
        raise AttributeError(f"'{owner.__name__}' object has no attribute '{self._attribute}'")


def _saved_names(op: Op, saves: rules.Saves) -> dict[str, int]:
    """The index among the saved values that each name stands for."""
    aliases = [(op.operand_name(p), *_OPERAND_ALIASES[p : p + 1]) for p in saves.operands]
    aliases += [(op.result_names[n], f"result{n}", *("result",)[n:]) for n in saves.results]
    return {name: index for index, names in reversed(list(enumerate(aliases))) for name in names}


_OPERAND_ALIASES = ("self", "other")
_NO_OPTIONS: dict[str, Any] = {}


def collect_edges(op: Op, operands: Sequence[Any]) -> list[Edge | None] | None:
    """An edge or None for each operand; or None if no operand requires grad."""
    edges: list[Edge | None] | None = None
    for position in op.differentiable_positions(len(operands)):
        operand = operands[position]
        if isinstance(operand, TensorBase) and (meta := operand._autograd_meta) is not None:
            node = meta.grad_fn  # only leaves and views need the slower call
            edge = history.gradient_edge(operand) if node is None or meta.base is not None else (node, meta.output_nr)
            # A view made under no_grad has no edge, yet passes requires_grad on, as in PyTorch.
            if edge is not None or meta.requires_grad:
                if edges is None:
                    edges = [None] * len(operands)
                edges[position] = edge
    return edges


def recipe_for(op: Op, plan: Plan, needed: tuple[bool, ...], written: Sequence[TensorType] = ()) -> Recipe:
    recipe = plan.recipes.get(needed)
    if recipe is None:
        result_types = (*written, *(spec.type for spec in plan.outputs))
        recipe = plan.recipes[needed] = _recipe(op.backward_class(op, plan.signature, result_types, needed))
    return recipe


def save_operands(positions: Sequence[int], operands: Sequence[Any], edges: Sequence[Edge | None]) -> list[Any]:
    saved = []
    for position in positions:
        operand = operands[position]
        saved.append(SavedTensor(operand, edges[position]) if isinstance(operand, TensorBase) else operand)
    return saved


def make_node(recipe: Recipe, edges: Sequence[Edge | None], saved: list[Any], results: Sequence[Tensor]) -> OpNode:
    """`saved` holds the operands already; the results join them here."""
    node = recipe.node_class(edges, recipe.input_metadata)
    node._recipe = recipe
    node._saved = saved
    for number in recipe.saved_results:
        saved.append(SavedTensor(results[number], None, number if number in recipe.attached else None))
    return node


def record(op: Op, plan: Plan, operands: Sequence[Any], edges: list[Edge | None], results: list[Tensor]) -> None:
    """Put an out-of-place call on the tape."""
    needed = tuple(map(bool, edges))
    recipe = plan.recipes.get(needed) or recipe_for(op, plan, needed)
    if recipe.attached:
        positions = recipe.saved_operands
        node = make_node(recipe, edges, save_operands(positions, operands, edges) if positions else [], results)
        for number in recipe.attached:
            meta = results[number]._autograd_meta = AutogradMeta()
            meta.grad_fn = node
            meta.output_nr = number
