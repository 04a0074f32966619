"""Compare the function with the user's own JAX version of it."""

from __future__ import annotations

import dataclasses
import functools
import pathlib
import warnings
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._backend import devices, dtypes
from eagergrad._backend.scopes import x64
from eagergrad._core.tensor import TensorBase
from eagergrad.check import _causes
from eagergrad.check._compare import distance, magnitude
from eagergrad.check._comparison import Comparison, Disagreements
from eagergrad.check._divergence import Search
from eagergrad.check._jaxpr import Evaluation, files_behind
from eagergrad.check._passes import Results, Unavailable, jax_derivatives, summary, to_host
from eagergrad.check._report import PORT, Divergence, counted
from eagergrad.check._rewriters import BiasedRunningVariance, WithoutDropout, wide_dtype
from eagergrad.check._sites import at
from eagergrad.check._structure import flatten, substitute
from eagergrad.check._subject import Subject, is_module, weights_of
from eagergrad.check._tape import Run
from eagergrad.check._values import Value

ARRAYS = jax.Array | np.ndarray | np.generic
_FLAX_VARIANCE = (
    "PyTorch's batch norm keeps the unbiased variance in running_var, and Flax's the biased one. "
    "The function was rerun with Flax's convention, and the port compared with that."
)


class OutputsDiffer(Exception):
    """The port returns another number of arrays than the function."""


def arrays_for(subject: Subject, wide: bool) -> dict[str, jax.Array]:
    """The subject's tensors as a port receives them."""

    def array_of(tensor: Any) -> jax.Array:
        dtype = (wide_dtype(tensor.dtype) if wide else tensor.dtype)._numpy
        return jax.device_put(to_host(tensor).astype(dtype), devices.to_jax(subject.device or tensor.device))

    return {name: array_of(tensor) for name, tensor in subject.tensors.items()}


def needs_x64(subject: Subject) -> bool:
    """The port runs as its author would run it: with 64-bit types off, unless a tensor is in double precision."""
    return any(each.dtype.to_real() is dtypes.float64 for each in subject.tensors.values())


def arguments_for(subject: Subject, arrays: Mapping[str, Any]) -> list[Any]:
    name_of = {id(tensor): name for name, tensor in subject.tensors.items()}
    weights = [weights_of(subject.fn)] if is_module(subject.fn) else []
    return [substitute(each, TensorBase, lambda t: arrays[name_of[id(t)]]) for each in (*weights, *subject.inputs)]


class PortComparison:
    """The port against a run that it can follow: one without dropout, which also reports the buffers it returns."""

    def __init__(self, port: Callable[..., Any], comparison: Comparison) -> None:
        self.port, self.comparison = port, comparison
        self.notes: list[str] = []
        run = comparison.run
        self._outputs = list(run.results[0])
        with x64(needs_x64(run.subject)):
            returned = self._forward(run.subject, arrays_for(run.subject, wide=False))
        self.state = tuple(name for name in returned if name not in self._outputs)
        if self.state or run.draws:
            without_dropout = WithoutDropout()
            subject = dataclasses.replace(run.subject, state=self.state)
            changed = Run(subject, run.probe, run.order, rewriters=[without_dropout])
            if others := list(Counter(changed.draws) - Counter(without_dropout.sites)):
                raise Unavailable(f"the function draws random numbers{at(others[0])}, and the port would draw others")
            self.comparison = Comparison(changed, comparison.tolerance)
        if run.draws:
            self.notes.append(f"The port was compared with dropout turned off (first used{at(run.draws[0])}).")
        if not self.state and run.updated_buffers:
            updated = f"{counted(len(run.updated_buffers), 'buffer')} (first {run.updated_buffers[0]})"
            self.notes.append(
                f"The function updates {updated}. To compare that too, have the port return (outputs, buffers), "
                "with their new values in a dict by name."
            )

    def _forward(self, subject: Subject, arrays: Mapping[str, Any]) -> dict[str, Any]:
        with warnings.catch_warnings():  # a rerun in float64 writes to whatever the port keeps in float32
            warnings.filterwarnings("ignore", "scatter inputs have incompatible types")
            returned = self.port(*arguments_for(subject, arrays))
        state: Mapping[str, Any] = {}
        outputs = [each for _, each in flatten(returned, ARRAYS, "")]
        has_extra = len(outputs) > len(self._outputs) and isinstance(returned, tuple | list)
        if has_extra and is_module(subject.fn) and isinstance(returned[-1], Mapping):
            state, buffers = returned[-1], subject.buffers()
            if unknown := [name for name in state if name not in buffers]:
                raise OutputsDiffer(f"the port returns an extra dict, and its key {unknown[0]!r} names no buffer")
            outputs = [each for _, each in flatten(returned[:-1], ARRAYS, "")]
        if len(outputs) != len(self._outputs):
            raise OutputsDiffer(
                f"the port returns {len(outputs)} arrays, and the function {len(self._outputs)} tensors"
            )
        return {name: jnp.asarray(each) for name, each in (*zip(self._outputs, outputs, strict=True), *state.items())}

    def _results(self, run: Run) -> Results:
        with x64(run.wide or needs_x64(run.subject)), jax.default_matmul_precision("highest"):
            arrays = arrays_for(run.subject, run.wide)

            def forward(leaves: dict[str, Any]) -> dict[str, Any]:
                return self._forward(run.subject, arrays | leaves)

            leaves = {name: arrays[name] for name in run.subject.leaves}
            outputs = {name: np.array(output) for name, output in forward(leaves).items()}
            if any(
                outputs[name].shape != seed.shape or not jnp.issubdtype(outputs[name].dtype, jnp.inexact)
                for name, seed in run.probe.cotangents.items()
            ):
                return [outputs]
            return [outputs, *(jax_derivatives(forward, leaves, run.probe, order) for order in range(1, run.order + 1))]

    def disagreements(self) -> Disagreements:
        found = self.comparison.against(PORT, self._results)
        if any(name.endswith("running_var") for order, name in found if not order) and self._uses_flax_norm():
            # Flax has no option to do as PyTorch does, so a port cannot be asked to.
            run = self.comparison.run
            biased = Run(run.subject, run.probe, run.order, rewriters=[*run.rewriters, BiasedRunningVariance()])
            comparison = Comparison(biased, self.comparison.tolerance)
            self.comparison, found = comparison, comparison.against(PORT, self._results)
            self.notes.append(_FLAX_VARIANCE)
        return found

    def _uses_flax_norm(self) -> bool:
        subject = self.comparison.run.subject
        try:
            with x64(needs_x64(subject)):
                files = files_behind(functools.partial(self._forward, subject), arrays_for(subject, wide=False))
        except TypeError:  # it cannot be traced
            return False
        return any("flax" in path.parts and path.name == "normalization.py" for path in map(pathlib.Path, files))

    def divergence(self, found: Disagreements) -> Divergence | None:
        """Where the disagreements begin. If that cannot be found out, a note says why."""
        if all(order == 2 for order, _ in found):
            return None
        try:
            run = self.comparison.wide
        except Unavailable:
            run = self.comparison.run
        outputs = [name for order, name in found if order == 0]
        outputs = [name for name in outputs if name not in self.state] or outputs
        try:
            divergence = Search(run, self._evaluation(run.subject), outputs, self._error(found)).divergence()
        except Exception as error:  # the mismatch stands, though the port may do what cannot be traced
            self.notes.append(f"The first divergence could not be located ({summary(error)}).")
            return None
        if divergence is not None and divergence.kind == "gradient" and divergence.cause is None:
            theirs, tolerance = self.comparison.results[PORT], self.comparison.tolerance_at(1)
            cause = _causes.of_declared_kinks(self.comparison.run, theirs, tolerance)
            return dataclasses.replace(divergence, cause=cause)
        return divergence

    def _error(self, found: Disagreements) -> float:
        """The largest difference among the outputs, or else among the gradients, relative to the largest of them."""
        order = min(order for order, _ in found)
        ours, theirs = self.comparison.run.results[order], self.comparison.results[PORT][order]
        names = [name for each, name in found if each == order]
        if any(ours[name].shape != theirs[name].shape for name in names):
            return 1.0
        gap = max(float(distance(ours[name], theirs[name]).max(initial=0)) for name in names)
        return gap / (magnitude(ours.values()) or 1.0)

    def _evaluation(self, subject: Subject) -> Evaluation:
        def traced(wide: bool) -> Evaluation:
            with x64(wide or needs_x64(subject)):
                arrays = arrays_for(subject, wide)
            arguments = {}
            for name, array in arrays.items():
                is_input, is_leaf = name in subject.input_names, name in subject.leaves
                arguments[name] = Value(
                    array, "input", source=name, from_input=is_input, from_leaf=is_leaf, tracked=is_leaf
                )
            return Evaluation(functools.partial(self._forward, subject), arguments, wide or needs_x64(subject))

        try:
            return traced(wide=True)
        except (TypeError, ValueError):  # a scan, say, whose carry starts as float32
            return traced(wide=False)
