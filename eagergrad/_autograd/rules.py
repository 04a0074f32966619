"""Hand-written backward rules, and the one kernel that runs those a node needs.

A rule is a pure JAX function that returns the gradient of one operand. Its parameter names say what
it needs, and so what the op saves:

    grad            the gradient of the first output; `grad_<output>` for any other
    <operand>       that operand, as the forward kernel received it
    <output>        that output (`out` unless the op names them), or a residual
    <name>_like     only the shape and dtype of an operand or output; saves nothing
    <option>        that option

A `*args` operand arrives as a list, and its rule returns a list. A rule declared for a tuple of
operands returns a tuple. Results are summed to the operand's shape, or broadcast to it, and cast to
its dtype. Complex gradients follow PyTorch: `grad * conj(derivative)`.

Half precision arrives as float32, unless the op declares `widen=False`. That holds for ops that only move
elements too, because the gradient of a copy is a sum.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import jax

from eagergrad._backend import dtypes, value_checks
from eagergrad._backend.arrays import cast, sum_to_shape, widened
from eagergrad._backend.namespaces import jnp
from eagergrad._core.signature import Signature
from eagergrad._core.spec import TensorType

if TYPE_CHECKING:
    from eagergrad._autograd.op import Op

Rule = Callable[..., Any]


def passthrough(grad: jax.Array) -> jax.Array:
    """The rule of an operand whose derivative is one. It needs no kernel unless the operand was broadcast."""
    return grad


def zero(grad: jax.Array) -> jax.Array:
    """The rule of an operand whose derivative is zero."""
    return jnp.zeros((), grad.dtype)


def derived() -> None:
    """In place of a rule: take `jax.vjp` of the forward kernel. All operands are saved."""


class Kink(NamedTuple):
    """Where PyTorch's gradient differs by convention from `jax.vjp` of the forward kernel.

    `at` takes operands, outputs and options by name, as a rule does, and is true at such points.
    """

    explanation: str
    at: Rule


@functools.cache
def parameters_of(rule: Rule) -> tuple[str, ...]:
    return tuple(inspect.signature(rule).parameters)


class Saves(NamedTuple):
    """The positions of the operands, and the numbers of the results, that a backward pass will read."""

    operands: tuple[int, ...]
    results: tuple[int, ...]


@functools.lru_cache(maxsize=4096)
def saves(op: Op, needed: tuple[bool, ...]) -> Saves:
    rules = [op.rule_at(position) for position, wanted in enumerate(needed) if wanted]
    names = {name for rule in rules if rule is not None for name in parameters_of(rule)}
    # Under create_graph a floating residual is recomputed from the operands, so it needs them all.
    recomputes = any(name in names and name not in op.constants for name in op.residuals)
    everything = op.saves_all_operands or recomputes or derived in rules
    return Saves(
        tuple(position for position in range(len(needed)) if everything or op.operand_name(position) in names),
        tuple(number for number, name in enumerate(op.result_names) if name in names),
    )


class Backward(NamedTuple):
    """The backward pass of one call, for some of its operands."""

    op: Op
    signature: Signature
    result_types: tuple[TensorType, ...]
    needed: tuple[bool, ...]

    def run(self, values: Sequence[Any], *, recompute: bool) -> list[jax.Array]:
        """From each output's gradient, then the saved operands and results, to the needed gradients.

        With `recompute`, residuals are functions of the operands, so the result can be differentiated.
        """
        saved = saves(self.op, self.needed)
        outputs = len(self.result_types) - len(self.op.residuals)
        grads, rest = values[:outputs], values[outputs:]
        operands = {
            position: self._operand(position, value) for position, value in zip(saved.operands, rest, strict=False)
        }
        results = dict(zip(saved.results, map(self._in_compute_precision, rest[len(operands) :]), strict=True))
        with value_checks.collecting(None):
            stale = [n for n in results if n >= outputs and self.op.result_names[n] not in self.op.constants]
            if recompute and stale:
                again = self.signature.forward(list(operands.values()))
                results.update({number: again[number] for number in stale})
            gradients = self._gradients([self._in_compute_precision(grad) for grad in grads], operands, results)
        return [self._fit(position, gradients[position]) for position, wanted in enumerate(self.needed) if wanted]

    def call(self, rule: Rule, grads: Sequence[Any], operands: dict[int, Any], results: dict[int, Any]) -> Any:
        return rule(**{name: self._argument(name, grads, operands, results) for name in parameters_of(rule)})

    def _gradients(self, grads: Sequence[Any], operands: dict[int, Any], results: dict[int, Any]) -> dict[int, Any]:
        gradients: dict[int, Any] = {}
        by_jax = [p for p, wanted in enumerate(self.needed) if wanted and self.op.rule_at(p) is derived]
        if by_jax:
            gradients.update(zip(by_jax, self._pull_back(by_jax, grads, operands), strict=True))
        for names, rule in self.op.rules.items():
            positions = [p for name in names for p in self._positions(name)]
            if rule is not derived and any(self.needed[position] for position in positions):
                result = self.call(rule, grads, operands, results)
                parts = result if len(names) > 1 else (result,)
                for name, part in zip(names, parts, strict=True):
                    gradients.update(
                        zip(self._positions(name), part if name == self.op.variadic else (part,), strict=False)
                    )
        return gradients

    def _pull_back(self, positions: list[int], grads: Sequence[Any], operands: dict[int, Any]) -> list[jax.Array]:
        # Outputs without a gradient stay out: a zero times an infinite derivative would be NaN.
        used = [number for number, grad in enumerate(grads) if grad is not None]

        def forward(*varied: jax.Array) -> list[jax.Array]:
            results = self.signature.forward(list((operands | dict(zip(positions, varied, strict=True))).values()))
            return [results[number] for number in used]

        primals, pull_back = jax.vjp(forward, *(operands[position] for position in positions))
        cotangents = [jnp.conj(cast(grads[number], primal.dtype)) for number, primal in zip(used, primals, strict=True)]
        return [jnp.conj(gradient) for gradient in pull_back(cotangents)]

    def _positions(self, name: str) -> range:
        start = self.op.operand_names.index(name)
        return range(start, len(self.needed) if name == self.op.variadic else min(start + 1, len(self.needed)))

    def _argument(self, name: str, grads: Sequence[Any], operands: dict[int, Any], results: dict[int, Any]) -> Any:
        op, subject = self.op, name.removesuffix("_like")
        if subject in op.operand_names:
            found = [operands[p] if subject == name else self._operand_like(p) for p in self._positions(subject)]
            return found if subject == op.variadic else found[0] if found else None
        if subject in op.result_names:
            number = op.result_names.index(subject)
            return results[number] if subject == name else self._result_like(number)
        if name == "grad" or (name.startswith("grad_") and name[5:] in op.result_names):
            number = 0 if name == "grad" else op.result_names.index(name[5:])
            if grads[number] is not None or op.optional_grads:
                return grads[number]
            like = self._result_like(number)
            return jnp.zeros(like.shape, like.dtype)
        options = (op.forward.__kwdefaults__ or {}) | dict(self.signature.options)
        if name not in options:
            raise AssertionError(f"a rule of {op.name} asks for '{name}', which the op does not have")
        return options[name]

    def _operand_like(self, position: int) -> Any:
        type = self.signature.operands[position]
        if type is None:
            return None
        shape, dtype = (tuple(type.shape), type.dtype._numpy) if isinstance(type, TensorType) else ((), jnp.dtype(type))
        return jax.ShapeDtypeStruct(shape, self._operand(position, jnp.zeros((), dtype)).dtype)

    def _result_like(self, number: int) -> Any:
        type = self.result_types[number]
        dtype = self._in_compute_precision(jnp.zeros((), type.dtype._numpy)).dtype
        return jax.ShapeDtypeStruct(tuple(type.shape), dtype)

    def _operand(self, position: int, value: Any) -> Any:
        value = self.signature.promote(position, value)
        is_tensor = isinstance(self.signature.operands[position], TensorType)
        return widened(value) if is_tensor and self._widens_unpromoted else value

    @property
    def _widens_unpromoted(self) -> bool:
        # A derived rule runs the forward kernel again, which must see the dtypes that it was written for.
        return self.op.widen and self.signature.promoted is None and not self.op.is_derived

    def _in_compute_precision(self, value: Any) -> Any:
        if value is not None and self._widens_unpromoted:
            return widened(value)
        promoted = dtypes.float32 if self.signature.widened else self.signature.promoted
        if value is None or promoted is None or not promoted._differentiable:
            return value
        if not jnp.issubdtype(value.dtype, jnp.inexact):
            return value
        return cast(value, (promoted.to_complex() if jnp.iscomplexobj(value) else promoted.to_real())._numpy)

    def _fit(self, position: int, gradient: Any) -> jax.Array:
        type = self.signature.operands[position]
        assert isinstance(type, TensorType)
        return cast(sum_to_shape(widened(jnp.asarray(gradient)), type.shape), type.dtype._numpy)
