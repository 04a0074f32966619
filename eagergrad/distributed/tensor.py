"""Tensors that are spread over the ranks, as `fully_shard` makes of parameters."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad._overrides.protocol import DisableTorchFunctionSubclass
from eagergrad.distributed import _programs, _shards, _tracing, _world
from eagergrad.distributed.device_mesh import DeviceMesh, init_device_mesh
from eagergrad.utils._pytree import tree_leaves, tree_map_only

__all__ = [
    "DTensor",
    "DeviceMesh",
    "Partial",
    "Placement",
    "Replicate",
    "Shard",
    "distribute_tensor",
    "init_device_mesh",
]


class Placement:
    """How a tensor lies along one dim of a mesh."""

    def is_shard(self, dim: int | None = None) -> bool:
        """Whether it is split, along any dim or along `dim`."""
        return isinstance(self, Shard) and dim in (None, self.dim)

    def is_replicate(self) -> bool:
        """Whether every rank has all of it."""
        return isinstance(self, Replicate)

    def is_partial(self) -> bool:
        """Whether a reduction over the ranks is pending, as it never is for a tensor here."""
        return isinstance(self, Partial)


@dataclasses.dataclass(frozen=True)
class Shard(Placement):
    """Each rank has an equal slice along `dim`."""

    dim: int


@dataclasses.dataclass(frozen=True)
class Replicate(Placement):
    """Each rank has the whole tensor."""


@dataclasses.dataclass(frozen=True)
class Partial(Placement):
    """Each rank has a term of the tensor. Libraries make these as they load; no tensor can be given one."""

    reduce_op: str = "sum"


class DTensor(Tensor):
    """A tensor of which each rank holds a part. Its shape is that of the whole.

    XLA partitions its ops, and adds the communication that they need. So every rank must run the same ops on it, in the
    same order; `to_local` is the way to look at it on one.
    """

    @classmethod
    def __torch_function__(cls, func: Any, types: Sequence[type], args: Sequence[Any] = (), kwargs: Any = None) -> Any:
        _tracing.refuse("A DTensor")
        with DisableTorchFunctionSubclass():
            tensors = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Tensor)]
            # XLA would take an ordinary tensor to be the same on every rank. Only weights that are loaded surely are.
            if func is not Tensor.copy_ and any(t.numel() > 1 and not _shards.is_distributed(t) for t in tensors):
                raise RuntimeError(
                    f"{getattr(func, '__name__', func)} got mixed torch.Tensor and DTensor. Call the module that "
                    "fully_shard was applied to, or convert with `full_tensor()` or `distribute_tensor`."
                )
            _world.make_way_for_partitioned_ops()
            return tree_map_only(Tensor, _marked, func(*args, **(kwargs or {})))

    @property
    def device_mesh(self) -> DeviceMesh:
        """The ranks that hold it."""
        return _shards.device_meshes[_shards.sharding_of(self).mesh]

    @property
    def placements(self) -> tuple[Placement]:
        """How it lies along the mesh's one dim."""
        dim = _shards.split_dim(_shards.sharding_of(self))
        return (Replicate() if dim is None else Shard(dim),)

    def to_local(self) -> Tensor:
        """A snapshot of this rank's part. It is an inference tensor, because a write could not reach the whole."""
        with DisableTorchFunctionSubclass(), eagergrad.inference_mode():
            return _shards.local_part(self)

    _local_tensor = property(to_local)

    def full_tensor(self) -> Tensor:
        """The whole, as an ordinary tensor. Every rank must call this, and each gets the gradient of its own part."""
        with DisableTorchFunctionSubclass():
            return _Gather.apply(self)

    @staticmethod
    def from_local(
        local_tensor: Tensor, device_mesh: DeviceMesh | None = None, placements: Sequence[Placement] | None = None
    ) -> DTensor:
        """The tensor of which this rank has `local_tensor`. All parts have one shape, and none may require grad."""
        if local_tensor.requires_grad and eagergrad.is_grad_enabled():
            raise NotImplementedError("eagergrad lacks the gradient of DTensor.from_local")
        return _marked(_shards.assembled(local_tensor, _sharding(local_tensor, device_mesh, placements)))

    def tolist(self) -> Any:
        raise RuntimeError("A DTensor has no local values. Use `to_local()` or `full_tensor()` first.")

    def numpy(self, *, force: bool = False) -> Any:
        return self.tolist()

    def __reduce_ex__(self, protocol: Any = None) -> Any:
        raise NotImplementedError(
            "eagergrad lacks saving a DTensor. Save `full_tensor()`, or the result of "
            "`get_model_state_dict(model, options=StateDictOptions(full_state_dict=True))`."
        )

    storage = __reduce_ex__  # which `save` asks for

    def __deepcopy__(self, memo: dict[int, Any]) -> Any:
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        vars(copy).update(vars(self))
        return copy

    def __repr__(self) -> str:  # type: ignore[override]
        return f"DTensor(local_tensor={self.to_local()}, device_mesh={self.device_mesh}, placements={self.placements})"


def _marked(tensor: Any) -> Any:
    if type(tensor) is Tensor and _shards.is_distributed(tensor):
        tensor.__class__ = DTensor
    return tensor


class _Gather(eagergrad.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tensor: Tensor) -> Tensor:
        ctx.sharding, part = _shards.sharding_of(tensor), _shards.local_part(tensor)
        if _shards.split_dim(ctx.sharding) is None:
            return part
        (rows,) = _shards.group_of(ctx.sharding)._run("full_tensor", _programs.all_gather, [part])
        return _shards.joined(rows, ctx.sharding)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return _shards.own_share(grad, ctx.sharding)


def _whole_world(device_type: str) -> DeviceMesh:
    if not _world.is_initialized():
        _world.init_process_group()
    return init_device_mesh(device_type, (_world.get_world_size(),))


def _sharding(tensor: Tensor, device_mesh: DeviceMesh | None, placements: Sequence[Placement] | None) -> Any:
    mesh = device_mesh or _whole_world(tensor.device.type)
    placements = placements or [Replicate()] * mesh.ndim
    if len(placements) != mesh.ndim:
        raise ValueError("`placements` must have the same length as `device_mesh.ndim`")
    if not isinstance(placements[0], Shard | Replicate):
        raise NotImplementedError(f"eagergrad lacks tensors with the placement {placements[0]}")
    return _shards.sharding_over(
        mesh, range(tensor.ndim)[placements[0].dim] if isinstance(placements[0], Shard) else None
    )


def distribute_tensor(
    tensor: Tensor,
    device_mesh: DeviceMesh | None = None,
    placements: Sequence[Placement] | None = None,
    *,
    src_data_rank: int | None = 0,
) -> DTensor:
    """A leaf with the values that `tensor` has on the rank `src_data_rank`, or with None on each rank itself.

    Args:
        device_mesh: a 1-D mesh, by default of all ranks.
        placements: `[Replicate()]`, the default, or `[Shard(dim)]` for a dim that the ranks divide evenly.
    """
    sharding, whole = _sharding(tensor, device_mesh, placements), tensor.detach()
    group, dim = _shards.group_of(sharding), _shards.split_dim(sharding)
    if dim is not None and tensor.shape[dim] % group.size():
        raise NotImplementedError(
            f"eagergrad lacks uneven shards: {group.size()} ranks, and a size of {whole.size(dim)}"
        )
    if src_data_rank is not None:
        (whole,) = group._run("distribute_tensor", _programs.broadcast, [whole], root=src_data_rank)
    return _marked(_shards.own_share(whole, sharding).requires_grad_(tensor.requires_grad))


_lazy.attach(globals())
