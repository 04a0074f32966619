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

# From arrays, to the tensors that stand for some values, and a leaf or None for each array.
_Recording = Callable[[Any], tuple[list[Any], list[Any]]]


@jax.custom_jvp
def _undifferentiable(array: jax.Array) -> jax.Array:
    return array


@_undifferentiable.defjvp
def _refuse(primals: Any, tangents: Any) -> Any:
    raise NotImplementedError(
        "as_jax gives JAX two orders of derivatives, of the function's arguments. "
        "Take further ones inside the function, with autograd.grad(create_graph=True)."
    )


def _shielded(function: Any) -> Any:
    """`scan` silently drops custom rules when it hoists constants out of a loop, but leaves a checkpoint whole."""
    return jax.checkpoint(function, prevent_cse=False)


def refusing_derivatives(tree: Any) -> Any:
    return jax.tree.map(lambda array: _shielded(_undifferentiable)(array) if _is_floating(array) else array, tree)


def _is_floating(array: Any) -> bool:
    return array is not None and jnp.issubdtype(array.dtype, jnp.inexact)


def _with_tangents(values: Sequence[Any], record: _Recording, arrays: Any, context: Any, substitutes: Any) -> Any:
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

            def pull_back(seeds: Any) -> Any:
                grads = tape_gradients([tensors[n] for n in live], [leaves[n] for n in varied], conjugated(seeds))
                pairs = zip(grads, varied, strict=True)
                return conjugated([jnp.zeros_like(arrays[n]) if g is None else host.export(g) for g, n in pairs])

            # The pullback is linear, so its own is the tangent map, and JAX can transpose that again.
            transposed = jax.vjp(pull_back, [jnp.ones_like(values[number]) for number in live])[1]
            found = dict(zip(live, transposed([tangents[1][number] for number in varied])[0], strict=True))
        return values, [found[number] if number in found else _zero(value) for number, value in enumerate(values)]

    return _shielded(known)(list(values), list(arrays), context)


def _zero(value: Any) -> Any:
    if value is None:
        return None
    return jnp.zeros_like(value) if _is_floating(value) else np.zeros(value.shape, jax.dtypes.float0)


def _run(call: PureCall, arrays: Sequence[jax.Array]) -> tuple[list[Any], list[Any]]:
    wanted = list(map(_is_floating, arrays))
    inputs, leaves = call.tensors(arrays, wanted)
    supply = iter(leaves)
    return call.run(inputs), [next(supply) if is_wanted else None for is_wanted in wanted]


def for_outputs(call: PureCall, substitutes: Any, outputs: Any, arrays: Any, context: Any) -> Any:
    return _with_tangents(outputs, lambda arrays: _run(call, arrays), arrays, context, substitutes)


def for_gradients(call: PureCall, substitutes: Any, grads: Any, arrays: Any, cotangents: Any, context: Any) -> Any:
    count, wanted = len(arrays), [number for number, grad in enumerate(grads) if grad is not None]

    def record(both: Any) -> tuple[list[Any], list[Any]]:
        outputs, leaves = _run(call, both[:count])
        seeds = [
            wrap(cotangent, output.device).requires_grad_() if _is_floating(cotangent) else None
            for cotangent, output in zip(both[count:], outputs, strict=True)
        ]
        ours: list[Any] = [None if seed is None else seed.conj() for seed in seeds]
        found = dict(
            zip(wanted, tape_gradients(outputs, [leaves[n] for n in wanted], ours, create_graph=True), strict=True)
        )
        return [None if found.get(number) is None else found[number].conj() for number in range(count)], leaves + seeds

    return _with_tangents(grads, record, [*arrays, *cotangents], context, substitutes)
