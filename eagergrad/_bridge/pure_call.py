"""One call through `as_jax`: its arguments and results, between pytrees of arrays and lists of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._autograd import leaves, primitives, tape_ops
from eagergrad._backend import devices, dtypes
from eagergrad._bridge.purity import PureScope, nan_if_failed
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase, wrap

_TO_32_BITS = {dtypes.float64: dtypes.float32, dtypes.complex128: dtypes.complex64, dtypes.int64: dtypes.int32}
_TO_32_BITS[dtypes.uint64] = dtypes.uint32
_HOLE = object()


def conjugated(tree: Any) -> Any:
    """Between JAX's convention for complex gradients and PyTorch's."""
    return jax.tree.map(lambda array: jnp.conj(array) if jnp.iscomplexobj(array) else array, tree)


class Template:
    """A pytree with the leaves of one kind taken out."""

    def __init__(self, tree: Any, kind: Any) -> None:
        flat, self._structure = jax.tree.flatten(tree)
        self._kept = tuple(_HOLE if isinstance(leaf, kind) else leaf for leaf in flat)

    @staticmethod
    def split(tree: Any, kind: Any) -> tuple[Template, list[Any]]:
        return Template(tree, kind), [leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, kind)]

    def fill(self, values: Sequence[Any]) -> Any:
        remaining = iter(values)
        return jax.tree.unflatten(self._structure, [next(remaining) if leaf is _HOLE else leaf for leaf in self._kept])

    @property
    def key(self) -> tuple[Any, ...]:
        """Equal for templates that no function can tell apart: 1, 1.0 and True differ, and so do the two zeros."""
        return self._structure, *((type(leaf), repr(leaf) if isinstance(leaf, float) else leaf) for leaf in self._kept)


class PureCall:
    """A function and its arguments, less their arrays.

    If the caller has 64-bit types off, int32 arguments are widened to int64, and 64-bit results are narrowed.
    """

    def __init__(self, fn: Callable[..., Any], arguments: Template, array_devices: Sequence[devices.device]) -> None:
        self._fn, self._arguments, self._array_devices = fn, arguments, array_devices
        self._x64_is_off = jax.dtypes.canonicalize_dtype(np.float64) == np.float32

    @staticmethod
    def of(fn: Callable[..., Any], args: Any, kwargs: Any) -> tuple[PureCall, list[jax.Array]]:
        arguments, given = Template.split((args, kwargs), jax.Array | np.ndarray | np.generic)
        # A copy, because JAX may read NumPy's memory after the call has returned.
        arrays = [each if isinstance(each, jax.Array) else jnp.asarray(np.array(each)) for each in given]
        if any(jnp.issubdtype(array.dtype, jax.dtypes.prng_key) for array in arrays):
            raise TypeError("as_jax: a JAX key cannot become a tensor. Pass it by name, as `key=`.")
        return PureCall(fn, arguments, [devices.of_array(array) for array in arrays]), arrays

    def tensors(self, arrays: Sequence[jax.Array], needs_grad: Sequence[bool]) -> tuple[list[Any], list[Any]]:
        """The function's arguments, and for each that needs a gradient, the leaf that it is a copy of."""
        inputs, roots = [], []
        for array, device, is_needed in zip(arrays, self._array_devices, needs_grad, strict=True):
            if not isinstance(array, jax.Array) or array.weak_type:  # JAX hands a rule Python's numbers as they came
                array = jnp.asarray(array, array.dtype)
            tensor = wrap(devices.from_users_mesh(array), device)
            if self._x64_is_off and tensor.dtype is dtypes.int32:
                tensor = primitives.convert(tensor, dtypes.int64, device)
            if is_needed:
                roots.append(tensor.requires_grad_())
                tensor = primitives.clone(tensor)  # the function may write to it, which a leaf forbids
                leaves.retain_grad(tensor)  # a backward pass inside still fills its `.grad`, as for a leaf
            inputs.append(tensor)
        return inputs, roots

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        args, kwargs = self._arguments.fill(inputs)
        returned = self._fn(*args, **kwargs)
        self._results, tensors = Template.split(returned, TensorBase)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(returned)):
            raise TypeError("as_jax: the function must return tensors, but it returned a JAX array.")
        return [
            primitives.convert(tensor, _TO_32_BITS.get(tensor.dtype, tensor.dtype), tensor.device)
            if self._x64_is_off
            else tensor
            for tensor in map(tape_ops.dense, tensors)
        ]

    @staticmethod
    def array(tensor: Any) -> jax.Array:
        return devices.to_users_mesh(host.lend(tensor))

    def values(self, arrays: Sequence[jax.Array], key_data: Any) -> list[jax.Array]:
        scope = PureScope(key_data, {})
        with scope.running():
            tensors = self.run(self.tensors(arrays, [False] * len(arrays))[0])
            return [nan_if_failed(self.array(tensor), scope.failed()) for tensor in tensors]

    def result(self, arrays: Sequence[jax.Array]) -> Any:
        return self._results.fill(arrays)
