"""Jacobians, Hessians and their products with vectors, as in `torch.autograd.functional`.

Each function takes a tensor or a tuple of them, and returns results nested in the same way. With
`create_graph` the results can be differentiated. With `strict`, a result that does not depend on an
input is an error, and not zeros.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eagergrad import _lazy
from eagergrad._autograd import primitives, tape_ops
from eagergrad._autograd.backward import grad
from eagergrad._autograd.modes import enable_grad, state
from eagergrad._core import host
from eagergrad._ops.shaping.functions import cat
from eagergrad._tensor import Tensor
from eagergrad.autograd import forward_ad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Function = Callable[..., Any]
_OUTPUT_IS_INDEPENDENT = "The output of the user-provided function is independent of input {}."
_JACOBIAN_IS_INDEPENDENT = "The jacobian of the user-provided function is independent of input {}."
_GRADIENT_IS_CONSTANT = (
    "The jacobian of the user-provided function with respect to input {} is independent of the input."
)
_HESSIAN_IS_INDEPENDENT = "The hessian of the user-provided function is independent of input {}."


@enable_grad()
def vjp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """`func(*inputs)`, and the product of `v` with its Jacobian."""
    call = _Call("vjp", create_graph, strict)
    xs = call.inputs(inputs)
    returned, ys = call.run(func, xs)
    vs = call.vector(v, ys, returned, "the user-provided function returns a single Tensor")
    products = call.pull_back(ys, xs, vs, _OUTPUT_IS_INDEPENDENT, _JACOBIAN_IS_INDEPENDENT)
    return call.result(ys, returned), call.result(products, inputs)


@enable_grad()
def jvp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """`func(*inputs)`, and the product of its Jacobian with `v`. It takes two backward passes."""
    call = _Call("jvp", create_graph, strict)
    xs = call.inputs(inputs)
    vs = call.vector(v, xs, inputs, "the input to the user-provided function is a single Tensor")
    returned, ys = call.run(func, xs)
    products = call.push_forward(ys, xs, vs, _OUTPUT_IS_INDEPENDENT, _JACOBIAN_IS_INDEPENDENT)
    return call.result(ys, returned), call.result(products, returned)


@enable_grad()
def vhp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The scalar `func(*inputs)`, and the product of `v` with its Hessian."""
    call = _Call("vhp", create_graph, strict)
    xs = call.inputs(inputs)
    vs = call.vector(v, xs, inputs, "the input to the user-provided function is a single Tensor")
    y, gradients = call.gradients(func, xs, _OUTPUT_IS_INDEPENDENT)
    products = call.pull_back(gradients, xs, vs, _JACOBIAN_IS_INDEPENDENT, _HESSIAN_IS_INDEPENDENT)
    return call.result([y], y), call.result(products, inputs)


@enable_grad()
def hvp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The scalar `func(*inputs)`, and the product of its Hessian with `v`. `vhp` is quicker."""
    call = _Call("hvp", create_graph, strict)
    xs = call.inputs(inputs)
    vs = call.vector(v, xs, inputs, "the input to the user-provided function is a single Tensor")
    y, gradients = call.gradients(func, xs, _OUTPUT_IS_INDEPENDENT)
    products = call.push_forward(gradients, xs, vs, _HESSIAN_IS_INDEPENDENT, _HESSIAN_IS_INDEPENDENT)
    return call.result([y], y), call.result(products, inputs)


def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The derivatives of every output by every input: `result[i][j]` has output i's dims, then input j's.

    "reverse-mode" takes one pass per output element, and "forward-mode" one per input element.
    `vectorize` loops all the same, but as in PyTorch it lets outputs be complex.
    """
    _check_strategy(strategy, create_graph, strict, vectorize)
    # Forward mode works on the inputs themselves, so its results keep whatever history those have.
    call = _Call("jacobian", create_graph or strategy == "forward-mode", strict)
    if strategy == "forward-mode":
        returned, blocks = _forward_blocks(call, func, _tensors(inputs, "inputs", "jacobian"))
    else:
        with enable_grad():
            xs = call.inputs(inputs)
            returned, ys = call.run(func, xs)
            for y in () if vectorize else ys:
                if y.is_complex() and y.requires_grad:
                    raise RuntimeError(f"grad can be implicitly created only for real scalar outputs but got {y.dtype}")
            blocks = [_reverse_blocks(call, number, y, xs) for number, y in enumerate(ys)]
    rows = tuple(call.result(row, inputs) for row in blocks)
    return rows if isinstance(returned, tuple) else rows[0]


def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a scalar function: `result[i][j]` has input i's dims, then input j's."""
    _tensors(inputs, "inputs", "hessian")
    inner = _Call("hessian", True, strict)

    @enable_grad()
    def gradient(*xs: Tensor) -> Any:
        xs = tuple(x.requires_grad_() for x in xs)  # forward mode passes dual tensors that do not require it yet
        _, gradients = inner.gradients(func, xs, _GRADIENT_IS_CONSTANT)
        return inner.result(gradients, inputs)

    return jacobian(gradient, inputs, create_graph, strict, vectorize, outer_jacobian_strategy)


@dataclasses.dataclass
class _Call:
    name: str
    create_graph: bool
    strict: bool

    def inputs(self, inputs: Any) -> list[Tensor]:
        """New tensors, so that one that is passed twice, or also captured, has a derivative in each place."""
        if state.transforms:  # detaching an input would cut it off from the transform
            raise RuntimeError(
                "You are attempting to use torch.autograd.functional.* APIs inside of a function being transformed. "
                "Use the transforms of torch.func, which nest."
            )
        return [
            (x.clone() if x.is_sparse else x.view_as(x))
            if self.create_graph and x.requires_grad
            else x.detach().requires_grad_()
            for x in _tensors(inputs, "inputs", self.name)
        ]

    def run(self, func: Function, xs: Sequence[Tensor]) -> tuple[Any, tuple[Tensor, ...]]:
        returned = func(*xs)
        ys = _tensors(returned, "outputs of the user-provided function", self.name)
        for number, y in enumerate(ys):
            self._require(y.requires_grad, f"Output {number} of the user-provided function does not require gradients.")
        return returned, ys

    def gradients(self, func: Function, xs: Sequence[Tensor], unused: str) -> tuple[Tensor, list[Tensor]]:
        """A scalar function's value, and its gradients with their graph."""
        returned, (y, *_) = self.run(func, xs)
        if isinstance(returned, tuple):
            raise RuntimeError(f"The function given to {self.name} should return a single Tensor")
        if y.numel() != 1:
            raise RuntimeError(
                f"The Tensor returned by the function given to {self.name} should contain a single element"
            )
        with_graph = dataclasses.replace(self, create_graph=True)
        return y, with_graph.pull_back([y], xs, [_filled(y, 1)], unused, _GRADIENT_IS_CONSTANT)

    def vector(self, v: Any, like: Sequence[Tensor], nest: Any, may_be_none: str) -> Sequence[Tensor]:
        if v is None:
            if len(like) != 1 or like[0].numel() != 1:
                raise RuntimeError(f"The vector v can only be None if {may_be_none} with a single element.")
            return [_filled(like[0], 1)]
        vs = _tensors(v, "v", self.name)
        if len(vs) != len(like) and isinstance(nest, tuple):
            raise RuntimeError(f"v is a tuple of invalid length: should be {len(like)} but got {len(vs)}.")
        if len(vs) != len(like):
            raise RuntimeError("The given v should contain a single Tensor.")
        for index, (each, model) in enumerate(zip(vs, like, strict=True)):
            if each.shape != model.shape:
                entry = f"Entry {index} in " if isinstance(nest, tuple) else ""
                raise RuntimeError(f"{entry}v has invalid size: should be {model.shape} but got {each.shape}.")
        return vs

    def pull_back(
        self, ys: Sequence[Tensor], xs: Sequence[Tensor], vs: Sequence[Tensor], unused: str, constant: str
    ) -> list[Tensor]:
        """`unused` and `constant` are strict mode's errors for an input with no gradient, and with a constant one."""
        live = [index for index, y in enumerate(ys) if y.requires_grad]
        grads: Sequence[Any] = [None] * len(xs)
        if live:
            roots, seeds = [ys[index] for index in live], [vs[index] for index in live]
            grads = grad(roots, xs, seeds, retain_graph=True, create_graph=self.create_graph, allow_unused=True)
        for index, each in enumerate(grads):
            self._require(each is not None, unused.format(index))
            self._require(not self.create_graph or (each is not None and each.requires_grad), constant.format(index))
        return [_filled(x, 0) if each is None else each for each, x in zip(grads, xs, strict=True)]

    def push_forward(
        self, ys: Sequence[Tensor], xs: Sequence[Tensor], vs: Sequence[Tensor], unused: str, constant: str
    ) -> list[Tensor]:
        """A pull-back is linear in its seeds, so pulling `vs` back through it, to the seeds, pushes them forward."""
        seeds = [_filled(y, 0).requires_grad_(y.dtype._differentiable) for y in ys]
        pulled = dataclasses.replace(self, create_graph=True).pull_back(ys, xs, seeds, unused, constant)
        live = [seed for seed in seeds if seed.requires_grad]
        independent = "Output {} of the user-provided function is independent of the inputs."
        pushed = iter(self.pull_back(pulled, live, vs, independent, constant))
        return [next(pushed) if seed.requires_grad else seed for seed in seeds]

    def result(self, values: Sequence[Tensor], nest: Any) -> Any:
        if not self.create_graph:
            values = [Tensor._make_subclass(Tensor, value) for value in values]
        return tuple(values) if isinstance(nest, tuple) else values[0]

    def _require(self, holds: bool, problem: str) -> None:
        if self.strict and not holds:
            raise RuntimeError(f"{problem} This is not allowed when strict=True.")


def _reverse_blocks(call: _Call, number: int, y: Tensor, xs: Sequence[Tensor]) -> list[Tensor]:
    unused = f"Output {number} of the user-provided function is independent of input {{}}."
    rows = [call.pull_back([y], xs, [_unit(y, at)], unused, _JACOBIAN_IS_INDEPENDENT) for at in range(y.numel())]
    return [_joined([row[j] for row in rows], 0, x, (*y.shape, *x.shape)) for j, x in enumerate(xs)]


def _forward_blocks(call: _Call, func: Function, xs: Sequence[Tensor]) -> tuple[Any, list[list[Tensor]]]:
    def tangents(varied: int, at: int) -> list[Tensor]:
        with forward_ad.dual_level():
            duals = [forward_ad.make_dual(x, _unit(x, at)) if j == varied else x[...] for j, x in enumerate(xs)]
            unpacked = map(forward_ad.unpack_dual, call.run(func, duals)[1])
            return [_filled(y, 0) if tangent is None else tangent for y, tangent in unpacked]

    returned, ys = call.run(func, [x[...] for x in xs])
    columns = [[tangents(j, at) for at in range(x.numel())] for j, x in enumerate(xs)]
    return returned, [
        [_joined([column[i] for column in columns[j]], -1, y, (*y.shape, *x.shape)) for j, x in enumerate(xs)]
        for i, y in enumerate(ys)
    ]


def _check_strategy(strategy: str, create_graph: bool, strict: bool, vectorize: bool) -> None:
    if strategy not in ("forward-mode", "reverse-mode"):
        raise AssertionError(f'Expected strategy to be either "forward-mode" or "reverse-mode", but got {strategy!r}.')
    if strategy == "forward-mode" and create_graph:
        raise NotImplementedError('`create_graph=True` and `strategy="forward-mode"` are not supported together.')
    if strict and (vectorize or strategy == "forward-mode"):
        other = "`vectorized=True`" if strategy == "reverse-mode" else '`strategy="forward-mode"`'
        raise RuntimeError(f"`strict=True` and {other} are not supported together.")


def _tensors(value: Any, what: str, caller: str) -> tuple[Tensor, ...]:
    values = value if isinstance(value, tuple) else (value,)
    for index, each in enumerate(values):
        if not isinstance(each, Tensor):
            culprit = f"value at index {index}" if isinstance(value, tuple) else f"given {what}"
            raise TypeError(
                f"The {what} given to {caller} must be either a Tensor or a tuple of Tensors but the {culprit} "
                f"has type {type(each)}."
            )
    return values


def _filled(like: Tensor, value: int) -> Tensor:
    return primitives.full(like._spec.type, value)


def _unit(like: Tensor, at: int) -> Tensor:
    values = np.zeros(like.shape, like.dtype._numpy)
    values.flat[at] = 1
    return host.upload(values, like.device)


def _joined(parts: Sequence[Tensor], dim: int, like: Tensor, shape: tuple[int, ...]) -> Tensor:
    if not parts:
        return like.new_zeros(shape)
    return primitives.STACK(*map(tape_ops.dense, parts), dim=dim).reshape(shape)


_lazy.attach(globals())
