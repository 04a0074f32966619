"""Run a subject on the tape, leaving no trace on its tensors, buffers or random stream."""

from __future__ import annotations

import contextlib
import random as python_random
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

import eagergrad
from eagergrad._autograd import engine, history, leaves
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import Interceptor, inference_mode, state
from eagergrad._autograd.node import Edge, Node
from eagergrad._backend import dtypes, settings
from eagergrad._core import random
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import TraceScope
from eagergrad.check._compare import Arrays, coarsest, magnitude
from eagergrad.check._passes import Probe, Results, noise_like, tape_derivatives, to_host
from eagergrad.check._recorder import Origin, Recorder, Rewriter, snapshot, unwrapped
from eagergrad.check._rewriters import InFloat64, WithoutReentry, wide_dtype
from eagergrad.check._sites import Site, locate
from eagergrad.check._structure import flatten
from eagergrad.check._subject import Subject


class InvalidGradient(RuntimeError):
    """A backward has returned gradients of the wrong shape, dtype or number."""

    def __init__(self, message: str, node: Node, origin: Origin) -> None:
        super().__init__(message)
        self.node, self.origin = node, origin


class Visit(NamedTuple):
    """One node's part in a backward pass."""

    node: Node
    grads: list[Any]
    results: list[Any]
    needed: list[int]  # the edges whose gradients this pass wanted

    @staticmethod
    def of(node: Node, grads: Sequence[Any], results: Sequence[Any], recorder: Recorder) -> Visit:
        call = recorder.calls.get(node)
        incoming = dict(call.incoming) if call is not None else {}
        needed = [p for p, edge in enumerate(node._edges) if edge is not None and state.task.will_reach(edge[0])]
        return Visit(node, [incoming.get(id(g), snapshot(g)) for g in grads], list(map(snapshot, results)), needed)


@contextlib.contextmanager
def observing(observer: Callable[[Node, list[Any], list[Any]], None]) -> Iterator[None]:
    """Show `observer` the nodes that this thread runs."""
    thread = threading.get_ident()

    def in_this_thread(node: Node, grads: list[Any], results: list[Any]) -> None:
        if threading.get_ident() == thread and node._edges:
            observer(node, grads, results)

    engine.observers.append(in_this_thread)
    try:
        yield
    finally:
        engine.observers.remove(in_this_thread)


@contextlib.contextmanager
def intercepted(*interceptors: Interceptor) -> Iterator[None]:
    """Run with exactly these interceptors, and without the hooks of a surrounding checkpoint."""
    outer = state.interceptors, state.saved_tensor_hooks
    state.interceptors, state.saved_tensor_hooks = interceptors, ()
    try:
        yield
    finally:
        state.interceptors, state.saved_tensor_hooks = outer


@contextlib.contextmanager
def host_state(seed: int, wide: bool) -> Iterator[None]:
    outer = python_random.getstate(), np.random.get_state(), settings.get_default_dtype()
    python_random.seed(seed)
    np.random.seed(seed % 2**32)
    settings.set_default_dtype(dtypes.float64 if wide else outer[2])
    try:
        with settings.switches_restored():
            settings.set_fp32_precision("conv", "ieee")  # the tolerances are float32's, not TF32's
            yield
    finally:
        python_random.setstate(outer[0])
        np.random.set_state(outer[1])
        settings.set_default_dtype(outer[2])


class _Scope(TraceScope):
    """Undoes a run's writes, and records what is no op: reads into Python, `detach_` and random draws."""

    has_one_stream = True  # so that a run draws the same numbers on any device

    def __init__(self, run: Run) -> None:
        super().__init__()
        self.run = run
        self.watching = False

    def _is_used_outside_ops(self, tensor: TensorBase) -> bool:
        return self.watching and not self.run.recorder.depth and requires_grad(tensor)

    def read(self, tensor: TensorBase) -> Any:
        if self._is_used_outside_ops(tensor):
            self.run.python_reads.append(locate({})[0])
        return super().read(tensor)

    def before_write(self, tensor: TensorBase) -> None:
        for rewriter in self.run.rewriters:
            rewriter.before_write(tensor)
        super().before_write(tensor)

    def before_change(self, tensor: TensorBase, holder: object, *attributes: str) -> None:
        if "grad_fn" in attributes and self._is_used_outside_ops(tensor) and tensor._autograd_meta.base is None:
            self.run.recorder.note_cut("detach_")
        super().before_change(tensor, holder, *attributes)

    def draw(self, generator: random.Generator) -> Any:
        self.run.draws.append(locate({})[0])
        return super().draw(generator)


class Run:
    """A forward pass, and backward passes up to `order`. Without a probe, it draws one.

    wide: compute in float64.
    recorded: keep what the replay and the node checks need.
    rewriters: change the ops that the function calls. The last one sees each call first.
    """

    def __init__(
        self,
        subject: Subject,
        probe: Probe | None = None,
        order: int = 1,
        *,
        wide: bool = False,
        recorded: bool = True,
        rewriters: Sequence[Rewriter] = (),
    ) -> None:
        self.subject, self.order, self.wide, self.rewriters = subject, order, wide, rewriters
        self.recorder = Recorder(subject.module_names)
        self.visits: list[Visit] = []
        self.python_reads: list[Site | None] = []  # where Python read values that require grad
        self.draws: list[Site | None] = []
        own = [self.recorder] * recorded + [InFloat64()] * wide + [WithoutReentry(), *rewriters]
        users = [each for each in state.interceptors if not isinstance(each, Recorder | Rewriter)]
        with intercepted():
            replacements = self._replacements({} if probe is None else probe.moved)
        with host_state(subject.seed, wide), inference_mode(False), _Scope(self) as scope, intercepted():
            for name, values in replacements.items():
                leaves.set_data(subject.tensors[name], values)
            random.default_generator._restart(*subject.random_state)
            self.inputs = {name: history.gradient_edge(leaf) for name, leaf in subject.leaves.items()}
            self.recorder.dtypes.update(leaf.dtype for leaf in subject.leaves.values())
            before = subject.buffers()
            versions = {name: buffer._version for name, buffer in before.items() if not buffer.is_inference()}
            for module in subject.modules:  # a forward may assign a new tensor to a buffer's name
                scope.remember(module, "_buffers")
                module._buffers = module._buffers.copy()
            with intercepted(*own, *users):
                scope.watching = recorded
                returned = subject.fn(*subject.inputs)
                scope.watching = False
            outputs = dict(flatten(returned, TensorBase, "output"))
            self.recorder.dtypes.update(output.dtype for output in outputs.values())
            self.roots: dict[str, Edge | None] = {name: history.gradient_edge(each) for name, each in outputs.items()}
            after = subject.buffers()
            self.updated_buffers = [
                name
                for name in versions
                if after.get(name) is not before[name] or before[name]._version != versions[name]
            ]
            reported = outputs | {name: after[name] for name in subject.state}
            self.output_storages = {name: each._storage for name, each in reported.items()}
            self.results: Results = [{name: to_host(each) for name, each in reported.items()}]
            self.probe = probe or self._draw_probe([name for name in outputs if outputs[name].dtype._differentiable])
            # A recomputed checkpoint, and a custom backward, must meet the same dtypes as the forward pass did.
            with intercepted(*[InFloat64()] * wide):
                self._differentiate(outputs, recorded)

    def _replacements(self, moved: Arrays) -> dict[str, Any]:
        replacements = {}
        for name, tensor in self.subject.tensors.items():
            dtype = wide_dtype(tensor.dtype) if self.wide else tensor.dtype
            device = self.subject.device or tensor.device
            if name in moved or dtype is not tensor.dtype or device is not tensor.device:
                values = moved[name] if name in moved else to_host(tensor)
                replacements[name] = eagergrad.tensor(values, dtype=dtype, device=device)
        return replacements

    def _draw_probe(self, differentiable: list[str]) -> Probe:
        rng = np.random.default_rng([self.subject.seed, 1])
        outputs = {name: self.results[0][name] for name in differentiable}
        # An infinite output, such as a masked log-probability, has no derivative to agree on.
        cotangents = {name: np.asarray(noise_like(y, rng) * np.isfinite(y)) for name, y in outputs.items()}
        if self.order < 2:
            return Probe(cotangents)
        return Probe(cotangents, {name: noise_like(to_host(leaf), rng) for name, leaf in self.subject.leaves.items()})

    def _differentiate(self, outputs: dict[str, Any], recorded: bool) -> None:
        depth = 1 if state.task is None else state.task.depth + 1  # a backward may run passes of its own

        def keep(node: Node, grads: list[Any], results: list[Any]) -> None:
            if recorded and state.task.depth == depth:
                self.visits.append(Visit.of(node, grads, results, self.recorder))

        if self.order >= 1:
            try:
                with observing(keep):
                    self.results.append(tape_derivatives(eagergrad, outputs, self.subject.leaves, self.probe, 1))
            except RuntimeError as error:
                self._blame(error)
                raise
        if self.order == 2:
            self.results.append(tape_derivatives(eagergrad, outputs, self.subject.leaves, self.probe, 2))

    def _blame(self, error: RuntimeError) -> None:
        """If the engine has refused what a Function returned, blame the latest of that name that has not run."""
        finished = {unwrapped(visit.node) for visit in self.visits}
        named = [node for node in self.recorder.calls if f"unction {node.name()} returned an in" in str(error)]
        node = max((each for each in named if each not in finished), key=Node._sequence_nr, default=None)
        if node is not None:
            raise InvalidGradient(str(error), node, self.recorder.origins[node]) from error

    @property
    def dtype(self) -> dtypes.dtype:
        """The coarsest dtype that took part, which sets the tolerance."""
        return coarsest(self.recorder.dtypes)

    @property
    def tracked_dtype(self) -> dtypes.dtype:
        """The coarsest dtype through which gradients passed."""
        return coarsest(type.dtype for visit in self.visits for type in visit.node._input_metadata if type is not None)

    def scale(self, order: int) -> float:
        """The size of the values that the results of one order were computed from."""
        seeds = list(self.probe.cotangents.values()) if order else []
        return magnitude([*self.results[order].values(), *seeds])
