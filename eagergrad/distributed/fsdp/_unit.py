"""The parameters of one call of `fully_shard`, which are gathered together and whose gradients are scattered together.

Between passes the modules hold the shards. For a forward pass they hold whole tensors, which are the outputs of one
node on the tape; its backward pass averages their gradients and gives each rank its part. What the tape saves of them
is their storages, so emptying those frees the memory, and filling them again serves the backward pass.
"""

from __future__ import annotations

import contextlib
import dataclasses
import weakref
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad._autograd import engine
from eagergrad._autograd.modes import state
from eagergrad._overrides.protocol import DisableTorchFunctionSubclass
from eagergrad._runtime.values import Value
from eagergrad.autograd.function import Function, once_differentiable
from eagergrad.distributed import _programs, _shards, _tracing
from eagergrad.distributed._programs import ReduceOp
from eagergrad.distributed.device_mesh import DeviceMesh
from eagergrad.distributed.tensor import DTensor, _marked
from eagergrad.nn import Module, Parameter
from eagergrad.utils._pytree import tree_leaves, tree_map_only

Slot = tuple[Module, str]  # where a module holds a parameter
_FREED = (
    "A parameter that fully_shard has freed is needed outside its module's forward pass, or by a backward pass that "
    "did not go through that module's outputs. Pass reshard_after_forward=False."
)


@dataclasses.dataclass(frozen=True)
class MixedPrecisionPolicy:
    """The dtypes of a sharded module. The shards, and so the optimiser, keep their own.

    Args:
        param_dtype: of the gathered parameters, and so of the computation.
        reduce_dtype: in which gradients are averaged; by default `param_dtype`.
        output_dtype: of the floating-point outputs.
        cast_forward_inputs: convert floating-point inputs to `param_dtype`.
    """

    param_dtype: eagergrad.dtype | None = None
    reduce_dtype: eagergrad.dtype | None = None
    output_dtype: eagergrad.dtype | None = None
    cast_forward_inputs: bool = True


def _cast(value: Any, dtype: eagergrad.dtype | None) -> Any:
    if dtype is None:
        return value
    return tree_map_only(Tensor, lambda each: each.to(dtype) if each.is_floating_point() else each, value)


def _tensors_in(value: Any) -> Iterator[Tensor]:
    for leaf in tree_leaves(value):
        if isinstance(leaf, Tensor):
            yield leaf
        elif dataclasses.is_dataclass(leaf):
            yield from _tensors_in([getattr(leaf, field.name) for field in dataclasses.fields(leaf)])


def _mark_grad(parameter: Tensor) -> None:
    _marked(parameter._autograd_meta.grad)


class Unit(_tracing.Pinned):
    def __init__(self, slots: list[list[Slot]], mesh: DeviceMesh, policy: MixedPrecisionPolicy) -> None:
        self.slots, self.mesh, self.policy = slots, mesh, policy  # a tied parameter has several slots
        self.reshards: bool | None = None
        self.is_root = True
        self.backward_pass = -1  # the latest for which the modules were given whole tensors
        self._shards: list[Tensor] | None = None  # while the modules hold whole tensors
        self._is_running = False
        self.originals = list(map(weakref.ref, self.parameters()))  # one that stays alive may be tied to another unit

    def parameters(self) -> list[Any]:
        return self._shards or self._held()

    def _held(self) -> list[Any]:
        return [module._parameters[name] for (module, name), *_ in self.slots]

    def _put(self, tensors: Sequence[Tensor]) -> None:
        for slots, tensor in zip(self.slots, tensors, strict=True):
            for module, name in slots:
                module._parameters[name] = tensor

    def shard_parameters(self) -> None:
        """Replace those that are whole. One on the meta device waits until it has values."""
        self._put([self._sharded(each) for each in self.parameters()])

    def _sharded(self, parameter: Tensor) -> Tensor:
        if parameter.is_meta:
            return parameter
        if not isinstance(parameter, DTensor):
            # JAX has no uneven shards, so another dim may stand in for the first.
            dim = next((dim for dim, size in enumerate(parameter.shape) if size % self.mesh.size() == 0), None)
            share = _shards.own_share(parameter, _shards.sharding_over(self.mesh, dim))
            parameter = Parameter(_marked(share), parameter.requires_grad)
        meta = parameter._autograd_meta
        if parameter.requires_grad and _mark_grad not in (meta.post_accumulate_hooks or {}).values():
            parameter.register_post_accumulate_grad_hook(_mark_grad)
        return parameter

    def gather(self, shards: Sequence[Tensor]) -> list[Tensor]:
        with eagergrad.no_grad(), DisableTorchFunctionSubclass():
            parts = _cast(list(map(_shards.local_part, shards)), self.policy.param_dtype)
            rows = self.mesh.get_group()._run("fully_shard's all_gather", _programs.all_gather, parts)
            return [_shards.joined(each, _shards.sharding_of(shard)) for each, shard in zip(rows, shards, strict=True)]

    def hold(self, wholes: Sequence[Tensor]) -> None:
        self._shards = self.parameters()
        self._put(wholes)

    def reshard(self) -> None:
        if self._shards is not None:
            self._put(self._shards)
            self._shards = None

    @contextlib.contextmanager
    def _holding(self, wholes: Sequence[Tensor]) -> Iterator[None]:
        """A checkpoint may run the forward pass while the backward pass has other whole tensors in place."""
        held, shards = self._held(), self._shards
        self.hold(wholes)
        self._is_running = True
        try:
            yield
        finally:
            self._put(held)
            self._shards, self._is_running = shards, False

    def run(self, method: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        """Call a method of the module on the whole parameters."""
        if self._is_running:
            return method(*args, **kwargs)
        _tracing.refuse("A module under fully_shard")
        if self._shards is None:
            self.shard_parameters()
        shards = self.parameters()
        if any(shard.is_meta for shard in shards):
            raise RuntimeError("FSDP parameters should be materialized from meta device before training: use to_empty")
        if self.policy.cast_forward_inputs:
            args, kwargs = _cast((args, kwargs), self.policy.param_dtype)
        with DisableTorchFunctionSubclass():
            wholes = _Unshard.apply(self, *shards) if shards else ()
        with self._holding(wholes):
            output = method(*args, **kwargs)
        if wholes and state.task is None:  # a checkpoint's second run is at once followed by its backward pass
            self._prepare_backward(shards, wholes, list(_tensors_in(output)))
        return _cast(output, self.policy.output_dtype)

    def _prepare_backward(self, shards: list[Tensor], wholes: Sequence[Tensor], outputs: list[Tensor]) -> None:
        tracked = [node for each in outputs if (node := each.grad_fn) is not None]
        frees = bool(tracked) and (not self.is_root if self.reshards is None else self.reshards)
        frees = frees and not any(output._storage is whole._storage for output in outputs for whole in wholes)
        if frees:
            _empty(wholes)
        kept = list(wholes)

        def before_backward(grads: Any) -> None:
            if not kept:
                return
            if kept[0]._storage.value.error is not None:
                for whole, again in zip(kept, self.gather(shards), strict=True):
                    whole._storage.value = again._storage.value
            self.hold(kept)  # for checkpoints inside the module
            self.backward_pass = state.task.id
            engine.queue_callback(self.reshard)
            if not state.task.keep_graph:
                kept.clear()

        for node in tracked:
            node.register_prehook(before_backward)


def _empty(tensors: Sequence[Tensor]) -> None:
    for tensor in tensors:
        tensor._storage.value = Value()
        tensor._storage.value.error = RuntimeError(_FREED)


class _Unshard(Function):
    @staticmethod
    def forward(ctx: Any, unit: Unit, *shards: Tensor) -> tuple[Tensor, ...]:
        ctx.unit, ctx.layouts = unit, [(_shards.sharding_of(shard), shard.dtype) for shard in shards]
        wholes = unit.gather(shards)
        ctx.mark_non_differentiable(*(w for w, shard in zip(wholes, shards, strict=True) if not shard.requires_grad))
        ctx.set_materialize_grads(False)
        return tuple(wholes)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Any) -> Any:
        unit = ctx.unit
        if unit.backward_pass == state.task.id:  # not the inner pass of a re-entrant checkpoint
            unit.reshard()
        used = [place for place, grad in enumerate(grads) if grad is not None]
        rows = [_shards.split(_cast(grads[place], unit.policy.reduce_dtype), ctx.layouts[place][0]) for place in used]
        name = f"fully_shard's reduce_scatter of the parameters {used}"
        parts = unit.mesh.get_group()._run(name, _programs.reduce_scatter, rows, op=ReduceOp.AVG)
        results: list[Any] = [None] * len(grads)
        for place, part in zip(used, parts, strict=True):
            sharding, dtype = ctx.layouts[place]
            results[place] = _shards.assembled(part.to(dtype), sharding)
        return None, *results
