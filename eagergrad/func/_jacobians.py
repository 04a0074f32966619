"""Whole Jacobians, from one batched pass over a basis."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad.func._batching import vmap
from eagergrad.func._derivatives import Argnums, jvp, output_tensors, restricted, vjp
from eagergrad.utils._pytree import tree_leaves, tree_map, tree_structure


def _basis(tensors: Sequence[Tensor]) -> list[Tensor]:
    """The rows of an identity matrix over all their elements, cut into one batch per tensor."""
    sizes = [tensor.numel() for tensor in tensors]
    parts = eagergrad.eye(sum(sizes), dtype=eagergrad.bool, device=tensors[0].device).split(sizes, 1)
    return [part.reshape(sum(sizes), *like.shape).to(like) for part, like in zip(parts, tensors, strict=True)]


def _check_real(transform: str, role: str, tree: Any) -> None:
    for index, leaf in enumerate(tree_leaves(tree)):
        if isinstance(leaf, Tensor) and leaf.is_complex():
            raise RuntimeError(
                f"{transform}: Expected all {role}s to be real but received complex tensor "
                f"at flattened {role} idx: {index}"
            )


def _assembled(output: Any, primals: Any, argnums: Argnums, blocks: Sequence[Sequence[Tensor]]) -> Any:
    """`blocks` holds a flat block for each output, and within that for each input."""
    rows = []
    for y, row in zip(tree_leaves(output), blocks, strict=True):
        shaped = (block.reshape((*y.shape, *x.shape)) for block, x in zip(row, tree_leaves(primals), strict=True))
        by_argument = tree_structure(primals).unflatten(shaped)
        rows.append(by_argument[0] if isinstance(argnums, int) else by_argument)
    return tree_structure(output).unflatten(rows)


def jacrev(
    func: Callable[..., Any], argnums: Argnums = 0, *, has_aux: bool = False, chunk_size: int | None = None
) -> Callable[..., Any]:
    """A function that gives the Jacobian of `func` by reverse mode, `chunk_size` rows at a time.

    `argnums` and `has_aux` are those of `grad`. The Jacobian's shape is the output's, followed by the argument's.

    Example:
        >>> torch.func.jacrev(torch.square)(torch.tensor([1., 2.]))
        tensor([[2., 0.],
                [0., 4.]])
    """
    if chunk_size is not None and chunk_size <= 0:
        raise ValueError("jacrev: `chunk_size` should be greater than 0.")

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        function, primals = restricted(func, argnums, args, kwargs)
        _check_real("jacrev", "input", primals)
        output, pull_back, *aux = vjp(function, *primals, has_aux=has_aux)
        _check_real("jacrev", "output", output)
        outputs = tree_leaves(output)
        columns = tree_leaves(vmap(pull_back, chunk_size=chunk_size)(tree_structure(output).unflatten(_basis(outputs))))
        blocks = list(zip(*(column.split([y.numel() for y in outputs]) for column in columns), strict=True))
        jacobian = tree_map(Tensor.clone, _assembled(output, primals, argnums, blocks))
        return (jacobian, *aux) if has_aux else jacobian

    return transformed


def jacfwd(
    func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False, *, randomness: str = "error"
) -> Callable[..., Any]:
    """A function that gives the Jacobian of `func` by forward mode."""

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        function, primals = restricted(func, argnums, args, kwargs)
        _check_real("jacfwd", "input", primals)
        inputs = output_tensors("jacfwd(f)(*args)", primals)

        def push(directions: Any) -> Any:
            return jvp(function, primals, directions, has_aux=has_aux)[1:]

        rows, *aux = vmap(push, randomness=randomness)(tree_structure(primals).unflatten(_basis(inputs)))
        _check_real("jacfwd", "output", rows)
        blocks = [row.movedim(0, -1).split([x.numel() for x in inputs], -1) for row in tree_leaves(rows)]
        output = tree_map(lambda row: row[0], rows)
        jacobian = tree_map(Tensor.clone, _assembled(output, primals, argnums, blocks))
        return (jacobian, tree_map(lambda each: each[0], aux[0])) if has_aux else jacobian

    return transformed


def hessian(func: Callable[..., Any], argnums: Argnums = 0) -> Callable[..., Any]:
    """A function that gives the Hessian of `func`."""
    return jacrev(jacrev(func, argnums), argnums)
