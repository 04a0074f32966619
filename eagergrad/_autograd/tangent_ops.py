"""An op's tangent, from its backward rules: they are linear in the gradient, so JAX can transpose them."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import primitives, rules
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, value_checks
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.signature import Signature, signature_of
from eagergrad._core.spec import TensorType, tensor_type
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class _Transposed:
    """The op that computes the tangents of one signature's outputs. It is recorded like any other."""

    def __init__(self, op: Op, signature: Signature, types: tuple[TensorType, ...], needed: tuple[bool, ...]) -> None:
        self._op, self._signature, self._types, self._needed = op, signature, types, needed
        self._saves = rules.saves(op, needed)
        # Callers never see residuals, so the kernel makes them again, from all the operands.
        self.operands = range(len(needed)) if op.residuals else self._saves.operands
        self.outputs = [number for number in self._saves.results if number < len(types)]
        self.attached = [number for number, type in enumerate(types) if op.is_differentiable(number, type)]

        def tangents(*values: Any, device: Any) -> list[jax.Array]:
            return self._tangents(values)

        self.op = Op(f"{op.name}_jvp", tangents, grads={"values": rules.derived})

    def _tangents(self, values: Sequence[Any]) -> list[jax.Array]:
        """From the operands' tangents, then `operands`, then `outputs`."""
        supply = iter(values)
        tangents = [next(supply) for wanted in self._needed if wanted]
        operands = {position: next(supply) for position in self.operands}
        results = {number: next(supply) for number in self.outputs}
        residuals = self._residuals(list(operands.values()))
        results.update(enumerate(residuals, len(self._types)))
        device = self._signature.device
        types = (*self._types, *(tensor_type(each.shape, dtypes.from_numpy(each.dtype), device) for each in residuals))
        backward = rules.Backward(self._op, self._signature, types, self._needed)
        saved = [*(operands[p] for p in self._saves.operands), *(results[n] for n in self._saves.results)]

        def pull_back(*cotangents: jax.Array) -> list[jax.Array]:
            grads = dict(zip(self.attached, cotangents, strict=True))
            return backward.run([*map(grads.get, range(len(self._types))), *saved], recompute=True)

        # Any point would do for a linear function, but a rule may treat a zero gradient apart, to mask a NaN.
        ones = [jnp.ones(types[number].shape, types[number].dtype._numpy) for number in self.attached]
        transpose = jax.vjp(pull_back, *ones)[1]
        return [jnp.conj(each) for each in transpose([jnp.conj(tangent) for tangent in tangents])]

    def _residuals(self, operands: list[Any]) -> Sequence[jax.Array]:
        if not self._op.residuals:
            return ()
        with value_checks.collecting(None):
            return self._signature.evaluate(lax.stop_gradient(operands))[len(self._types) :]


_transposed = functools.lru_cache(maxsize=1024)(_Transposed)


def push_forward(
    op: Op,
    operands: Sequence[Any],
    options: dict[str, Any],
    outputs: Sequence[Tensor],
    tangents: Sequence[Tensor | None],
) -> list[Tensor | None]:
    """A tangent or None for each output, from a tangent or None for each operand."""
    needed = tuple(tangent is not None and op.rule_at(p) is not None for p, tangent in enumerate(tangents))
    results: list[Tensor | None] = [None] * len(outputs)
    if not any(needed):
        return results
    signature = signature_of(op, [_type_of(op, operand) for operand in operands], options)
    transposed = _transposed(op, signature, tuple(output._spec.type for output in outputs), needed)
    if not transposed.attached:
        return results
    given = [tangent for tangent, wanted in zip(tangents, needed, strict=True) if wanted and tangent is not None]
    read = [*(operands[p] for p in transposed.operands), *(outputs[n] for n in transposed.outputs)]
    if is_recording() and any(map(requires_grad, [*given, *read])):
        given = [primitives.clone(tangent) for tangent in given]  # saved, and later writes must stay legal
    computed = transposed.op(*given, *read, device=signature.device)
    for number, tangent in zip(transposed.attached, computed if type(computed) is tuple else (computed,), strict=True):
        results[number] = tangent
    return results


def _type_of(op: Op, operand: Any) -> Any:
    if isinstance(operand, TensorBase):
        return operand._spec.type
    return None if operand is None else op._as_number(operand)[0]
