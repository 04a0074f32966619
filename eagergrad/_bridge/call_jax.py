"""Any JAX function as one op."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import eagergrad
from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.scopes import x64
from eagergrad._bridge.pure_call import Template
from eagergrad._core.tensor import TensorBase

_ARRAYS = TensorBase | jax.Array | np.ndarray | np.generic
_DOUBLES = (eagergrad.float64, eagergrad.complex128)
_SINGLE = {np.dtype(np.float64): np.float32, np.dtype(np.complex128): np.complex64}


def call_jax(fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    """Call a JAX function on tensors. It is jitted, and recorded as one node that JAX differentiates to any order.

    Args:
        fn: a pure function of arrays. It is compiled for each set of shapes, so define it once: a new lambda
            compiles again.
        *args, **kwargs: its arguments, which may be pytrees. Tensors reach `fn` as arrays, and the arrays that it
            returns come back as tensors. Python numbers and other such values are compiled in.

    Example:
        >>> import jax
        >>> x = torch.zeros(2, requires_grad=True)
        >>> torch.call_jax(jax.nn.logsumexp, x, axis=0).backward()
        >>> x.grad
        tensor([0.5000, 0.5000])
    """
    if not callable(fn):
        raise TypeError(f"call_jax(): expected a function, but got {type(fn).__name__}")
    arguments, given = Template.split((args, kwargs), _ARRAYS)
    device = next((each.device for each in given if isinstance(each, TensorBase) and each.ndim), None)
    uses_x64 = jax.dtypes.canonicalize_dtype(np.float64) == np.float64
    tensors = [_as_tensor(each, device) for each in given]
    key_types = tuple(map(_key_type, given))
    jax_op = _op_for(_FunctionKey(fn, arguments), key_types, tuple(each._spec.type for each in tensors), uses_x64)
    returned = jax_op.op(*tensors)
    return jax_op.result(returned if isinstance(returned, tuple) else (returned,))


def _key_type(value: Any) -> Any:
    """A JAX key travels as its raw data."""
    is_key = isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key)
    return jax.random.key_impl(value) if is_key else None


def _as_tensor(value: Any, device: Any) -> Any:
    if isinstance(value, TensorBase):
        return value
    if isinstance(value, jax.Array):
        return eagergrad.from_jax(value if _key_type(value) is None else jax.random.key_data(value)).to(device)
    return eagergrad.tensor(np.asarray(value, jax.dtypes.canonicalize_dtype(value.dtype)), device=device)


class _FunctionKey:
    """A function and its constant arguments, as a cache key. If one cannot be hashed, nothing is shared."""

    def __init__(self, fn: Callable[..., Any], arguments: Template) -> None:
        self.fn, self.arguments = fn, arguments
        self._key: Any = fn, arguments.key
        try:
            hash(self._key)
        except TypeError:
            self._key = object()

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _FunctionKey) and self._key == other._key


class _JaxOp:
    """A function, traced for one set of argument types, as an op."""

    def __init__(self, function: _FunctionKey, key_types: Sequence[Any], types: Sequence[Any], uses_x64: bool) -> None:
        self._function, self._key_types = function, key_types
        # The function sees its author's 32-bit defaults, unless they would truncate an argument.
        self._keeps_doubles = uses_x64 or any(type.dtype in _DOUBLES for type in types)
        self._uses_x64 = self._keeps_doubles or any(
            type.dtype.itemsize == 8 and not type.dtype.is_complex for type in types
        )
        # Traced once, so that the backward pass differentiates the very program that ran forward.
        with x64(self._uses_x64):
            closed = jax.make_jaxpr(self._flat)(*(t.abstract() for t in types))

        def forward(*values: jax.Array) -> list[jax.Array]:
            with x64(self._uses_x64):
                return jax.core.eval_jaxpr(closed.jaxpr, closed.consts, *values)

        self.op = Op("call_jax", forward, grads={"values": rules.derived}, node="CallJaxBackward")

    def _flat(self, *values: jax.Array) -> list[jax.Array]:
        pairs = zip(values, self._key_types, strict=True)
        arrays = [value if impl is None else jax.random.wrap_key_data(value, impl=impl) for value, impl in pairs]
        args, kwargs = self._function.arguments.fill(arrays)
        self._results, outputs = Template.split(self._function.fn(*args, **kwargs), _ARRAYS)
        if any(isinstance(each, TensorBase) for each in outputs):
            raise TypeError("call_jax(): the function must return JAX arrays, but it returned a tensor")
        self._output_keys = list(map(_key_type, outputs))
        return [self._result_array(output) for output in outputs]

    def _result_array(self, output: Any) -> jax.Array:
        array = jnp.asarray(output) if _key_type(output) is None else jax.random.key_data(output)
        return array.astype(array.dtype if self._keeps_doubles else _SINGLE.get(array.dtype, array.dtype))

    def result(self, tensors: Sequence[Any]) -> Any:
        pairs = zip(tensors, self._output_keys, strict=True)
        return self._results.fill(
            [t if impl is None else jax.random.wrap_key_data(t.jax(), impl=impl) for t, impl in pairs]
        )


_op_for = functools.lru_cache(maxsize=256)(_JaxOp)
