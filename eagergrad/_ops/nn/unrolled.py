"""Convolutions unrolled over the filter's taps, where that beats XLA's own on a CPU.

XLA's convolution transposes the weights, which in deep layers are larger than the images, and runs groups one by
one. Unrolled, a depthwise convolution is a sum of shifted products, and any other is a matrix product with a column
for each window. Neither moves the weights. `wide` is a padded input (N, C, ...), and `narrow` an output (N, O, ...).
"""

from __future__ import annotations

import math
from typing import NamedTuple

import jax

from eagergrad._backend.arrays import cast, widened
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.geometry import Shape
from eagergrad._ops.nn.arguments import along
from eagergrad._ops.nn.windows import Windows

# Measured on the layers of ResNet-18, ResNet-50 and MobileNetV2. Unrolling makes a depthwise layer 20 times faster, and
# a deep one twice.
_MOST_TAPS = 49  # each is a few more primitives to compile
_MOST_COLUMN_ELEMENTS = 2**21  # past this they leave the cache, and XLA's convolution is up to 1.6 times faster
_MOST_GROUPED_COLUMN_ELEMENTS = 2**25  # with groups it never is, so this only bounds the memory
_SMALL_PATCH = 32  # with so few inputs to an output, as in a first layer, XLA's convolution is four times slower


class Unrolled(NamedTuple):
    """One convolution's sizes, and its three products."""

    windows: Windows
    groups: int
    wide: Shape
    weight: Shape

    @property
    def _counts(self) -> Shape:
        return self.windows.counts(self.wide)

    @property
    def _taps(self) -> int:
        return math.prod(self.weight[2:])

    @property
    def _column_count(self) -> int:
        return self.wide[0] * math.prod(self._counts)

    @property
    def _is_depthwise(self) -> bool:
        return self.weight[1] == 1 and self.weight[0] == self.groups

    @property
    def pays(self) -> bool:
        if max(self._taps, math.prod(self.windows.stride)) > _MOST_TAPS or not math.prod(self.weight):
            return False
        most = _MOST_COLUMN_ELEMENTS if self.groups == 1 else _MOST_GROUPED_COLUMN_ELEMENTS
        elements = self.wide[1] * self._taps * self._column_count
        is_first_layer = self.wide[1] * self._taps <= _SMALL_PATCH
        return self._is_depthwise or is_first_layer or elements <= max(most, math.prod(self.wide))

    def output(self, wide: jax.Array, weight: jax.Array) -> jax.Array:
        if self._is_depthwise:
            pairs = zip(self.windows.taps(widened(wide), 0), self._by_tap(weight), strict=True)
            first, *others = (tap * factor for tap, factor in pairs)
            return cast(sum(others, first), wide.dtype)
        product = self._product(self._matrix(weight), 1, self._columns(wide), 0)
        return product.reshape(len(weight), len(wide), *self._counts).swapaxes(0, 1)

    def input_grad(self, narrow: jax.Array, weight: jax.Array) -> jax.Array:
        if self._is_depthwise:
            taps = [widened(narrow) * factor for factor in self._by_tap(weight)]
            return cast(self.windows.add_taps(taps, self.wide), narrow.dtype)
        matrix, rows = widened(self._matrix(weight)), widened(self._by_channel(narrow))
        outputs, patch = matrix.shape[-2:]
        # XLA transposes a left operand that is summed over its rows, so the smaller one goes there.
        if 2 * outputs * patch > self._column_count * (outputs + patch):
            columns = lax.optimization_barrier(self._product(rows, 0, matrix, 0))
            columns = lax.optimization_barrier(columns.swapaxes(-1, -2))
        else:
            columns = self._product(matrix, 0, rows, 0)
        batch, channels, *sizes = self.wide
        columns = columns.reshape(channels, self._taps, batch, *self._counts)
        taps = [columns[:, place] for place in range(self._taps)]
        return cast(self.windows.add_taps(taps, (channels, batch, *sizes)).swapaxes(0, 1), narrow.dtype)

    def weight_grad(self, wide: jax.Array, narrow: jax.Array) -> jax.Array:
        if self._is_depthwise:
            axes = (0, *range(2, wide.ndim))
            sums = [(tap * widened(narrow)).sum(axes) for tap in self.windows.taps(widened(wide), 0)]
            return cast(jnp.stack(sums, 1), wide.dtype).reshape(self.weight)
        return self._product(self._by_channel(narrow), 1, self._columns(wide), 1).reshape(self.weight)

    def _by_tap(self, weight: jax.Array) -> list[jax.Array]:
        flat = widened(weight).reshape(len(weight), -1)
        return [along(flat[:, place], 1, weight.ndim) for place in range(self._taps)]

    def _grouped(self, array: jax.Array, width: int) -> jax.Array:
        """As a matrix, or with several groups as a batch of them."""
        return array.reshape(-1, width) if self.groups == 1 else array.reshape(self.groups, -1, width)

    def _matrix(self, weight: jax.Array) -> jax.Array:
        return self._grouped(weight, math.prod(weight.shape[1:]))

    def _by_channel(self, narrow: jax.Array) -> jax.Array:
        return self._grouped(narrow.swapaxes(0, 1), self._column_count)

    def _columns(self, wide: jax.Array) -> jax.Array:
        """One wide product beats one for each image, even with the transposes."""
        taps = self.windows.taps(wide.swapaxes(0, 1), 0)
        return self._grouped(jnp.stack(taps, 1) if len(taps) > 1 else taps[0], self._column_count)

    def _product(self, a: jax.Array, a_axis: int, b: jax.Array, b_axis: int) -> jax.Array:
        batch = (0,) * (self.groups > 1)
        return lax.dot_general(a, b, (((a_axis + len(batch),), (b_axis + len(batch),)), (batch, batch)))
