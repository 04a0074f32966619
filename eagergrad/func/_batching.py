"""`vmap`: its arguments and results. `_mapping` runs the function."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import eagergrad
from eagergrad import Tensor
from eagergrad._core.trace import local
from eagergrad.func._mapping import Mapped
from eagergrad.func._vmap_rules import mapped_with_rules
from eagergrad.utils._pytree import TreeSpec, _broadcast_to_and_flatten, tree_flatten, tree_leaves


class _Slot(NamedTuple):
    varies: bool


def vmap(
    func: Callable[..., Any],
    in_dims: Any = 0,
    out_dims: Any = 0,
    randomness: str = "error",
    *,
    chunk_size: int | None = None,
) -> Callable[..., Any]:
    """A function that applies `func`, which is written for one example, to a batch.

    Args:
        func: takes and returns tensors, or trees of them. Keyword arguments are not mapped.
        in_dims: the batch's dim in every positional argument, or a tuple with one for each. None shares an argument.
        out_dims: where the batch goes in the results.
        randomness: whether the examples draw the "same" random numbers or "different" ones, or a draw is an "error".
        chunk_size: map this many examples at a time, to save memory.

    Example:
        >>> torch.func.vmap(torch.dot, in_dims=(0, None))(torch.eye(2), torch.tensor([3., 4.]))
        tensor([3., 4.])
    """
    if randomness not in ("error", "different", "same"):
        raise RuntimeError(f"Only allowed values for randomness are 'error', 'different', or 'same'. Got {randomness}")
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError(f"vmap: chunk_size should be None or greater than 0. (got {chunk_size})")
    name = f"vmap({getattr(func, '__name__', type(func).__name__)}, ...)"
    if not all(dim is None or isinstance(dim, int) for dim in tree_leaves(out_dims)):
        raise ValueError(f"{name}: `out_dims` must be an int, None or a python collection of ints")

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        flat, spec = tree_flatten(args)
        dims = _input_dims(name, in_dims, flat, spec)
        batches = [leaf.movedim(dim, 0) for leaf, dim in zip(flat, dims, strict=True) if dim is not None]
        if len({len(batch) for batch in batches}) > 1:
            raise ValueError(
                "vmap: Expected all tensors to have the same size in the mapped dimension, "
                f"got sizes {[len(batch) for batch in batches]} for the mapped dimension"
            )
        structure: list[Any] = []  # the spec of the result, and its leaves with a slot in place of each tensor

        def on_example(*tensors: Tensor) -> list[Tensor]:
            supply = iter(tensors)
            values = (leaf if dim is None else next(supply) for leaf, dim in zip(flat, dims, strict=True))
            returned, returned_spec = tree_flatten(func(*spec.unflatten(values), **kwargs))
            scope: Any = local.scope
            slots = [_Slot(scope.surely_varies(leaf)) if isinstance(leaf, Tensor) else leaf for leaf in returned]
            structure[:] = returned_spec, slots
            return [leaf for leaf in returned if isinstance(leaf, Tensor)]

        mapped, size = functools.partial(mapped_with_rules, Mapped(on_example, randomness, [])), len(batches[0])
        if chunk_size is None or chunk_size >= size:
            outputs = mapped(batches, 0)
        else:
            starts = range(0, size, chunk_size)
            chunks = [mapped([batch[start : start + chunk_size] for batch in batches], start) for start in starts]
            outputs = [eagergrad.cat(parts) for parts in zip(*chunks, strict=True)]
        return _result(name, out_dims, structure[0], structure[1], outputs)

    return transformed


def _input_dims(name: str, in_dims: Any, leaves: list[Any], spec: TreeSpec) -> list[int | None]:
    if not isinstance(in_dims, int | tuple):
        raise ValueError(f"{name}: expected `in_dims` to be int or a (potentially nested) tuple, got: {type(in_dims)}.")
    if not spec.num_children:
        raise ValueError(f"{name}(<inputs>): got no inputs. Pass the tensors to map over by position.")
    dims = _broadcast_to_and_flatten(in_dims, spec)
    if dims is None:
        raise ValueError(f"{name}: in_dims is not compatible with the structure of `inputs`. in_dims is {in_dims}.")
    for leaf, dim in zip(leaves, dims, strict=True):
        if dim is not None and not isinstance(dim, int):
            raise ValueError(f"{name}: Got in_dim={dim} for an input but in_dim must be either an integer or None.")
        if dim is not None and not isinstance(leaf, Tensor):
            raise ValueError(
                f"{name}: Got in_dim={dim} for an input but the input is of type {type(leaf)}. "
                "We cannot vmap over non-Tensor arguments: give it None."
            )
        if dim is not None and not -leaf.ndim <= dim < leaf.ndim:
            raise ValueError(
                f"{name}: Got in_dim={dim} for some input, but that input is a Tensor of dimensionality {leaf.ndim}."
            )
    if all(dim is None for dim in dims):
        raise ValueError("vmap: Expected at least one Tensor to vmap over")
    return dims


def _result(name: str, out_dims: Any, spec: TreeSpec, leaves: list[Any], outputs: Sequence[Tensor]) -> Any:
    if spec.is_leaf() and isinstance(out_dims, tuple) and len(out_dims) == 1:
        out_dims = out_dims[0]
    dims = _broadcast_to_and_flatten(out_dims, spec)
    if dims is None:
        raise ValueError(f"{name}: out_dims is not compatible with the structure of `outputs`. out_dims is {out_dims}.")
    supply = iter(outputs)

    def place(leaf: Any, dim: int | None) -> Any:
        if type(leaf) is not _Slot:
            if dim is not None:
                raise ValueError(
                    f"{name}: the function must only return Tensors, got type {type(leaf)}. "
                    "Did you mean to set out_dims= to None for output?"
                )
            return leaf
        batch = next(supply)
        if dim is not None:
            return batch.movedim(0, dim) if dim else batch
        if leaf.varies or not bool(((batch == batch[0]) | (batch.isnan() & batch[0].isnan())).all()):
            raise ValueError(f"{name}: the function can not return a BatchedTensor when out_dim is None")
        return batch[0]

    return spec.unflatten(map(place, leaves, dims))
