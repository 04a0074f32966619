"""A function's Jacobian three ways: by finite differences, by backward passes and by forward mode.

Each is seen through probes: real arrays shaped like an input or an output, stacked in a matrix. With unit
arrays that gives the whole Jacobian, and with one random array a single number that stands for it.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eagergrad._autograd import tape_ops
from eagergrad._autograd.backward import grad
from eagergrad._autograd.meta import requires_grad
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase

Array = np.ndarray[Any, Any]


def as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, tuple | list) else (value,)


def flat_values(tensor: Any) -> Array:
    wide = np.complex128 if tensor.dtype.is_complex else np.float64
    return host.download(tape_ops.dense(tensor)).astype(wide).reshape(-1)


def tensor_like(like: Any, values: Array) -> Any:
    return host.upload(values.reshape(like.shape).astype(like.dtype._numpy), like.device)


def units_of(tensor: Any) -> tuple[complex, ...]:
    """The directions in which one element can move."""
    return (1, 1j) if tensor.dtype.is_complex else (1,)


class Subject:
    """A function, the point at which it is checked, and the probes."""

    def __init__(self, func: Callable[..., Any], inputs: Sequence[Any], eps: float, fast: bool) -> None:
        self.func, self.inputs, self.eps, self.fast = func, inputs, eps, fast
        self.varied = [x for x in inputs if requires_grad(x)]
        self.outputs = self.call(inputs)
        self._slopes: dict[tuple[int, complex], list[Array]] = {}

    def call(self, inputs: Sequence[Any]) -> list[Any]:
        outputs = as_tuple(self.func(*inputs))
        for y in outputs:
            if not isinstance(y, TensorBase):  # the tensors in a container would pass unchecked
                raise TypeError(f"gradcheck expects `func` to return a tensor or a tuple of them, but got {type(y)}")
        if any(y.is_sparse for y in outputs):
            raise ValueError("Sparse output is not supported at gradcheck yet. Call to_dense() on the output.")
        return [y for y in outputs if y.dtype._differentiable]

    def probes(self, tensor: Any, *, is_input: bool) -> Array:
        size = tensor.numel()
        if not self.fast or not size:
            return np.eye(size)
        probe = np.random.default_rng([size, is_input]).uniform(0.1, 1, (1, size))
        return probe / np.linalg.norm(probe)

    def numerical(self, i: int, o: int, unit: complex) -> Array:
        """How output `o` moves when input `i` moves along `unit`: one row per input probe."""
        if (i, unit) not in self._slopes:
            rows = [
                self._difference(self.varied[i], unit * probe) for probe in self.probes(self.varied[i], is_input=True)
            ]
            self._slopes[i, unit] = self._by_output(rows)
        return self._slopes[i, unit][o]

    def forward(self, i: int, unit: complex) -> list[Array]:
        """What `numerical` gives for each output, by forward mode."""
        probes = self.probes(self.varied[i], is_input=True)
        return self._by_output([self.tangents(i, unit * probe, others_zero=True) for probe in probes])

    def backward(self, o: int, unit: complex) -> list[Array]:
        """For each input, the gradients of the real (1) or imaginary (1j) part of output `o`: one column per probe."""
        y = self.outputs[o]
        columns = [
            grad(y, self.varied, tensor_like(y, unit * probe), retain_graph=True, allow_unused=True)
            for probe in self.probes(y, is_input=False)
        ]
        blocks = []
        for i, x in enumerate(self.varied):
            values = [np.zeros(x.numel()) if column[i] is None else flat_values(column[i]) for column in columns]
            blocks.append(self._project(values, x, is_input=True).T)
        return blocks

    def tangents(self, i: int, direction: Array, *, others_zero: bool) -> list[Array]:
        """The outputs' tangents when input `i` has this one, and the other inputs have zeros or none."""
        from eagergrad.autograd import forward_ad  # which `import eagergrad` need not load

        def dual(x: Any) -> Any:
            if x is self.varied[i]:
                return forward_ad.make_dual(x.detach(), tensor_like(x, direction))
            return forward_ad.make_dual(x.detach(), tensor_like(x, np.zeros(x.numel()))) if others_zero else x.detach()

        with forward_ad.dual_level():
            outputs = self.call([dual(x) if requires_grad(x) else x for x in self.inputs])
            pairs = map(forward_ad.unpack_dual, outputs)
            return [np.zeros(y.numel()) if tangent is None else flat_values(tangent) for y, tangent in pairs]

    def _difference(self, x: Any, direction: Array) -> list[Array]:
        # The input itself is moved, so that a function which captures it, as a module does its weights, sees that.
        origin = flat_values(x)
        sides = []
        try:
            for step in (self.eps, -self.eps):
                x.data.copy_(tensor_like(x, origin + step * direction))
                sides.append([(y.shape, y.dtype, flat_values(y)) for y in self.call(self.inputs)])
        finally:
            x.data.copy_(tensor_like(x, origin))
        for position, name in enumerate(("shape", "dtype")):
            first, second = ([output[position] for output in side] for side in sides)
            if first != second:
                raise AssertionError(
                    f"Expected `func` to return outputs with the same {name} when inputs are perturbed by {self.eps}, "
                    f"but got: {name}s {first} and {second}."
                )
        with np.errstate(invalid="ignore"):
            return [(ahead[2] - behind[2]) / (2 * self.eps) for ahead, behind in zip(*sides, strict=True)]

    def _by_output(self, rows: list[list[Array]]) -> list[Array]:
        return [self._project([row[o] for row in rows], y, is_input=False) for o, y in enumerate(self.outputs)]

    def _project(self, rows: list[Array], tensor: Any, *, is_input: bool) -> Array:
        matrix = np.reshape(rows, (len(rows), tensor.numel()))
        return matrix @ self.probes(tensor, is_input=is_input).T if self.fast else matrix
