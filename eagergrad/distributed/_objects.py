"""Collectives on Python objects. They are pickled, so a rank can run any code in the others."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np

from eagergrad._backend import devices
from eagergrad._core import host
from eagergrad.distributed import _programs, _tracing
from eagergrad.distributed._collectives import check_only_root_gives, in_group, root_of
from eagergrad.distributed._process_group import ProcessGroup

__all__ = ["all_gather_object", "broadcast_object_list", "gather_object", "scatter_object_list"]

_LEAST_BYTES = 1024


def exchange(group: ProcessGroup, name: str, value: Any, root: int | None = None) -> list[Any]:
    """Every rank's `value`, or a list of only the root's."""
    _tracing.refuse(name)
    pickled = pickle.dumps(value if root in (None, group.rank()) else None)
    sizes = group._run(name, _programs.all_gather, [host.upload(np.array(len(pickled)), devices.CPU)])[0].tolist()
    # Few sizes mean few programs to compile. Unpickling ignores the padding.
    size = max(_LEAST_BYTES, 1 << (max(sizes) - 1).bit_length())
    padded = host.upload(np.frombuffer(pickled.ljust(size, b"\0"), np.uint8), devices.CPU)
    if root is None:
        return [pickle.loads(row.data) for row in host.download(group._run(name, _programs.all_gather, [padded])[0])]
    return [pickle.loads(host.download(group._run(name, _programs.broadcast, [padded], root=root)[0]).data)]


def _fill(target: list[Any], values: list[Any], name: str) -> None:
    if len(target) < len(values):
        raise IndexError(f"`{name}` has room for {len(target)} objects, but {len(values)} arrived")
    target[: len(values)] = values


@in_group
def all_gather_object(object_list: list[Any], obj: Any, group: Any = None) -> None:
    """Set `object_list[i]` to a copy of rank `i`'s `obj`, which may be anything that can be pickled.

    Example:
        >>> names = [None] * dist.get_world_size()  # doctest: +SKIP
        >>> dist.all_gather_object(names, f"rank {dist.get_rank()}")  # doctest: +SKIP
    """
    _fill(object_list, exchange(group, "all_gather_object", obj), "object_list")


@in_group
def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Any = None,
    group_dst: int | None = None,
) -> None:
    """`all_gather_object`, where only the global rank `dst` (0 by default), or the group's `group_dst`, has a list."""
    root = root_of(group, dst, group_dst, 0)
    check_only_root_gives(object_gather_list, "gather_list", group.rank() == root, "destination")
    gathered = exchange(group, f"gather_object to {root}", obj)
    if object_gather_list:
        _fill(object_gather_list, gathered, "object_gather_list")


@in_group
def broadcast_object_list(
    object_list: list[Any], src: int | None = None, group: Any = None, device: Any = None, group_src: int | None = None
) -> None:
    """Replace the items by copies of those of `src` (0 by default) or `group_src`. `device` is only a hint."""
    root = root_of(group, src, group_src, 0)
    (received,) = exchange(group, "broadcast_object_list", list(object_list), root)
    if group.rank() != root:
        _fill(object_list, received, "object_list")


@in_group
def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: Any = None,
    group_src: int | None = None,
) -> None:
    """Set the first item of rank `i`'s output list to item `i` of the input list of `src` or `group_src`."""
    if not isinstance(scatter_object_output_list, list) or not scatter_object_output_list:
        raise ValueError("Expected argument scatter_object_output_list to be a list of size at least 1.")
    (received,) = exchange(group, "scatter_object_list", scatter_object_input_list, root_of(group, src, group_src, 0))
    if received is None or len(received) != group.size():
        raise ValueError(f"The source rank must give a scatter_object_input_list of {group.size()} objects")
    scatter_object_output_list[0] = received[group.rank()]
