"""What JAX gets when it differentiates the gradient rules of `as_jax` themselves, as `jax.hessian` does.

Their values are already known. Their tangents come from running the function again, with `create_graph`.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._bridge.pullback import tape_gradients
from eagergrad._bridge.pure_call import PureCall, conjugated
from eagergrad._bridge.purity import PureScope
from eagergrad._core import host
from eagergrad._core.tensor import wrap

# Computes some values again on the tape, from arrays. It returns their tensors, and a leaf or None for each array.
_RunOnTape = Callable[[Any], tuple[list[Any], list[Any]]]


@jax.custom_jvp
def _undifferentiable(array: jax.Array) -> jax.Array:
    return array


@_undifferentiable.defjvp
def _refuse(primals: Any, tangents: Any) -> Any:
    raise NotImplementedError(
        "as_jax gives JAX two orders of derivatives, of the function's arguments. "
        "Take further ones inside the function, with autograd.grad(create_graph=True)."
    )


def _keeping_custom_rules(function: Any) -> Any:
    """`scan` silently drops custom rules when it hoists constants out of a loop, but leaves a checkpoint whole."""
    return jax.checkpoint(function, prevent_cse=False)


def refusing_derivatives(tree: Any) -> Any:
    return jax.tree.map(
        lambda array: _keeping_custom_rules(_undifferentiable)(array) if _is_floating(array) else array, tree
    )


def _is_floating(array: Any) -> bool:
    return array is not None and jnp.issubdtype(array.dtype, jnp.inexact)


def _with_tangents(values: Sequence[Any], record: _RunOnTape, arrays: Any, context: Any, substitutes: Any) -> Any:
    """`values`, as a function of `arrays` whose derivative is the tape's."""

    @jax.custom_jvp
    def known(values: Any, arrays: Any, context: Any) -> Any:
        return values

    @known.defjvp
    def rule(primals: Any, tangents: Any) -> Any:
        values, arrays, (key_data, lifted) = refusing_derivatives(primals)
        present = [number for number, value in enumerate(values) if _is_floating(value)]
        with PureScope(key_data, substitutes(lifted)).running():
            tensors, leaves = record(arrays)
            varied = [number for number, leaf in enumerate(leaves) if leaf is not None]
            live = [number for number in present if tensors[number] is not None]

            def pull_back(cotangents: Any) -> Any:
                grads = tape_gradients([tensors[n] for n in live], [leaves[n] for n in varied], conjugated(cotangents))
                pairs = zip(grads, varied, strict=True)
                return conjugated([jnp.zeros_like(arrays[n]) if g is None else host.export(g) for g, n in pairs])

            # The pullback is linear, so its vjp maps input tangents to output tangents. JAX can transpose that again.
            transposed = jax.vjp(pull_back, [jnp.ones_like(values[number]) for number in live])[1]
            found = dict(zip(live, transposed([tangents[1][number] for number in varied])[0], strict=True))
        return values, [found[number] if number in found else _zero(value) for number, value in enumerate(values)]

    return _keeping_custom_rules(known)(list(values), list(arrays), context)


def _zero(value: Any) -> Any:
    if value is None:
        return None
    return jnp.zeros_like(value) if _is_floating(value) else np.zeros(value.shape, jax.dtypes.float0)


def _run(call: PureCall, arrays: Sequence[jax.Array]) -> tuple[list[Any], list[Any]]:
    needs_grad = list(map(_is_floating, arrays))
    inputs, leaves = call.tensors(arrays, needs_grad)
    remaining = iter(leaves)
    return call.run(inputs), [next(remaining) if is_needed else None for is_needed in needs_grad]


def for_outputs(call: PureCall, substitutes: Any, outputs: Any, arrays: Any, context: Any) -> Any:
    """`outputs`, differentiable by the arguments. `context` is the random key's data and the lifted tracers."""
    return _with_tangents(outputs, lambda arrays: _run(call, arrays), arrays, context, substitutes)


def for_gradients(call: PureCall, substitutes: Any, grads: Any, arrays: Any, cotangents: Any, context: Any) -> Any:
    """`grads`, differentiable by the arguments and by the cotangents."""
    count, present = len(arrays), [number for number, grad in enumerate(grads) if grad is not None]

    def record(both: Any) -> tuple[list[Any], list[Any]]:
        outputs, leaves = _run(call, both[:count])
        cotangent_leaves = [
            wrap(cotangent, output.device).requires_grad_() if _is_floating(cotangent) else None
            for cotangent, output in zip(both[count:], outputs, strict=True)
        ]
        grad_outputs: list[Any] = [None if leaf is None else leaf.conj() for leaf in cotangent_leaves]
        results = tape_gradients(outputs, [leaves[n] for n in present], grad_outputs, create_graph=True)
        found = dict(zip(present, results, strict=True))
        gradients = [None if found.get(number) is None else found[number].conj() for number in range(count)]
        return gradients, leaves + cotangent_leaves

    return _with_tangents(grads, record, [*arrays, *cotangents], context, substitutes)
