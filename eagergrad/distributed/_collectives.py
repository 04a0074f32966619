"""Collectives on tensors. Every rank of the group makes the same call, and the results are written in place."""

from __future__ import annotations

import datetime
import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import eagergrad
from eagergrad import Tensor
from eagergrad._backend.callers import caller_level
from eagergrad.distributed import _programs, _tracing, _world
from eagergrad.distributed._process_group import ProcessGroup, Work
from eagergrad.distributed._programs import ReduceOp

__all__ = [
    "all_gather", "all_gather_into_tensor", "all_gather_single", "all_reduce", "all_to_all", "all_to_all_single",
    "barrier", "broadcast", "gather", "monitored_barrier", "reduce", "reduce_scatter", "reduce_scatter_single",
    "reduce_scatter_tensor", "scatter",
]  # fmt: skip

_Function = TypeVar("_Function", bound=Callable[..., Any])
_BITWISE = (ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR)


def in_group(function: _Function) -> _Function:
    """Give the function a `ProcessGroup` as its `group`. A rank outside that only warns."""
    place = list(inspect.signature(function).parameters).index("group")

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        is_positional = len(args) > place
        group = _world.resolve(args[place] if is_positional else kwargs.get("group"))
        if group is None:
            message = f"Running {function.__name__} on global rank {_world.get_rank()} which does not belong to the"
            return warnings.warn(f"{message} given group.", stacklevel=caller_level())
        if is_positional:
            return function(*args[:place], group, *args[place + 1 :], **kwargs)
        return function(*args, **{**kwargs, "group": group})

    return cast(_Function, call)


def root_of(group: ProcessGroup, global_rank: int | None, group_rank: int | None, default: int | None = None) -> int:
    """The place in the group of a source or a destination, which may be named either way."""
    if global_rank is not None and group_rank is not None:
        raise ValueError("Can't specify both group_rank and global_rank")
    if group_rank is not None:
        global_rank = _world.get_global_rank(group, group_rank)
    if global_rank is None and (global_rank := default) is None:
        raise ValueError("Must specify global_rank or group_rank")
    return _world.get_group_rank(group, global_rank)


def check_tensor(tensor: Any, name: str) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(
            f"Invalid function argument. Expected parameter `{name}` of type torch.Tensor but got {type(tensor)}."
        )


def _check_parts(parts: Any, name: str, like: Tensor, count: int) -> None:
    """`parts` has a tensor such as `like` for each rank."""
    if not isinstance(parts, list) or not all(isinstance(each, Tensor) for each in parts):
        raise TypeError(f"Invalid function argument. Expected parameter `{name}` of type List[torch.Tensor].")
    if len(parts) != count:
        raise RuntimeError(f"invalid `{name}`: expected length {count}, got {len(parts)}")
    for index, part in enumerate(parts):
        if part.dtype is not like.dtype:
            raise ValueError(f"Invalid usage of tensors with different dtypes: found {part.dtype} and {like.dtype}")
        if part.shape != like.shape and not part.numel() == like.numel() == 1:
            sizes = f"expected {list(like.shape)}, got {list(part.shape)}"
            raise RuntimeError(f"invalid tensor size at index {index} of `{name}` ({sizes})")


def _check_whole(whole: Tensor, part: Tensor, count: int) -> None:
    """`whole` is `count` tensors such as `part`, concatenated or stacked."""
    check_tensor(whole, "the whole")
    check_tensor(part, "the part")
    if whole.dtype is not part.dtype:
        raise RuntimeError(f"output tensor must have the same type as input tensor: {whole.dtype} and {part.dtype}")
    if whole.numel() != count * part.numel():
        raise RuntimeError(f"invalid tensor size: {list(whole.shape)} is not {count} ranks' {list(part.shape)}")


def _check_reduction(tensor: Tensor, op: Any, name: str = "tensor") -> None:
    check_tensor(tensor, name)
    if not isinstance(op, ReduceOp):
        raise TypeError(f"Expected a ReduceOp as the op, but got {op!r}")
    is_inexact = tensor.is_floating_point() or tensor.is_complex()
    if tensor.is_complex() and op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ValueError(f"A reduction does not support {op} on complex tensors")
    if (op in _BITWISE and is_inexact) or (op is ReduceOp.AVG and not is_inexact):
        raise RuntimeError(f"Cannot use {op} with {tensor.dtype}")


def _rows(results: list[Tensor]) -> Sequence[Tensor]:
    return results[0].unbind()


def _stacked(parts: Sequence[Tensor], like: Tensor) -> Tensor:
    return eagergrad.stack([part.detach().reshape(like.shape) for part in parts])


@in_group
def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False) -> Work | None:
    """Replace `tensor`, on every rank, by the reduction of all ranks' tensors. Autograd does not see it.

    Args:
        tensor: of the same shape and dtype on every rank, or else all of them raise.
        op: how to combine them.
        group: the ranks that take part, or None for all.
        async_op: return a `Work` at once, rather than None when it is done.

    Example:
        >>> total = loss.detach().clone()  # doctest: +SKIP
        >>> dist.all_reduce(total, dist.ReduceOp.AVG)  # doctest: +SKIP
    """
    _check_reduction(tensor, op)
    return group._run_into("all_reduce", _programs.all_reduce, [tensor], [tensor], async_op, op=op)


@in_group
def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Any = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """`all_reduce`, whose result only the global rank `dst`, or the group's `group_dst`, keeps."""
    _check_reduction(tensor, op)
    root = root_of(group, dst, group_dst)
    outputs = [tensor] if group.rank() == root else []
    return group._run_into(f"reduce to {root}", _programs.all_reduce, [tensor], outputs, async_op, op=op)


@in_group
def broadcast(
    tensor: Tensor, src: int | None = None, group: Any = None, async_op: bool = False, group_src: int | None = None
) -> Work | None:
    """Replace `tensor` by that of the global rank `src`, or of the group's `group_src`. See `all_reduce`."""
    check_tensor(tensor, "tensor")
    root = root_of(group, src, group_src)
    outputs = [] if group.rank() == root else [tensor]
    return group._run_into("broadcast", _programs.broadcast, [tensor], outputs, async_op, root=root)


@in_group
def all_gather(tensor_list: list[Tensor], tensor: Tensor, group: Any = None, async_op: bool = False) -> Work | None:
    """Fill `tensor_list[i]` with rank `i`'s `tensor`. All have one shape and dtype. See `all_reduce`."""
    check_tensor(tensor, "tensor")
    _check_parts(tensor_list, "tensor_list", tensor, group.size())
    return group._run_into("all_gather", _programs.all_gather, [tensor], tensor_list, async_op, _rows)


@in_group
def all_gather_single(
    output_tensor: Tensor, input_tensor: Tensor, group: Any = None, async_op: bool = False
) -> Work | None:
    """`all_gather` into one tensor, which has the ranks' inputs concatenated or stacked along its first dim."""
    _check_whole(output_tensor, input_tensor, group.size())
    return group._run_into("all_gather", _programs.all_gather, [input_tensor], [output_tensor], async_op)


@in_group
def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int | None = None,
    group: Any = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """`all_gather`, where only the global rank `dst` (0 by default), or the group's `group_dst`, gives a list."""
    check_tensor(tensor, "tensor")
    root = root_of(group, dst, group_dst, 0)
    check_only_root_gives(gather_list, "gather_list", group.rank() == root, "destination")
    if gather_list:
        _check_parts(gather_list, "gather_list", tensor, group.size())
    return group._run_into(f"gather to {root}", _programs.all_gather, [tensor], gather_list or [], async_op, _rows)


def check_only_root_gives(given: Any, name: str, is_root: bool, role: str) -> None:
    if is_root and not given:
        raise ValueError(f"Argument ``{name}`` must be specified on {role} rank.")
    if given and not is_root:
        raise ValueError(f"Argument ``{name}`` must NOT be specified on non-{role} ranks.")


@in_group
def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor] | None = None,
    src: int | None = None,
    group: Any = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Fill rank `i`'s `tensor` with `scatter_list[i]`, which only `src` (0 by default) or `group_src` gives."""
    check_tensor(tensor, "tensor")
    root = root_of(group, src, group_src, 0)
    check_only_root_gives(scatter_list, "scatter_list", group.rank() == root, "source")
    parts = scatter_list or [tensor] * group.size()
    _check_parts(parts, "scatter_list", tensor, group.size())
    return group._run_into(
        f"scatter from {root}", _programs.all_to_all, [_stacked(parts, tensor)], [tensor], async_op,
        lambda results: [results[0][root]],
    )  # fmt: skip


@in_group
def reduce_scatter(
    output: Tensor, input_list: list[Tensor], op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Work | None:
    """Fill rank `i`'s `output` with the reduction of all ranks' `input_list[i]`. See `all_reduce`."""
    check_tensor(output, "output")
    _check_parts(input_list, "input_list", output, group.size())
    return reduce_scatter_single(output, _stacked(input_list, output), op, group, async_op)


@in_group
def reduce_scatter_single(
    output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None, async_op: bool = False
) -> Work | None:
    """`reduce_scatter` of one tensor, which has the ranks' parts concatenated or stacked along its first dim."""
    _check_reduction(output, op, "output")
    _check_whole(input, output, group.size())
    rows = input.detach().reshape(group.size(), *output.shape)
    return group._run_into("reduce_scatter", _programs.reduce_scatter, [rows], [output], async_op, op=op)


@in_group
def all_to_all(
    output_tensor_list: list[Tensor], input_tensor_list: list[Tensor], group: Any = None, async_op: bool = False
) -> Work | None:
    """Send `input_tensor_list[i]` to rank `i`, and fill `output_tensor_list[i]` from it. All have one shape."""
    like = input_tensor_list[0]
    _check_parts(input_tensor_list, "input_tensor_list", like, group.size())
    _check_parts(output_tensor_list, "output_tensor_list", like, group.size())
    rows = _stacked(input_tensor_list, like)
    return group._run_into("all_to_all", _programs.all_to_all, [rows], output_tensor_list, async_op, _rows)


@in_group
def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: Any = None,
    async_op: bool = False,
) -> Work | None:
    """`all_to_all` on the parts of two tensors. They are split along their first dim, evenly or by the sizes given."""
    check_tensor(output, "output")
    check_tensor(input, "input")
    count = group.size()
    sent, received = _split_sizes(input, input_split_sizes, count), _split_sizes(output, output_split_sizes, count)
    if output.dtype is not input.dtype or output.shape[1:] != input.shape[1:]:
        raise RuntimeError("all_to_all_single: the input and the output may differ only in the size of their first dim")
    _tracing.refuse("all_to_all_single")
    # XLA's parts are all of one size, so each is padded to the longest that any rank has.
    sizes = group._run("all_to_all_single", _programs.all_gather, [eagergrad.tensor([sent, received], device="cpu")])[0]
    if not eagergrad.equal(sizes[:, 0], sizes[:, 1].T):
        raise RuntimeError(f"all_to_all_single: ranks send {sizes[:, 0].tolist()}, but expect {sizes[:, 1].tolist()}")
    rows = input.new_zeros(count, int(sizes.max()), *input.shape[1:])
    for row, part in zip(rows.unbind(), input.detach().split(sent), strict=True):
        row[: len(part)] = part

    def unpadded(results: list[Tensor]) -> list[Tensor]:
        return [eagergrad.cat([row[:size] for row, size in zip(results[0], received, strict=True)])]

    return group._run_into("all_to_all_single", _programs.all_to_all, [rows], [output], async_op, unpadded)


def _split_sizes(tensor: Tensor, given: Sequence[int] | None, count: int) -> list[int]:
    sizes = list(map(int, given or [len(tensor) // count] * count))
    if len(sizes) != count or sum(sizes) != len(tensor):
        raise RuntimeError(f"Split sizes {sizes} do not share a first dim of {len(tensor)} among {count} ranks")
    return sizes


@in_group
def barrier(
    group: Any = None, async_op: bool = False, device_ids: Any = None, timeout: datetime.timedelta | None = None
) -> Work | None:
    """Wait until every rank has called this, for at most `timeout` or the group's. `device_ids` is only a hint."""
    if timeout is not None:
        group = ProcessGroup(group._channel, group._backend, timeout, group.group_name)
    return group._run_into("barrier", _programs.all_gather, [], [], async_op)


def monitored_barrier(
    group: Any = None, timeout: datetime.timedelta | None = None, wait_all_ranks: bool = False
) -> None:
    """`barrier`. Its error names the whole group rather than the late ranks, whatever `wait_all_ranks` is."""
    barrier(group, timeout=timeout)


all_gather_into_tensor, reduce_scatter_tensor = all_gather_single, reduce_scatter_single
