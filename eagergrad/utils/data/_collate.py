"""Turning samples into batches of tensors."""

from __future__ import annotations

import copy
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import jax
import numpy as np

import eagergrad
from eagergrad import Tensor
from eagergrad._core import host
from eagergrad._core.trace import local

_NOT_NUMBERS = "SUO"  # NumPy's kinds for bytes, text and objects


def _unsupported(found: object) -> TypeError:
    return TypeError(
        f"default_collate: batch must contain tensors, numpy arrays, numbers, dicts or lists; found {found}"
    )


def _stack(tensors: Sequence[Tensor]) -> Tensor:
    first = tensors[0]
    is_plain = all(
        type(each) is Tensor and each._spec.type is first._spec.type and not (each.requires_grad or each.is_sparse)
        for each in tensors
    )
    if is_plain and first.is_cpu and local.scope is None:  # one NumPy call, whatever the samples' layouts
        return host.upload(np.stack([host.download(each) for each in tensors]), first.device)
    return eagergrad.stack(list(tensors))


def _stack_arrays(arrays: Sequence[Any]) -> Tensor:
    first = arrays[0]
    if first.dtype.kind in _NOT_NUMBERS:
        raise _unsupported(first.dtype)
    if all(isinstance(each, np.ndarray) and (each.shape, each.dtype) == (first.shape, first.dtype) for each in arrays):
        return eagergrad.from_numpy(np.stack(arrays))
    return eagergrad.stack([eagergrad.as_tensor(each) for each in arrays])


def _mapping_like(model: Mapping[Any, Any], entries: dict[Any, Any]) -> Any:
    try:
        if not isinstance(model, MutableMapping):
            return type(model)(entries)  # type: ignore[call-arg]
        clone = copy.copy(model)
        clone.update(entries)
        return clone
    except TypeError:
        return entries


def _sequence_like(model: Sequence[Any], items: list[Any]) -> Any:
    if isinstance(model, tuple):
        return type(model)(*items) if hasattr(model, "_fields") else items
    try:
        return type(model)(items)  # type: ignore[call-arg]
    except TypeError:
        return items


def default_collate(batch: Sequence[Any]) -> Any:
    """Samples of one structure as that structure with a batch at each leaf. Plain tuples become lists."""
    first = batch[0]
    if isinstance(first, Tensor):
        return _stack(batch)
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, np.ndarray | jax.Array):
        return _stack_arrays(batch)
    if isinstance(first, np.number | np.bool_ | int):
        return eagergrad.tensor(batch)
    if isinstance(first, float):
        return eagergrad.tensor(batch, dtype=eagergrad.float64)
    if isinstance(first, Mapping):
        return _mapping_like(first, {key: default_collate([sample[key] for sample in batch]) for key in first})
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError("each element in list of batch should be of equal size")
        return _sequence_like(first, [default_collate(column) for column in zip(*batch, strict=True)])
    raise _unsupported(type(first))


def default_convert(data: Any) -> Any:
    """One sample, with tensors in place of its NumPy arrays."""
    if isinstance(data, np.ndarray | np.generic | jax.Array):
        return data if data.dtype.kind in _NOT_NUMBERS else eagergrad.as_tensor(data)
    if isinstance(data, Mapping):
        return _mapping_like(data, {key: default_convert(value) for key, value in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, str | bytes):
        return _sequence_like(data, [default_convert(each) for each in data])
    return data
