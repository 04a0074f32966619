"""The deprecated parts of `gradcheck`. A Jacobian here has a row for each input element."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from eagergrad._autograd.meta import requires_grad
from eagergrad._core import host
from eagergrad.autograd._jacobians import Array, Subject, as_tuple, units_of


def _check(name: str, grad_out: float, output: Any) -> None:
    message = f"`{name}` was part of PyTorch's private API and not meant to be exposed. It is deprecated."
    warnings.warn(message, FutureWarning, stacklevel=3)
    if grad_out != 1.0:
        raise ValueError(f"Expected grad_out to be 1.0. {name} supports no other value.")
    if output.is_complex():
        raise ValueError(f"Expected output to be non-complex. {name} supports only real outputs.")


def _like(x: Any, block: Array) -> Any:
    return host.upload(np.ascontiguousarray(block, x.dtype._numpy), x.device)


def get_numerical_jacobian(
    fn: Callable[[Any], Any], inputs: Any, target: Any = None, eps: float = 1e-3, grad_out: float = 1.0
) -> tuple[Any, ...]:
    """By finite differences of `fn(inputs)`, for each tensor in `target` (by default `inputs`) that requires grad."""
    varied = list(filter(requires_grad, as_tuple(inputs if target is None else target)))
    subject = Subject(lambda *moved: fn(as_tuple(inputs)), varied, eps, fast=False)
    _check("get_numerical_jacobian", grad_out, subject.outputs[0])
    slopes = ([unit * subject.numerical(i, 0, unit) for unit in units_of(x)] for i, x in enumerate(varied))
    return tuple(_like(x, np.sum(parts, axis=0)) for x, parts in zip(varied, slopes, strict=True))


def get_analytical_jacobian(
    inputs: Any, output: Any, nondet_tol: float = 0.0, grad_out: float = 1.0
) -> tuple[tuple[Any, ...], bool, bool, bool]:
    """By backward passes; then whether a second pass agreed, and that sizes and dtypes fit, as the engine ensures."""
    _check("get_analytical_jacobian", grad_out, output)
    subject = Subject(lambda *inputs: output, as_tuple(inputs), 0, fast=False)
    blocks, again = subject.backward(0, 1), subject.backward(0, 1)
    is_reentrant = not any(np.any(np.abs(a - b) > nondet_tol) for a, b in zip(blocks, again, strict=True))
    return tuple(map(_like, subject.varied, blocks)), is_reentrant, True, True
