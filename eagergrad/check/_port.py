"""The user's own JAX version of the function, and the usual reasons for it to differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._autograd.op import Op
from eagergrad._backend import devices, dtypes
from eagergrad._backend.scopes import x64
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.nn.activations import GELUS
from eagergrad.check import _replay
from eagergrad.check._compare import Array, Tolerance, widened
from eagergrad.check._nodes import label
from eagergrad.check._passes import Results, jax_derivatives, to_host
from eagergrad.check._recorder import Call, Rewriter, op_of
from eagergrad.check._rewriters import wide_dtype
from eagergrad.check._structure import flatten, substitute
from eagergrad.check._subject import is_module
from eagergrad.check._tape import Run


class OutputsDiffer(Exception):
    """The port returns another number of arrays than the function."""


def results_of(port: Callable[..., Any], run: Run) -> Results:
    """The port runs as its author would run it: with 64-bit types off, unless a tensor is in double precision."""
    subject, names = run.subject, list(run.results[0])
    has_doubles = any(each.dtype.to_real() is dtypes.float64 for each in subject.tensors.values())
    name_of = {id(tensor): name for name, tensor in subject.tensors.items()}

    def array_of(tensor: Any) -> jax.Array:
        dtype = (wide_dtype(tensor.dtype) if run.wide else tensor.dtype)._numpy
        device = devices.to_jax(subject.device or tensor.device)
        return jax.device_put(to_host(tensor).astype(dtype), device)

    def forward(leaves: dict[str, Any]) -> dict[str, Any]:
        def find(tensor: TensorBase) -> Any:
            return (arrays | leaves)[name_of[id(tensor)]]

        arguments = [substitute(each, TensorBase, find) for each in subject.inputs]
        if is_module(subject.fn):
            arguments.insert(0, {name: find(each) for name, each in subject.fn.named_parameters()})  # type: ignore[attr-defined]
        outputs = [jnp.asarray(each) for _, each in flatten(port(*arguments), jax.Array | np.ndarray | np.generic, "")]
        if len(outputs) != len(names):
            raise OutputsDiffer(f"the port returns {len(outputs)} arrays, and the function {len(names)} tensors")
        return dict(zip(names, outputs, strict=True))

    with x64(run.wide or has_doubles), jax.default_matmul_precision("highest"):
        arrays = {name: array_of(tensor) for name, tensor in subject.tensors.items()}
        leaves = {name: arrays[name] for name in subject.leaves}
        outputs = {name: np.array(output) for name, output in forward(leaves).items()}
        if any(
            outputs[name].shape != seed.shape or not jnp.issubdtype(outputs[name].dtype, jnp.inexact)
            for name, seed in run.probe.cotangents.items()
        ):
            return [outputs]
        return [outputs, *(jax_derivatives(forward, leaves, run.probe, order) for order in range(1, run.order + 1))]


class _Default(NamedTuple):
    """A default in which JAX differs from PyTorch. `switch` turns a call into the one with the other default."""

    ops: tuple[str, ...]
    explanation: str
    switch: Callable[[Any, dict[str, Any]], tuple[Any, dict[str, Any]]] | None = None


_DEFAULTS = (
    _Default(
        ("gelu",),
        "PyTorch's GELU is exact, but jax.nn.gelu is the tanh approximation unless you pass approximate=False",
        lambda op, options: (GELUS["tanh"], options),
    ),
    _Default(
        ("var", "std", "var_mean", "std_mean"),
        "PyTorch's variance is unbiased, but jnp.var and jnp.std are biased unless you pass ddof=1",
        lambda op, options: (op, options | {"correction": 0.0}),
    ),
    _Default(
        ("layer_norm", "group_norm"),
        "PyTorch's eps is 1e-5 by default, and Flax's 1e-6",
        lambda op, options: (op, options | {"eps": 1e-6}),
    ),
    _Default(("median",), "of two middle values PyTorch takes the lower, and jnp.median their mean"),
)


class _Switched(Rewriter):
    def __init__(self, defaults: list[_Default]) -> None:
        self.switches = {name: default.switch for default in defaults for name in default.ops if default.switch}

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if isinstance(op, Op) and op.name in self.switches:
            op, options = self.switches[op.name](op, options)
        return op(*operands, **options)


def _calls(run: Run) -> Iterator[tuple[Any, str, Call]]:
    for node in _replay.graph_of(run.roots.values()):
        node = getattr(node, "_inner", node)
        op = op_of(node)
        if op is not None and node in run.recorder.calls:
            yield node, op.name, run.recorder.calls[node]


def explain_outputs(run: Run, theirs: Results, tolerance: Tolerance) -> list[str]:
    """Why the port's outputs may differ. A suspect is confirmed by running the function with JAX's default."""
    places: dict[_Default, str] = {}
    for node, name, _ in _calls(run):
        for default in _DEFAULTS:
            if name in default.ops and (op_of(node) is not GELUS["tanh"]):
                places.setdefault(default, label(node, run.recorder))
    testable = [default for default in places if default.switch]
    for choice in sorted(range(1, 2 ** len(testable)), key=int.bit_count):
        chosen = [default for bit, default in enumerate(testable) if choice >> bit & 1]
        switched = Run(run.subject, run.probe, 0, recorded=False, rewriter=_Switched(chosen))
        if not tolerance.differences(switched.results[0], theirs[0]):
            confirmed = "With JAX's default there, the function gives the port's outputs."
            return [f"Cause: {places[default]}: {default.explanation}. {confirmed}" for default in chosen]
    return [f"Possible cause: {place}: {default.explanation}." for default, place in places.items()]


def _has_tie(x: Array, call: Call) -> bool:
    dim = call.options.get("dim")
    if dim is None:
        return False
    picked = to_host(call.outputs[0]).reshape(x.max(dim, keepdims=True).shape)
    return bool(((x == picked).sum(dim) > 1).any())


# Kinks at which our forward kernel follows PyTorch even under `jax.vjp`, but the obvious JAX code does not.
_TIE = ("on a tie PyTorch gives the gradient to the first index, and JAX splits it", _has_tie)
_KINKS: dict[str, tuple[str, Callable[[Array, Call], Any]]] = {
    "relu": ("the derivative at 0 is 0, where jnp.maximum(x, 0) has 0.5", lambda x, call: (x == 0).any()),
    "leaky_relu": ("the derivative at 0 is the slope, where JAX has 1", lambda x, call: (x == 0).any()),
    "hardtanh": (
        "the derivative on a bound is 0, where JAX has 1",
        lambda x, call: np.isin(x, call.operands[1:]).any(),
    ),
    "max": _TIE,
    "min": _TIE,
}


def explain_gradients(run: Run) -> list[str]:
    """Why the port's gradients may differ though its outputs agree."""
    notes = []
    for node, name, call in _calls(run):
        kink = _replay.kink_of(node, run.recorder)
        if kink is None and name in _KINKS and _KINKS[name][1](widened(to_host(call.operands[0])), call):
            kink = _KINKS[name][0]
        if kink is not None:
            notes.append(f"Possible cause, a difference of convention at a kink: {label(node, run.recorder)}: {kink}.")
    for cut in run.recorder.cuts:
        notes.append(f"Possible cause: the function stops gradients by {cut}. The port needs jax.lax.stop_gradient.")
    return notes
