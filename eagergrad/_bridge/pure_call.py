"""One call through `as_jax`: its arguments and results, between pytrees of arrays and lists of tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._autograd import leaves, primitives, tape_ops
from eagergrad._backend import devices, dtypes
from eagergrad._bridge.purity import PureScope, poisoned
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase, wrap

_NARROW = {dtypes.float64: dtypes.float32, dtypes.complex128: dtypes.complex64, dtypes.int64: dtypes.int32}
_NARROW[dtypes.uint64] = dtypes.uint32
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
        supply = iter(values)
        return jax.tree.unflatten(self._structure, [next(supply) if leaf is _HOLE else leaf for leaf in self._kept])

    @property
    def key(self) -> tuple[Any, ...]:
        """Equal for templates that no function can tell apart: 1, 1.0 and True differ, and so do the two zeros."""
        return self._structure, *((type(leaf), repr(leaf) if isinstance(leaf, float) else leaf) for leaf in self._kept)


class PureCall:
    """Where the caller has 64-bit types off, int32 is its usual integer and int64 is the function's."""

    def __init__(self, fn: Callable[..., Any], arguments: Template, places: Sequence[devices.device]) -> None:
        self._fn, self._arguments, self._places = fn, arguments, places
        self._is_narrow = jax.dtypes.canonicalize_dtype(np.float64) == np.float32

    @staticmethod
    def of(fn: Callable[..., Any], args: Any, kwargs: Any) -> tuple[PureCall, list[jax.Array]]:
        arguments, given = Template.split((args, kwargs), jax.Array | np.ndarray | np.generic)
        # A copy, because JAX may read NumPy's memory after the call has returned.
        arrays = [each if isinstance(each, jax.Array) else jnp.asarray(np.array(each)) for each in given]
        if any(jnp.issubdtype(array.dtype, jax.dtypes.prng_key) for array in arrays):
            raise TypeError("as_jax: a JAX key cannot become a tensor. Pass it by name, as `key=`.")
        return PureCall(fn, arguments, [devices.of_array(array) for array in arrays]), arrays

    def tensors(self, arrays: Sequence[jax.Array], wanted: Sequence[bool]) -> tuple[list[Any], list[Any]]:
        """The function's arguments, and a leaf behind each that is `wanted`."""
        inputs, roots = [], []
        for array, device, is_wanted in zip(arrays, self._places, wanted, strict=True):
            if not isinstance(array, jax.Array) or array.weak_type:  # JAX hands a rule Python's numbers as they came
                array = jnp.asarray(array, array.dtype)
            tensor = wrap(devices.from_users_mesh(array), device)
            if self._is_narrow and tensor.dtype is dtypes.int32:
                tensor = primitives.convert(tensor, dtypes.int64, device)
            if is_wanted:
                roots.append(tensor.requires_grad_())
                tensor = primitives.clone(tensor)  # a leaf could not be written to
                leaves.retain_grad(tensor)  # but it would get a `.grad` from a backward pass inside
            inputs.append(tensor)
        return inputs, roots

    def run(self, inputs: Sequence[Any]) -> list[Any]:
        args, kwargs = self._arguments.fill(inputs)
        returned = self._fn(*args, **kwargs)
        self._results, tensors = Template.split(returned, TensorBase)
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(returned)):
            raise TypeError("as_jax: the function must return tensors, but it returned a JAX array.")
        return [
            primitives.convert(tensor, _NARROW.get(tensor.dtype, tensor.dtype), tensor.device)
            if self._is_narrow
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
            return [poisoned(self.array(tensor), scope.failed()) for tensor in tensors]

    def result(self, arrays: Sequence[jax.Array]) -> Any:
        return self._results.fill(arrays)
