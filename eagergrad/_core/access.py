"""Read and write a window of a stored array, inside the kernel that needs it."""

from __future__ import annotations

import math
from typing import Any

import jax
import numpy as np

from eagergrad._backend.arrays import widened
from eagergrad._backend.dtypes import bool_, dtype, from_numpy, uint8
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core import geometry
from eagergrad._core.boxes import Box, moving_dims
from eagergrad._core.spec import Spec, shape_in_units, tensor_type

# A write through a box rewrites the gaps between its steps too. Past this ratio a scatter is cheaper.
_MAX_BOX_SPARSITY = 16

Offset = int | np.integer | jax.Array  # in a kernel it is a run-time argument


def read(stored: jax.Array, spec: Spec, offset: Offset) -> jax.Array:
    """The tensor's values, in its own shape."""
    if spec.plain and stored.shape == spec.shape:
        return stored
    if spec.numel == 0:
        return jnp.zeros(spec.shape, spec.dtype._numpy)
    box, dims = _box(stored, spec), moving_dims(spec.shape, spec.strides)
    source = _reinterpret(stored, spec.dtype)
    if box is None:
        values = source.reshape(-1).at[_positions(spec, offset)].get(mode="promise_in_bounds")
    else:
        values = _slice(source.reshape(box.frame), box, offset)
        if max(box.steps, default=1) > 1:
            values = lax.slice(values, (0,) * values.ndim, values.shape, box.steps)
    values = values.reshape([spec.shape[dim] for dim in dims]).transpose([dims.index(dim) for dim in sorted(dims)])
    return _apply_bits(lax.broadcast_in_dim(values, tuple(spec.shape), sorted(dims)), spec)


def write(stored: jax.Array, spec: Spec, offset: Offset, values: jax.Array, *, add: bool = False) -> jax.Array:
    """The stored array with `values` in the window. With `add`, it must be zeros, and overlaps are summed."""
    if spec.plain and stored.shape == spec.shape:
        return values
    if spec.numel == 0:
        return stored
    box, dims = _box(stored, spec), moving_dims(spec.shape, spec.strides)
    values = _apply_bits(values, spec)
    if add:
        values = widened(values).sum([dim for dim in range(spec.ndim) if dim not in dims])
    else:
        values = values[tuple(slice(None) if dim in dims else -1 for dim in range(spec.ndim))]
    values = values.transpose([sorted(dims).index(dim) for dim in dims])
    # Passing through bool would turn the bytes outside the window into zeros and ones.
    unit = uint8 if spec.dtype is bool_ and spec.stored.dtype is not bool_ else spec.dtype
    target = _reinterpret(stored, unit)
    if box is not None and math.prod(box.extents) <= _MAX_BOX_SPARSITY * values.size:
        updated = _update(target.reshape(box.frame), box, offset, values.astype(target.dtype).reshape(box.counts))
    else:
        flat = (widened(target) if add else target).reshape(-1)
        places = flat.at[_positions(spec, offset)]
        updated = (places.add if add else places.set)(values.astype(flat.dtype), mode="promise_in_bounds")
    return _restore(updated.astype(target.dtype).reshape(target.shape), stored)


def arrange(values: jax.Array, spec: Spec) -> jax.Array:
    """The array to store for a fresh tensor."""
    if spec.contiguous:
        return values
    return values.transpose(geometry.memory_order(spec.strides))


def _box(stored: jax.Array, spec: Spec) -> Box | None:
    # The storage may have been resized since this spec was made.
    if stored.size < spec.stored.shape.numel():
        raise RuntimeError(
            "This tensor's storage has been shrunk by resize_(). Resize it back before using the tensor."
        )
    return spec.box if stored.shape == spec.stored.shape else None


def _apply_bits(values: jax.Array, spec: Spec) -> jax.Array:
    values = jnp.conj(values) if spec.conj else values
    return -values if spec.neg else values


def _index_dtype(size: int) -> Any:
    return np.int32 if size < 2**31 else np.int64


def _positions(spec: Spec, offset: Offset) -> jax.Array:
    index = _index_dtype(spec.stored.shape.numel() * spec.stored.dtype.itemsize)
    positions = jnp.asarray(offset).astype(index)
    for dim in moving_dims(spec.shape, spec.strides):
        positions = positions[..., None] + jnp.arange(spec.shape[dim], dtype=index) * spec.strides[dim]
    return positions


def _starts(box: Box, offset: Offset) -> list[jax.Array]:
    index = _index_dtype(math.prod(box.frame))
    offset, zero = jnp.asarray(offset).astype(index), jnp.zeros((), index)
    starts, units = [], geometry.contiguous_strides(box.frame)
    for axis, (size, used, unit) in enumerate(zip(box.frame, box.extents, units, strict=True)):
        start = zero if size == used else offset if unit == 1 else lax.div(offset, index(unit))
        starts.append(lax.rem(start, index(size)) if axis and size != used else start)
    return starts


def _slice(framed: jax.Array, box: Box, offset: Offset) -> jax.Array:
    if box.extents == box.frame:
        return framed
    return lax.dynamic_slice(framed, _starts(box, offset), box.extents, allow_negative_indices=False)


def _update(framed: jax.Array, box: Box, offset: Offset, values: jax.Array) -> jax.Array:
    if box.counts != box.extents:
        gaps = [(0, 0, step - 1) for step in box.steps]
        taken = lax.pad(jnp.ones(values.shape, bool), False, gaps)
        values = lax.select(taken, lax.pad(values, jnp.zeros((), values.dtype), gaps), _slice(framed, box, offset))
    if box.extents == box.frame:
        return values
    return lax.dynamic_update_slice(framed, values, _starts(box, offset), allow_negative_indices=False)


def _reinterpret(array: jax.Array, unit: dtype) -> jax.Array:
    """The same bytes as another dtype. Bytes left over at the end are dropped."""
    source = from_numpy(array.dtype)
    if source is unit:
        return array
    shape = shape_in_units(tensor_type(array.shape, source, None), unit)  # type: ignore[arg-type]
    flat = array.reshape(-1)[: math.prod(shape) * unit.itemsize // source.itemsize]
    if source.is_complex:
        flat = jnp.stack([flat.real, flat.imag], -1).reshape(-1)
    if source.to_real() is not unit.to_real():
        flat = flat.view(unit.to_real()._numpy)
    if unit.is_complex:
        pairs = flat.reshape(-1, 2)
        flat = lax.complex(pairs[:, 0], pairs[:, 1])
    return flat.reshape(shape)


def _restore(updated: jax.Array, stored: jax.Array) -> jax.Array:
    restored = _reinterpret(updated, from_numpy(stored.dtype))
    if restored.size < stored.size:
        restored = jnp.concatenate([restored.reshape(-1), stored.reshape(-1)[restored.size :]])
    return restored.reshape(stored.shape)
