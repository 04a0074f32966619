"""Trace a step once, and note every effect that it has."""

from __future__ import annotations

import collections
import contextvars
import gc
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from eagergrad._autograd.meta import Creation, requires_grad
from eagergrad._backend import devices, value_checks
from eagergrad._backend.scopes import x64
from eagergrad._compile.differentiation import Differentiation
from eagergrad._compile.errors import StateChanged, Uncompilable
from eagergrad._compile.inputs import Inputs, first_positions
from eagergrad._compile.libraries import Coverage
from eagergrad._compile.results import Catalogue
from eagergrad._compile.returned import Builders
from eagergrad._compile.scope import TRACED_DRAWS, StepScope, python_state_frozen
from eagergrad._core.tensor import shallow_copy


class Recording:
    """A jaxpr, and what to do with its results. Inputs and new tensors are known by their catalogue numbers.

    The jaxpr takes the arrays of `positions`, the hyperparameters and the random streams. It returns the
    written arrays, the new ones, the residuals that are not inputs, and an error flag if it checks any values.

    A position is an index into `Inputs.tensors`, and a storage goes by that of its first tensor. The effects are:

        written, read: the storages that the step writes, and those that it only reads.
        version_increments: how far it moves each version counter.
        new_grads, new_requires_grad, rebound: inputs that get another `.grad`, `requires_grad` or `.data`.
        drawn, draws, reseeded: the generators that it uses, how far each advances, and those that it seeds.
        views: the results that are views of other results.
    """

    def __init__(self, step: Callable[[], Any], inputs: Inputs, coverage: Coverage) -> None:
        for watch in inputs.watches:
            if watch.hazard is not None:
                raise Uncompilable(watch.hazard)
        if any(tensor.is_sparse for tensor in inputs.tensors):
            raise Uncompilable("it uses a sparse tensor, whose size depends on values")
        self.pinned = [watch.pinned for watch in inputs.watches]  # so that no other object takes an id in the key
        self.positions = sorted(first_positions(inputs.storages).values())
        arrays = [inputs.storages[position].contents for position in self.positions]
        self.types = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]
        streams = [jax.ShapeDtypeStruct((), jnp.uint64)] * len(inputs.generators)
        unwatched: list[Any] = []

        def traced(arrays: list[jax.Array], numbers: list[jax.Array], streams: list[jax.Array]) -> list[jax.Array]:
            with python_state_frozen(inputs, numbers), StepScope(inputs, unwatched) as scope, coverage.enforced():
                return self._trace(step, scope, dict(zip(self.positions, arrays, strict=True)), streams)

        with x64(True):
            numbers = list(map(float, inputs.numbers))
            self.jaxpr = contextvars.copy_context().run(jax.make_jaxpr(traced), self.types, numbers, streams)
        # An alias that the step made for itself, such as `x.detach().requires_grad_()`, is gone by now.
        if any(each() is not None for each in unwatched):
            gc.collect()
        if any(each() is not None for each in unwatched):
            raise Uncompilable("it gives a gradient to a tensor that its arguments, closures and globals do not reach")

    def _trace(
        self, step: Callable[[], Any], scope: StepScope, arrays: dict[int, Any], streams: Sequence[Any]
    ) -> list[Any]:
        inputs = scope.inputs
        versions = {p: c.value for c, p in first_positions(inputs.counters).items() if c is not None}
        geometries = [(tensor._storage, tensor._spec, tensor._offset) for tensor in inputs.tensors]
        scope.swap_in(arrays, streams)
        with scope.tape_isolated():
            returned = step()
            scope.check_stayed_within_inputs()
            scope.check_history_not_crossed()
            catalogue = Catalogue(inputs)
            self._note_tensor_changes(scope, catalogue, geometries)
            if any(map(requires_grad, catalogue.tensors)):
                raise Uncompilable("it leaves a gradient that has a history of its own (create_graph=True)")
            self.build_result = Builders(catalogue, inputs).of(returned)
            self.views = _views_among_results(catalogue)
            self.blueprints, self.new_versions = catalogue.blueprints, catalogue.versions
            self.version_increments = [
                (p, inputs.counters[p].value - old) for p, old in versions.items() if inputs.counters[p].value != old
            ]
            self._note_random_changes(scope)
            self._note_device(scope, catalogue)
            self.written = [p for p in self.positions if inputs.storages[p] in scope.written_storages]
            updated, flags = [inputs.storages[position].array for position in self.written], list(scope.flags)
            if any(new.shape != arrays[position].shape for position, new in zip(self.written, updated, strict=True)):
                raise Uncompilable("it resizes the storage of an outside tensor")
            self.read = [
                p for p in self.positions if inputs.storages[p] in scope.read_storages and p not in self.written
            ]
            self.drawn = sorted(scope.drawn)
            residuals = self._differentiate(scope, catalogue, arrays)
        self.assignments = list(scope.assignments.values())
        self.cpu_options = tuple(scope.cpu_options.items())
        changed = [position for position, _ in (*self.new_requires_grad, *self.new_grads, *self.rebound)]
        aliased = [each.storage for each in self.blueprints if each.storage < len(inputs.tensors)]
        self.not_only_read = [*self.written, *changed, *aliased, *catalogue.inputs_met]
        self.failures = [failure for _, failures in flags for failure in failures]
        flag = [value_checks.first_set(flags)] if flags else []
        self.new_count = len(catalogue.storages)
        return [*updated, *(storage.array for storage in catalogue.storages), *residuals, *flag]

    def _note_tensor_changes(self, scope: StepScope, catalogue: Catalogue, geometries: Sequence[Any]) -> None:
        self.new_grads: list[tuple[int, int | None]] = []
        self.new_requires_grad: list[tuple[int, bool]] = []
        self.rebound: list[tuple[int, int]] = []
        for position, (tensor, before) in enumerate(zip(scope.inputs.tensors, scope.initial_metas, strict=True)):
            meta = tensor._autograd_meta
            grad = meta and meta.grad
            if grad is not (before and before.grad):
                self.new_grads.append((position, None if grad is None else catalogue.number(grad)))
            if bool(meta and meta.flagged) != bool(before and before.flagged):
                if meta in scope.non_leaf_stand_ins:
                    raise Uncompilable("it detaches, in place, a tensor whose history began outside it")
                self.new_requires_grad.append((position, meta.flagged))
            for table in ("hooks", "post_accumulate_hooks"):
                if getattr(meta, table, None) and not getattr(before, table, None):
                    raise StateChanged("it registers a hook on an outside tensor on every call")
            if (tensor._storage, tensor._spec, tensor._offset) != geometries[position]:
                self.rebound.append((position, catalogue.number(shallow_copy(tensor))))

    def _note_random_changes(self, scope: StepScope) -> None:
        self.draws: list[tuple[int, int]] = []
        self.reseeded: list[tuple[int, tuple[Any, ...]]] = []
        for generator, position in first_positions(scope.inputs.generators).items():
            if generator._draws < TRACED_DRAWS:
                self.reseeded.append((position, generator._position()))
            elif generator._draws > TRACED_DRAWS:
                self.draws.append((position, generator._draws - TRACED_DRAWS))

    def _note_device(self, scope: StepScope, catalogue: Catalogue) -> None:
        used = [tensor for tensor in scope.inputs.tensors if tensor._storage in scope.read_storages]
        found = {tensor.device for tensor in (*used, *catalogue.tensors)} or {devices.CPU}
        if len(found) > 1:
            raise Uncompilable(f"its tensors are on several devices ({', '.join(sorted(map(str, found)))})")
        (self.device,) = found
        if self.device is devices.META:
            raise Uncompilable("its tensors are on the meta device, where nothing is computed")

    def _differentiate(self, scope: StepScope, catalogue: Catalogue, arrays: dict[int, Any]) -> list[Any]:
        """Prepare the node for the outputs that require grad, and return the residuals to compute for it."""
        inputs, outputs = scope.inputs, [tensor for tensor in catalogue.tensors if requires_grad(tensor)]
        self.differentiation = None
        if not outputs:
            return []
        for output in outputs:
            if output.is_leaf or output.retains_grad:
                raise Uncompilable("it returns a new tensor that collects a `.grad`")
            if output._storage in inputs.storages:  # a later write to it would have to reach the input's history
                raise Uncompilable("it returns a differentiable view of an input")
        self.outputs = [catalogue.number(output) for output in outputs]
        distinct = sorted(first_positions(list(map(id, inputs.tensors))).values())
        self.sources = [
            p
            for p in distinct
            if inputs.tensors[p]._autograd_meta and inputs.tensors[p]._autograd_meta.accumulator is not None
        ]
        for position in self.sources:
            meta = inputs.tensors[position]._autograd_meta
            if not meta.flagged:
                raise Uncompilable("it freezes a tensor that its result depends on")
            meta.hooks = None  # they will run when the real backward pass reaches the real leaf
        before = dict(scope.written_storages), [generator._draws for generator in inputs.generators]
        self.differentiation = Differentiation(outputs, [inputs.tensors[position] for position in self.sources])
        if before != (scope.written_storages, [generator._draws for generator in inputs.generators]):
            raise Uncompilable("its backward pass writes to outside tensors or draws random numbers")
        self.read = [p for p in self.positions if inputs.storages[p] in scope.read_storages and p not in self.written]
        scope.check_stayed_within_inputs()
        unchanged = {id(arrays[position]): position for position in self.read}
        residuals, self.differentiation.residuals = self.differentiation.residuals, []
        self.residual_inputs = [unchanged.get(id(residual)) for residual in residuals]
        return [residual for residual in residuals if id(residual) not in unchanged]


def _views_among_results(catalogue: Catalogue) -> list[tuple[int, int, Creation]]:
    """Differentiable results that share a storage, each with its base, which becomes a result too.

    A later write to one of them has to reach the history of the others.
    """
    sharing = collections.defaultdict(list)
    for tensor in filter(requires_grad, catalogue.tensors):
        sharing[tensor._storage].append(tensor)
    views = []
    for aliases in (each for each in sharing.values() if len(each) > 1):
        bases = [tensor if tensor._autograd_meta.base is None else tensor._autograd_meta.base for tensor in aliases]
        if any(base is not bases[0] for base in bases):
            raise Uncompilable("it returns tensors that share memory but not their history")
        base = catalogue.number(bases[0])
        views += [
            (catalogue.number(each), base, each._autograd_meta.creation) for each in aliases if each is not bases[0]
        ]
    return views
