"""The groups that this process knows: making them, asking about them, and destroying them."""

from __future__ import annotations

import contextlib
import datetime
import os
from collections.abc import Sequence
from typing import Any

import jax

import eagergrad
from eagergrad._backend import devices
from eagergrad.distributed import _exit, _programs, _rendezvous, _tracing
from eagergrad.distributed._channel import Channel, DistBackendError
from eagergrad.distributed._process_group import ProcessGroup
from eagergrad.distributed.constants import default_pg_timeout

__all__ = [
    "Backend", "GroupMember", "destroy_process_group", "get_backend", "get_global_rank", "get_group_rank",
    "get_process_group_ranks", "get_rank", "get_world_size", "group", "init_process_group", "is_initialized",
    "new_group",
]  # fmt: skip


class Backend(str):
    """The names of the backends. `Backend("GLOO")` is "gloo"."""

    UNDEFINED, GLOO, NCCL, MPI, UCC, XCCL = "undefined", "gloo", "nccl", "mpi", "ucc", "xccl"
    default_device_backend_map = {"cpu": GLOO, "cuda": NCCL}  # noqa: RUF012

    def __new__(cls, name: str) -> Any:
        if not isinstance(name, str):
            raise ValueError("Backend constructor parameter must be string-ish")
        return name.lower()


class GroupMember:
    """`WORLD` is the group of all ranks, once there is one. `new_group` gives `NON_GROUP_MEMBER` to those left out."""

    WORLD: ProcessGroup | None = None
    NON_GROUP_MEMBER = -100


group = GroupMember


class _World:
    def __init__(self, meeting: _rendezvous.Meeting) -> None:
        self.meeting = meeting
        self.everyone = tuple(range(meeting.size))
        # Groups of the same ranks share a channel, as they share XLA's connections.
        self.channels: dict[tuple[int, ...], Channel | None] = {}  # None for those without this rank
        self.accelerators: list[int] = []  # each rank's index, if collectives run on them
        self.groups: list[ProcessGroup] = []

    def add_group(self, ranks: tuple[int, ...], backend: str, timeout: datetime.timedelta) -> ProcessGroup | None:
        if ranks not in self.channels:
            self.channels[ranks] = Channel(ranks, self.meeting.rank) if self.meeting.rank in ranks else None
            self.reconnect(timeout)
        if (channel := self.channels[ranks]) is None:
            return None
        self.groups.append(ProcessGroup(channel, backend, timeout, str(len(self.groups))))
        return self.groups[-1]

    def reconnect(self, timeout: datetime.timedelta) -> None:
        self.finish_collectives()
        with _rendezvous.coordinated(
            self.meeting, (self.groups[0]._timeout if self.groups else timeout).total_seconds()
        ):
            for ranks in self.channels:
                self._connect(ranks)

    def _connect(self, ranks: tuple[int, ...]) -> None:
        def device(kind: str, rank: int, index: int) -> Any:
            return jax.local_devices(rank, devices.available(kind)[0].client)[index]

        if (channel := self.channels[ranks]) is not None:
            chosen = {"cpu": [device("cpu", rank, 0) for rank in ranks]}
            if self.accelerators and (kind := devices.accelerator_type()):
                chosen[kind] = [device(kind, rank, self.accelerators[rank]) for rank in ranks]
            channel.connect(chosen)

    def finish_collectives(self) -> None:
        for each in self.groups:
            for future, channel in list(_exit.unfinished.items()):
                if channel is each._channel and channel.failure is None and not future.done():
                    channel.wait(future, "a collective", each._timeout.total_seconds())


_world: _World | None = None


def make_way_for_partitioned_ops() -> None:
    """XLA adds collectives of its own to those, on the same connections. Ranks must start them all in one order."""
    if _world is not None:
        _world.finish_collectives()
    _tracing.partitioned_ops.may_be_running = True


def is_initialized() -> bool:
    """Whether `init_process_group` has been called, and `destroy_process_group` has not undone it."""
    return GroupMember.WORLD is not None


def _get_default_group() -> ProcessGroup:
    if GroupMember.WORLD is None:
        raise ValueError("Default process group has not been initialized, please make sure to call init_process_group.")
    return GroupMember.WORLD


def resolve(group: Any) -> ProcessGroup | None:
    """The group that an argument stands for, or None if this rank is not in it."""
    if group is None:
        return _get_default_group()
    if isinstance(group, ProcessGroup):
        return group
    if isinstance(group, int) and group == GroupMember.NON_GROUP_MEMBER:
        return None
    raise TypeError(f"Expected a ProcessGroup or None as the group, but got {type(group).__name__}")


def member_of(group: Any) -> ProcessGroup:
    if (found := resolve(group)) is None:
        raise ValueError("Invalid process group specified: this rank is not part of it")
    return found


def _checked_backend(backend: str | None) -> str:
    name = Backend(backend or ("gloo" if devices.accelerator_type() is None else "cpu:gloo,cuda:nccl"))
    for each in (part.rpartition(":")[2] for part in name.split(",")):
        if each not in ("gloo", "nccl"):
            raise ValueError(f"Invalid backend: '{each}'. eagergrad lacks every backend but gloo and nccl.")
    if name == "nccl" and not devices.available("cuda"):
        raise RuntimeError("Distributed package doesn't have NCCL built in: JAX finds no GPU. Use the backend 'gloo'.")
    return name


def _checked_timeout(timeout: datetime.timedelta | None) -> datetime.timedelta:
    if not isinstance(timeout, datetime.timedelta | None):
        raise TypeError(f"Expected timeout argument to be of type datetime.timedelta, got {timeout}")
    return default_pg_timeout if timeout is None else timeout


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: datetime.timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Connect this process to the other ranks. It returns once all have called it. Existing tensors stay valid.

    Args:
        backend: "gloo" sends everything through the host. "nccl", or None, sends an accelerator's tensors directly.
        init_method: "env://" (the default) reads `MASTER_ADDR`, `MASTER_PORT`, `RANK` and `WORLD_SIZE`, which
            `eagergrad run --nproc-per-node` sets. "tcp://HOST:PORT" and "file://PATH" need `rank` and `world_size`.
        timeout: how long this call, and each collective, waits for the other ranks. 30 minutes by default.
        device_id: this rank's accelerator. By default it is the one numbered `LOCAL_RANK`.
        store: must be None.
        group_name, pg_options: hints, which change nothing.

    Example:
        >>> dist.init_process_group("gloo")  # doctest: +SKIP
        >>> total = torch.tensor(dist.get_rank())  # doctest: +SKIP
        >>> dist.all_reduce(total)  # doctest: +SKIP
    """
    global _world
    _tracing.refuse("init_process_group")
    if is_initialized():
        raise ValueError("trying to initialize the default process group twice!")
    if store is not None:
        raise NotImplementedError("eagergrad lacks stores. Give init_process_group an init_method.")
    backend, timeout, init_method = _checked_backend(backend), _checked_timeout(timeout), init_method or "env://"
    world = _World(_rendezvous.arrange(init_method, rank, world_size, timeout.total_seconds()))
    everyone = world.add_group(world.everyone, backend, timeout)
    assert everyone is not None
    _rendezvous.forget(init_method, world.meeting.rank)
    # This is also a barrier, after which the coordinator's port is free for the next meeting.
    own = eagergrad.tensor(_accelerator_index(device_id, world.meeting.rank), device="cpu")
    indices = everyone._run("init_process_group", _programs.all_gather, [own])[0].tolist()
    if backend != "gloo" and min(indices) >= 0:
        world.accelerators = indices
        world.reconnect(timeout)
    _world, GroupMember.WORLD = world, everyone


def _accelerator_index(device_id: Any, rank: int) -> int:
    if (kind := devices.accelerator_type()) is None:
        return -1
    index = None if device_id is None else eagergrad.device(device_id).index
    return int(os.environ.get("LOCAL_RANK", rank)) % len(devices.available(kind)) if index is None else index


def new_group(
    ranks: Sequence[int] | None = None,
    timeout: datetime.timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
) -> Any:
    """A group of some ranks. Every rank must call this, in the same order, even one that is left out.

    Args:
        ranks: the members, or None for all. The others get `GroupMember.NON_GROUP_MEMBER`.
        timeout: of the group's collectives.
        backend: by default that of `init_process_group`.
        use_local_synchronization: must be False.
        pg_options, group_desc, device_id: hints, which change nothing.
    """
    _tracing.refuse("new_group")
    everyone = _get_default_group()
    assert _world is not None
    if use_local_synchronization:
        raise NotImplementedError("eagergrad lacks use_local_synchronization: every rank must call new_group")
    members = _world.everyone if ranks is None else tuple(sorted(map(int, ranks)))
    if len(set(members)) < len(members):
        raise ValueError(f"ranks list must not contain duplicate entries, got {list(members)}")
    if not set(members) <= set(_world.everyone):
        raise ValueError(f"The new group's rank should be within the world_size of {everyone.size()}: {list(members)}")
    backend, timeout = _checked_backend(backend or everyone._backend), _checked_timeout(timeout)
    if members not in _world.channels:
        everyone._run(f"new_group{list(members)}", _programs.all_gather, [])
    return _world.add_group(members, backend, timeout) or GroupMember.NON_GROUP_MEMBER


def destroy_process_group(group: Any = None) -> None:
    """Finish a group's collectives and end it. With None it ends every group, so that another can be initialized."""
    global _world
    if (ended := resolve(group)) is None or _world is None:
        return
    with contextlib.suppress(DistBackendError):
        _world.finish_collectives()
    ended._is_destroyed = True
    if ended is GroupMember.WORLD:
        for each in _world.groups:
            each._is_destroyed = True
            each._channel.close()
        _world = GroupMember.WORLD = None


def get_rank(group: Any = None) -> int:
    """This process's place in the group, or -1 if it is not a member."""
    return -1 if (found := resolve(group)) is None else found.rank()


def get_world_size(group: Any = None) -> int:
    """The number of ranks in the group, or -1 if this process is not a member."""
    return -1 if (found := resolve(group)) is None else found.size()


def get_backend(group: Any = None) -> str:
    """The name of the group's backend."""
    return member_of(group)._backend


def get_process_group_ranks(group: Any) -> list[int]:
    """The global ranks of the group's members."""
    return list(member_of(group)._channel.ranks)


def get_group_rank(group: Any, global_rank: int) -> int:
    """The place in the group of a global rank."""
    if global_rank not in (ranks := get_process_group_ranks(group)):
        raise ValueError(f"Global rank {global_rank} is not part of group {ranks}")
    return ranks.index(global_rank)


def get_global_rank(group: Any, group_rank: int) -> int:
    """The global rank of a place in the group."""
    if not 0 <= group_rank < len(ranks := get_process_group_ranks(group)):
        raise ValueError(f"Group rank {group_rank} is not part of group {ranks}")
    return ranks[group_rank]
