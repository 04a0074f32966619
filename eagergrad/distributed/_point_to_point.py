"""Messages from one rank to another. Each is a permutation over the group's mesh that only those two launch."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from eagergrad import Tensor
from eagergrad._core import host
from eagergrad.distributed import _tracing, _world
from eagergrad.distributed._channel import DistBackendError
from eagergrad.distributed._collectives import check_tensor, in_group, root_of
from eagergrad.distributed._process_group import ProcessGroup, Work, overwrite, tensor_of

__all__ = ["P2POp", "batch_isend_irecv", "irecv", "isend", "recv", "send"]


def _describe(tensor: Tensor, tag: int) -> str:
    return f"{tensor.numel()} elements of {tensor.dtype} with tag {tag}"


def _peer(group: ProcessGroup, tensor: Tensor, global_rank: int | None, group_rank: int | None) -> int:
    _tracing.refuse("A message to one rank")
    check_tensor(tensor, "tensor")
    group._check_usable("A message to one rank")
    if (peer := root_of(group, global_rank, group_rank)) == group.rank():
        raise ValueError("Invalid rank: a rank cannot send to itself, or receive from itself.")
    return peer


@in_group
def isend(
    tensor: Tensor, dst: int | None = None, group: Any = None, tag: int = 0, group_dst: int | None = None
) -> Work | None:
    """Start to send `tensor` to the global rank `dst`, or the group's `group_dst`, and return the `Work`."""
    route = group.rank(), _peer(group, tensor, dst, group_dst)
    text, payload, channel = _describe(tensor, tag), host.download(tensor).reshape(-1).view(np.uint8), group._channel

    def transmit() -> list[Tensor]:
        channel.carry(route, text, payload)
        return []

    return Work(group, "send", channel.submit(transmit, route))


@in_group
def irecv(
    tensor: Tensor, src: int | None = None, group: Any = None, tag: int = 0, group_src: int | None = None
) -> Work | None:
    """Start to fill `tensor` with the next message from `src`, or the group's `group_src`, and return the `Work`.

    Messages arrive in the order in which they were sent. It raises if the next has another size, dtype or `tag`.
    """
    if src is None and group_src is None:
        if group.size() != 2:
            raise NotImplementedError("eagergrad lacks receiving from any rank. Name the source.")
        group_src = 1 - group.rank()
    route, expected = (_peer(group, tensor, src, group_src), group.rank()), _describe(tensor, tag)

    def receive() -> list[Tensor]:
        text, payload = group._channel.carry(route)
        if text != expected:
            raise DistBackendError(f"recv expected {expected}, but the next message has {text}")
        overwrite(tensor, tensor_of(payload.view(tensor.dtype._numpy), tensor.device))
        return [tensor]

    return Work(group, "recv", group._channel.submit(receive, route))


@in_group
def send(tensor: Tensor, dst: int | None = None, group: Any = None, tag: int = 0, group_dst: int | None = None) -> None:
    """`isend`, and wait until the other rank has received it."""
    if work := isend(tensor, dst, group, tag, group_dst):
        work.wait()


@in_group
def recv(tensor: Tensor, src: int | None = None, group: Any = None, tag: int = 0, group_src: int | None = None) -> int:
    """`irecv`, and wait for it. It returns the sender's global rank."""
    if work := irecv(tensor, src, group, tag, group_src):
        work.wait()
    return _world.get_global_rank(group, 1 - group.rank() if group_src is None else group_src) if src is None else src


@dataclasses.dataclass
class P2POp:
    """A call of `isend` or `irecv`, for `batch_isend_irecv`."""

    op: Callable[..., Any]
    tensor: Tensor
    peer: int | None = None
    group: Any = None
    tag: int = 0
    group_peer: int | None = None


def batch_isend_irecv(p2p_op_list: list[P2POp]) -> list[Work]:
    """Start each, and return their `Work`s."""
    if any(each.op not in (isend, irecv) for each in p2p_op_list):
        raise ValueError("Invalid ``op``. Expected ``torch.distributed.isend`` or ``torch.distributed.irecv``.")
    return [each.op(each.tensor, each.peer, each.group, each.tag, each.group_peer) for each in p2p_op_list]
