"""The one declaration of an op: a forward kernel, its backward rules, and so what it saves."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from eagergrad._autograd import inplace, op_node
from eagergrad._autograd.modes import intercept, state
from eagergrad._autograd.rules import Backward, Kink, Rule, derived
from eagergrad._core.kernel import Kernel, SparseOperandError
from eagergrad._core.signature import Signature
from eagergrad._core.spec import TensorType
from eagergrad._core.trace import local
from eagergrad._core.wide_integers import WideIntegerError, narrowed

# By an op's name: what to call in its place, with the same arguments, when an operand is sparse.
sparse_rules: dict[str, Callable[..., Any]] = {}


class Op(Kernel):
    """A kernel that the tape records. `Kernel` explains the other arguments, and `rules` how to write a rule.

    grads: the rule of each differentiable operand, by its name or a tuple of names.
    node: the node's name, or a function from the signature to it; "mul" gives "MulBackward0" by default.
    outputs: names for the results, if there are several. Integer and boolean ones get no gradient.
    constants: floating outputs that get no gradient either, and residuals that do not vary with the
        operands (masks, indices). Every other residual is recomputed under `create_graph`.
    optional_grads: rules receive None, not zeros, for an output that has no gradient.
    kink: where the rules differ by convention from `jax.vjp` of the forward kernel.
    shares_derivative: the forward kernel's derivative is hand-written too, as a `custom_jvp`, so `jax.vjp` of it is
        no independent check of the rules.
    fills: it writes one value everywhere, so its target may overlap itself.
    saves_numbers: as in PyTorch, a number that a rule reads counts as a saved tensor, which a backward pass frees.
    """

    # Only a variant, which `variants` explains, has other values.
    backward_class = Backward
    saves_all_operands = False

    def __init__(
        self,
        name: str,
        forward: Callable[..., Any],
        *,
        grads: Mapping[Any, Rule] | None = None,
        node: str | Callable[[Signature], str] | None = None,
        outputs: Sequence[str] = ("out",),
        constants: Sequence[str] = (),
        optional_grads: bool = False,
        kink: Kink | None = None,
        shares_derivative: bool = False,
        fills: bool = False,
        saves_numbers: bool = False,
        **kernel: Any,
    ) -> None:
        super().__init__(name, forward, **kernel)
        self.rules: dict[tuple[str, ...], Rule] = {
            (names,) if isinstance(names, str) else names: rule for names, rule in (grads or {}).items()
        }
        self.node = node or f"{name.title().replace('_', '')}Backward0"
        self.result_names = (*outputs, *self.residuals)
        self.constants, self.optional_grads, self.kink = constants, optional_grads, kink
        self.fills, self.saves_numbers = fills, saves_numbers
        self.shares_derivative = shares_derivative

    def __call__(self, *operands: Any, out: Any = None, **options: Any) -> Any:
        """One tensor, or a tuple if the op has several outputs. `out` is the user's, or `inplace.IN_PLACE`."""
        if state.interceptors:
            return intercept(self, operands, {"out": out, **options})
        try:
            if out is not None:
                return inplace.call_into(self, operands, options, out)
            edges = op_node.collect_edges(self, operands) if state.grad_enabled and not local.inference else None
            plan, results = self.run(operands, options)
        except WideIntegerError:
            return self(*narrowed(self, operands, options), out=out, **options)
        except SparseOperandError:
            if self.name not in sparse_rules:
                raise
            return sparse_rules[self.name](*operands, out=out, **options)
        if edges is not None:
            op_node.record(self, plan, operands, edges, results)
        outputs = len(results) - len(self.residuals)
        return results[0] if outputs == 1 else tuple(results[:outputs])

    @staticmethod
    def declare(name: str, forward: Callable[..., Any], **declaration: Any) -> Op:
        """A plain op, for the modules that this one imports."""
        return Op(name, forward, **declaration)

    @property
    def is_derived(self) -> bool:
        """Whether JAX derives any of its gradients, so that `jax.vjp` is no independent check of them."""
        return derived in self.rules.values()

    @functools.cached_property
    def _rule_by_name(self) -> dict[str, Rule]:
        return {name: rule for names, rule in self.rules.items() for name in names}

    def rule_at(self, position: int) -> Rule | None:
        return self._rule_by_name.get(self.operand_name(position))

    def is_differentiable(self, number: int, type: TensorType) -> bool:
        is_constant = number < len(self.result_names) and self.result_names[number] in self.constants
        return type.dtype._differentiable and not is_constant

    @functools.cached_property
    def differentiable_positions(self) -> Callable[[int], tuple[int, ...]]:
        """From the number of operands to the positions of those that have a rule."""
        return functools.cache(lambda count: tuple(filter(self.rule_at, range(count))))
