"""Spreading one rank's model to the others."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence

from eagergrad import Tensor, _lazy
from eagergrad.distributed import _programs
from eagergrad.distributed._process_group import ProcessGroup, overwrite
from eagergrad.nn import Module

__all__: list[str] = []


def _buckets(tensors: Sequence[Tensor], most_bytes: int) -> Iterator[list[Tensor]]:
    """Runs of tensors on one device, each of which travels as one message."""
    bucket: list[Tensor] = []
    filled = 0
    for tensor in tensors:
        if bucket and (filled >= most_bytes or tensor.device is not bucket[0].device):
            yield bucket
            bucket, filled = [], 0
        bucket.append(tensor)
        filled += tensor.numel() * tensor.element_size()
    if bucket:
        yield bucket


def _broadcast_in_buckets(tensors: Sequence[Tensor], group: ProcessGroup, most_bytes: int, root: int = 0) -> None:
    for bucket in _buckets(tensors, most_bytes):
        copies = group._run("the broadcast of a module's state", _programs.broadcast, bucket, root=root)
        for tensor, copy in zip(bucket, copies, strict=True):
            overwrite(tensor, copy)


def _sync_module_states(
    module: Module,
    process_group: ProcessGroup,
    broadcast_bucket_size: int,
    src: int,
    params_and_buffers_to_ignore: Container[str],
    broadcast_buffers: bool = True,
) -> None:
    """Give every rank the parameters and buffers of the group's rank `src`. Lightning calls this too."""
    named = [*module.named_parameters(), *(module.named_buffers() if broadcast_buffers else ())]
    tensors = [tensor for name, tensor in named if name not in params_and_buffers_to_ignore]
    _broadcast_in_buckets(tensors, process_group, broadcast_bucket_size, src)


_lazy.attach(globals())
