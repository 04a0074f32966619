"""Every gradient must fit the forward output that it is for."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from eagergrad._autograd import tape_ops
from eagergrad._autograd.accumulate import AccumulateGrad
from eagergrad._autograd.modes import STRICT_OFF, is_strict
from eagergrad._autograd.node import Edge, Node
from eagergrad._core import geometry
from eagergrad._core.spec import TensorType

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._tensor import Tensor

FREED = (
    "Trying to backward through the graph a second time (or directly access saved tensors after they have already "
    "been freed). A backward pass frees what the graph saved. Specify retain_graph=True in the earlier pass if you "
    "need the graph again."
)


def validate(source: Node | None, edges: Sequence[Edge | None], grads: list[Gradient]) -> list[Gradient]:
    """Check the gradients that `source` (None for the root) sends along `edges`, and mend them if allowed."""
    if len(grads) != len(edges):
        raise RuntimeError(f"{_blame(source)}invalid number of gradients - expected {len(edges)}, but got {len(grads)}")
    for index, grad in enumerate(grads):
        edge = edges[index]
        if grad is not None and edge is not None:
            expected = edge[0]._input_metadata[edge[1]]
            if grad._spec.type is not expected and expected is not None:
                if isinstance(edge[0], AccumulateGrad):
                    grad, expected = edge[0]._cast(grad) or (grad, expected)
                grads[index] = _conform(grad, expected, f"{_blame(source)}invalid gradient at index {index} - ")
    return grads


def _blame(source: Node | None) -> str:
    return "" if source is None else f"Function {source.name()} returned an "


def _conform(grad: Tensor, expected: TensorType, prefix: str) -> Tensor:
    strict = is_strict()

    def refuse(problem: str, remedy: str, lenient_accepts: bool) -> RuntimeError:
        return RuntimeError(f"{prefix}{problem}. {remedy}. {STRICT_OFF if lenient_accepts else ''}".rstrip())

    if grad.shape != expected.shape:
        wanted, got = list(expected.shape), list(grad.shape)
        summable = geometry.is_expandable(wanted, got) and not grad.is_sparse
        if strict:
            remedy = f"Sum it with .sum_to_size({wanted})" if summable else "Give it the shape of its tensor"
            raise refuse(f"expected shape {wanted} but got {got}", remedy, summable)
        if not summable:
            raise RuntimeError(f"{prefix}got {got} but expected shape compatible with {wanted}")
        grad = tape_ops.sum_to_shape(grad, shape=tuple(wanted))
    if grad.dtype is not expected.dtype:
        castable = grad.dtype.is_floating_point or grad.dtype.is_complex == expected.dtype.is_complex
        problem = f"expected type {expected.dtype} but got {grad.dtype}"
        if not castable:
            raise refuse(problem, "A gradient must be complex only if its tensor is complex", False)
        if strict:
            raise refuse(problem, f"Cast it with .to({expected.dtype})", True)
    if grad.device is not expected.device and (strict or grad.ndim):
        problem = f"expected device {expected.device} but got {grad.device}"
        raise refuse(problem, f"Move it with .to('{expected.device}')", not grad.ndim)
    return tape_ops.convert(grad, expected.dtype, expected.device)
