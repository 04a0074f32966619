"""Batches of sequences of different lengths: padding them, and packing them for the recurrent layers."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad._backend.devices import CPU
from eagergrad._core import host
from eagergrad._ops.nn import packing
from eagergrad._ops.nn.padding import constant_pad_nd

__all__ = [
    "PackedSequence", "invert_permutation", "pack_padded_sequence", "pack_sequence", "pad_packed_sequence",
    "pad_sequence", "unpack_sequence", "unpad_sequence",
]  # fmt: skip


class _Fields(NamedTuple):
    data: Tensor
    batch_sizes: Tensor
    sorted_indices: Tensor | None
    unsorted_indices: Tensor | None


def _conversion(method: str) -> Callable[..., PackedSequence]:
    def convert(self: PackedSequence, *args: Any, **kwargs: Any) -> PackedSequence:
        """The `Tensor` method, on `data`. The indices follow it to its device."""
        data = getattr(self.data, method)(*args, **kwargs)
        if data is self.data:
            return self
        indices = (each if each is None else each.to(data.device) for each in self[2:])
        return type(self)(data, self.batch_sizes, *indices)

    convert.__name__ = method
    return convert


class PackedSequence(_Fields):
    """The first element of every sequence, then every second one, and so on, with the longest sequence first.

    `batch_sizes`, always on the CPU, counts the sequences at each step. The indices map to and from the caller's order.
    """

    def __new__(
        cls,
        data: Any,
        batch_sizes: Tensor | None = None,
        sorted_indices: Tensor | None = None,
        unsorted_indices: Tensor | None = None,
    ) -> Self:
        if batch_sizes is None:
            if not isinstance(data, list | tuple) or len(data) != 2:
                raise AssertionError("Expected data to be a list or tuple of length 2 when batch_sizes is None")
            data, batch_sizes = data
        assert batch_sizes is not None
        if batch_sizes.device.type != "cpu":
            raise ValueError("batch_sizes should always be on CPU. Make a PackedSequence with pack_padded_sequence.")
        if unsorted_indices is None:
            unsorted_indices = invert_permutation(sorted_indices)
        return super().__new__(cls, data, batch_sizes, sorted_indices, unsorted_indices)

    to, cpu, cuda, pin_memory = map(_conversion, ("to", "cpu", "cuda", "pin_memory"))
    double, float, half = map(_conversion, ("double", "float", "half"))
    long, int, short, char, byte = map(_conversion, ("long", "int", "short", "char", "byte"))

    @property
    def is_cuda(self) -> bool:
        return self.data.is_cuda

    def is_pinned(self) -> bool:
        return self.data.is_pinned()


def invert_permutation(permutation: Tensor | None) -> Tensor | None:
    """The indices that undo a permutation."""
    return None if permutation is None else permutation.argsort()


def _lengths_on_host(lengths: Tensor | Sequence[int]) -> np.ndarray[Any, Any]:
    on_cpu = not isinstance(lengths, Tensor) or lengths.device.type == "cpu"
    values = np.array(lengths.tolist() if isinstance(lengths, Tensor) else list(map(int, lengths)), np.int64)
    if values.ndim != 1 or not on_cpu:
        raise RuntimeError(f"'lengths' argument should be a 1D CPU int64 tensor, but got {lengths!r}")
    return values


def pack_padded_sequence(
    input: Tensor, lengths: Tensor | Sequence[int], batch_first: bool = False, enforce_sorted: bool = True
) -> PackedSequence:
    """Drop the padding of a batch, so that a recurrent layer stops at each sequence's end.

    Args:
        input: (longest, batch, ...), or (batch, longest, ...) if `batch_first`.
        lengths: a list, or a tensor on the CPU, with each sequence's length.
        enforce_sorted: require that the lengths do not increase. False takes any order.

    Example:
        >>> packed = nn.utils.rnn.pack_padded_sequence(torch.tensor([[1, 2], [3, 0]]), [2, 1], batch_first=True)
        >>> packed.data
        tensor([1, 3, 2])
        >>> nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)
        (tensor([[1, 2],
                [3, 0]]), tensor([2, 1]))
    """
    counts = _lengths_on_host(lengths)
    if not input.numel():
        raise RuntimeError("Cannot pack empty tensors.")
    input = input.transpose(0, 1) if batch_first else input
    if len(counts) != input.size(1):
        raise RuntimeError(
            f"Expected `len(lengths)` to be equal to batch_size, but got {len(counts)} (batch_size={input.size(1)})"
        )
    if counts.min() <= 0:
        raise RuntimeError(
            "Length of all samples has to be greater than 0, but found an element in 'lengths' that is <= 0"
        )
    if counts.max() > input.size(0):
        raise RuntimeError(f"Expected lengths of at most the {input.size(0)} padded steps, but got {counts.max()}")
    indices: list[Tensor] = []
    if not enforce_sorted:
        order = np.argsort(-counts, kind="stable")
        counts, indices = counts[order], [host.upload(each, input.device) for each in (order, np.argsort(order))]
        input = input.index_select(1, indices[0])
    elif (np.diff(counts) > 0).any():
        raise RuntimeError(
            "`lengths` array must be sorted in decreasing order when `enforce_sorted` is True. "
            "Pass `enforce_sorted=False` to have it sorted."
        )
    live = np.arange(counts[0])[:, None] < counts
    return PackedSequence(packing.packed(input, live), host.upload(live.sum(1), CPU), *indices)


def pad_packed_sequence(
    sequence: PackedSequence, batch_first: bool = False, padding_value: float = 0.0, total_length: int | None = None
) -> tuple[Tensor, Tensor]:
    """The inverse of `pack_padded_sequence`: the padded batch in the caller's order, and the lengths."""
    live = packing.live_steps(sequence.data, sequence.batch_sizes)
    if total_length is not None:
        if total_length < len(live):
            raise ValueError(
                "Expected total_length to be at least the length of the longest sequence in input, "
                f"but got total_length={total_length} and max sequence length being {len(live)}"
            )
        live = np.pad(live, ((0, total_length - len(live)), (0, 0)))
    batch, lengths = packing.padded(sequence.data, live, padding_value), host.upload(live.sum(0), CPU)
    batch, order = batch.transpose(0, 1) if batch_first else batch, sequence.unsorted_indices
    if order is None:
        return batch.contiguous(), lengths
    return batch.index_select(0 if batch_first else 1, order), lengths.index_select(0, order.cpu())


def pad_sequence(
    sequences: Iterable[Tensor], batch_first: bool = False, padding_value: float = 0.0, padding_side: str = "right"
) -> Tensor:
    """Stack tensors of different lengths, padding each to the longest.

    Args:
        sequences: tensors of shape (length, ...), which differ only in their lengths.
        batch_first: give (batch, longest, ...) in place of (longest, batch, ...).
        padding_value: what to pad with.
        padding_side: "right" or "left".

    Example:
        >>> nn.utils.rnn.pad_sequence([torch.tensor([1, 2, 3]), torch.tensor([4])], batch_first=True)
        tensor([[1, 2, 3],
                [4, 0, 0]])
    """
    if not isinstance(sequences, Iterable):
        raise RuntimeError(
            f"pad_sequence: Expected iterable for input sequences, but got arg of type: {type(sequences)}"
        )
    members = list(sequences)
    if not members:
        raise RuntimeError("received an empty list of sequences")
    if padding_side not in ("left", "right"):
        raise RuntimeError(f"Expected padding_side to be one of left or right, but got {padding_side}.")
    longest = max(each.size(0) for each in members)

    # One by one, so that a new mix of known lengths compiles nothing.
    def padded(member: Tensor) -> Tensor:
        missing, member = longest - len(member), member.to(members[0].dtype)
        widths = (missing, 0) if padding_side == "left" else (0, missing)
        return constant_pad_nd(member, (0, 0) * (member.ndim - 1) + widths, padding_value) if missing else member

    return eagergrad.stack(list(map(padded, members)), 0 if batch_first else 1)


def unpad_sequence(padded_sequences: Tensor, lengths: Tensor, batch_first: bool = False) -> list[Tensor]:
    """The inverse of `pad_sequence`. As in PyTorch, it leaves its argument transposed to batch first."""
    members = padded_sequences.unbind(0 if batch_first else 1)
    sequences = [member[:length].clone() for member, length in zip(members, lengths.tolist(), strict=True)]
    is_fixed = padded_sequences._is_alias or (padded_sequences.requires_grad and padded_sequences.is_leaf)
    if not (batch_first or is_fixed):  # those two would refuse the change
        padded_sequences.transpose_(0, 1)
    return sequences


def pack_sequence(sequences: Sequence[Tensor], enforce_sorted: bool = True) -> PackedSequence:
    """Pack tensors (L, ...) of different lengths."""
    lengths = [each.size(0) for each in sequences]
    return pack_padded_sequence(pad_sequence(sequences), lengths, enforce_sorted=enforce_sorted)


def unpack_sequence(packed_sequences: PackedSequence) -> list[Tensor]:
    """The inverse of `pack_sequence`."""
    return unpad_sequence(*pad_packed_sequence(packed_sequences, batch_first=True), batch_first=True)


_lazy.attach(globals())
