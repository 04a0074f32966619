"""Turning samples into batches of tensors."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from typing import Any

import jax
import numpy as np

import eagergrad
from eagergrad import Tensor
from eagergrad._core import host
from eagergrad._core.trace import local

CollateMap = dict[Any, Callable[..., Any]]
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


def collate_tensor_fn(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Tensor:
    """Stack tensors along a new first dim."""
    return _stack(batch)


def _collate_arrays(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Any:
    if collate_fn_map and collate_fn_map.get(Tensor, collate_tensor_fn) is not collate_tensor_fn:
        return collate([default_convert(each) for each in _numeric(batch)], collate_fn_map=collate_fn_map)
    return _stack_arrays(_numeric(batch))


def _numeric(arrays: Sequence[Any]) -> Sequence[Any]:
    if arrays[0].dtype.kind in _NOT_NUMBERS:
        raise _unsupported(arrays[0].dtype)
    return arrays


# Libraries add their own types to it.
default_collate_fn_map: CollateMap = {
    Tensor: collate_tensor_fn,
    **dict.fromkeys((str, bytes), lambda batch, *, collate_fn_map=None: batch),
    **dict.fromkeys((np.ndarray, jax.Array), _collate_arrays),
    **dict.fromkeys((np.number, np.bool_, int), lambda batch, *, collate_fn_map=None: eagergrad.tensor(batch)),
    float: lambda batch, *, collate_fn_map=None: eagergrad.tensor(batch, dtype=eagergrad.float64),
}


def default_collate(batch: Sequence[Any]) -> Any:
    """Samples of one structure as that structure with a batch at each leaf. Plain tuples become lists.

    Tensors, arrays and numbers are stacked along a new dim 0. Strings are only gathered.

    Example:
        >>> torch.utils.data.default_collate([{"name": "a", "label": 0}, {"name": "b", "label": 1}])
        {'name': ['a', 'b'], 'label': tensor([0, 1])}
    """
    return collate(batch, collate_fn_map=default_collate_fn_map)


def collate(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Any:
    """As `default_collate`. A leaf goes to the function for its own type, or else for the first that it belongs to."""
    first, functions = batch[0], collate_fn_map or {}
    kind = type(first) if type(first) in functions else next((k for k in functions if isinstance(first, k)), None)
    if kind is not None:
        return functions[kind](batch, collate_fn_map=functions)
    nested = functools.partial(collate, collate_fn_map=collate_fn_map)
    if isinstance(first, Mapping):
        return _mapping_like(first, {key: nested([sample[key] for sample in batch]) for key in first})
    if isinstance(first, Sequence):
        if any(len(sample) != len(first) for sample in batch):
            raise RuntimeError("each element in list of batch should be of equal size")
        return _sequence_like(first, [nested(column) for column in zip(*batch, strict=True)])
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
