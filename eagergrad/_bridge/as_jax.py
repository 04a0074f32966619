"""A function of tensors as a pure function of arrays, whose gradients are the tape's."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.custom_derivatives import SymbolicZero

from eagergrad._bridge import second_order
from eagergrad._bridge.pullback import Pullback, tape_gradients
from eagergrad._bridge.pure_call import PureCall, conjugated
from eagergrad._bridge.purity import PureScope, nan_if_failed
from eagergrad._core import host
from eagergrad._core.host import ValueNeededError

_Tracer = jax.core.Tracer
Arrays = list[jax.Array]


def as_jax(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Turn a function of tensors into a pure function of arrays, for `jax.jit`, `grad`, `vmap` and `scan`.

    Arrays in the arguments, which may be pytrees, reach `fn` as tensors, and the tensors that it returns leave as
    arrays. The gradients are the tape's, so they honour `detach`, `no_grad` and custom Functions.

    Args:
        fn: a function or a Module. It may write to its arguments, which are copies, but to no tensor from outside:
            those are constants. If it draws random numbers, give the new function a JAX key as `key=`.

    Example:
        >>> import jax
        >>> @torch.as_jax
        ... def loss(x):
        ...     return x.relu().square().sum()
        >>> jax.jit(jax.grad(loss))(jax.numpy.array([-1., 3.]))
        Array([0., 6.], dtype=float32)
    """
    if not callable(fn):
        raise TypeError(f"as_jax(): expected a function or a Module, but got {type(fn).__name__}")

    @functools.wraps(fn, updated=())
    def pure(*args: Any, **kwargs: Any) -> Any:
        key_data = _key_data(kwargs.pop("key")) if _is_key(kwargs.get("key")) else None
        call, arrays = PureCall.of(fn, args, kwargs)
        if not _any_tracer(arrays, key_data):
            outputs = call.values(arrays, key_data)
            if not _any_tracer(outputs):  # else the function has captured one
                return call.result(outputs)
        return call.result(_traced(call, arrays, key_data))

    del pure.__wrapped__  # or JAX would hold `key=` against the signature of `fn`
    return pure


def _is_key(value: Any) -> bool:
    if not isinstance(value, jax.Array | np.ndarray):
        return False
    return jnp.issubdtype(value.dtype, jax.dtypes.prng_key) or (value.dtype == np.uint32 and value.shape == (2,))


def _key_data(key: Any) -> jax.Array:
    data = jax.random.key_data(jnp.asarray(key))
    if data.ndim != 1:
        raise ValueError(f"as_jax: expected one key, but got an array of shape {key.shape}. Map over it with jax.vmap.")
    return data


def _any_tracer(*trees: Any) -> bool:
    return any(isinstance(leaf, _Tracer) for leaf in jax.tree.leaves(trees))


def _traced(call: PureCall, arrays: Arrays, key_data: Any) -> Arrays:
    """The call as a `custom_vjp`. Captured tracers are lifted, since JAX may run its rules after their trace."""
    try:
        closed = jax.make_jaxpr(lambda arrays, key_data: call.values(arrays, key_data))(arrays, key_data)
    except ValueNeededError:  # it can still run under `jax.grad` alone, whose tracers have values
        closed = None
    captured = [] if closed is None else [each for each in closed.consts if isinstance(each, _Tracer)]

    def substitutes(lifted: Arrays) -> dict[int, jax.Array]:
        return {id(old): new for old, new in zip(captured, lifted, strict=True)}

    @jax.custom_vjp
    def function(arrays: Arrays, key_data: Any, lifted: Arrays) -> Arrays:
        if closed is None:
            return call.values(arrays, key_data)
        consts = [substitutes(lifted).get(id(each), each) for each in closed.consts]
        with jax.enable_x64(True):
            return jax.core.eval_jaxpr(closed.jaxpr, consts, *jax.tree.leaves((arrays, key_data)))

    def forward(arrays: Any, key_data: Any, lifted: Any) -> tuple[Arrays, Any]:
        if any(each.perturbed for each in lifted):
            raise RuntimeError(
                "as_jax: the function has captured an array that JAX is differentiating. Pass it as an argument."
            )
        needs_grad = [each.perturbed and jnp.issubdtype(each.value.dtype, jnp.inexact) for each in arrays]
        values = jax.custom_derivatives.custom_vjp_primal_tree_values((arrays, key_data, lifted))
        return _forward(call, needs_grad, substitutes, *values)

    def backward(pull_back: Any, cotangents: Sequence[Any]) -> tuple[Any, ...]:
        grads = pull_back([None if isinstance(each, SymbolicZero) else each for each in cotangents])
        return grads, None, [None] * len(captured)

    function.defvjp(forward, backward, symbolic_zeros=True)
    return function(arrays, key_data, captured)


def _forward(
    call: PureCall, needs_grad: list[bool], substitutes: Any, arrays: Arrays, key_data: Any, lifted: Arrays
) -> tuple[Arrays, Any]:
    """The outputs, and a pytree of residuals that can be called with their cotangents.

    JAX never differentiates a kernel here, for it knows nothing of `detach` or of a custom backward.
    If it differentiates these rules in turn, `second_order` answers from the tape.
    """
    scope = PureScope(key_data, substitutes(second_order.refusing_derivatives(lifted)))
    with scope.running():
        inputs, leaves = call.tensors(jax.lax.stop_gradient(arrays), needs_grad)
        tensors = call.run(inputs)
        failed = scope.failed()
        outputs = [nan_if_failed(call.array(tensor), failed) for tensor in tensors]
        if _any_tracer(arrays, key_data, lifted):
            traced, residuals = Pullback.trace(tensors, leaves)
        else:  # this tape holds no tracer that could go stale, and its backward may need values
            traced, residuals = functools.partial(_on_tape, tensors, leaves, key_data), []  # type: ignore[assignment]
    dtypes = [tensor.dtype._numpy for tensor in tensors]

    def pull_back(residuals: Any, failed: Any, arrays: Any, key_data: Any, lifted: Any, cotangents: Any) -> Any:
        with jax.enable_x64(True):
            grad_outputs = conjugated(jax.lax.stop_gradient(cotangents))
            grad_outputs = [
                None if grad_output is None else grad_output.astype(dtype)
                for grad_output, dtype in zip(grad_outputs, dtypes, strict=True)
            ]
            remaining = iter(conjugated(traced(residuals, grad_outputs)))
            grads = [nan_if_failed(next(remaining), failed) if is_needed else None for is_needed in needs_grad]
        context = key_data, lifted
        return second_order.for_gradients(call, substitutes, grads, arrays, cotangents, context)

    outputs = second_order.for_outputs(call, substitutes, outputs, arrays, (key_data, lifted))
    return outputs, jax.tree_util.Partial(pull_back, residuals, failed, arrays, key_data, lifted)


def _on_tape(
    outputs: Sequence[Any], leaves: Sequence[Any], key_data: Any, residuals: Any, grad_outputs: Any
) -> list[Any]:
    with PureScope(key_data, {}).running():
        return [None if grad is None else host.export(grad) for grad in tape_gradients(outputs, leaves, grad_outputs)]
