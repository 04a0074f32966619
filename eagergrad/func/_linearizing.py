"""`linearize`: a function's derivative at one point, to be taken along many directions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from eagergrad import Tensor
from eagergrad._autograd import history
from eagergrad._autograd.saved import saved_tensors_hooks, snapshot
from eagergrad._core.storage import VersionCounter
from eagergrad.func._derivatives import Recorded, jvp, output_tensors, transposed
from eagergrad.utils import _pytree
from eagergrad.utils._recompute import Conditions


def linearize(func: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[..., Any]]:
    """`func(*primals)`, and a function from tangents of the primals to the tangent of that result.

    `func` runs once, and later writes to its tensors change nothing. Only one that calls a custom Function runs again
    for each product, since that Function's `jvp` has the last word.
    """
    points, spec = _pytree.tree_flatten(primals)
    conditions = Conditions(preserve_rng_state=True)
    with saved_tensors_hooks(lambda tensor: snapshot(tensor, VersionCounter()), lambda tensor: tensor):
        call = Recorded("linearize", func, primals, has_aux=False)
        outputs = output_tensors("linearize", call.output)
        is_transposable = all(output.dtype._differentiable for output in outputs) and _has_only_ops(outputs)
        push = transposed(call) if is_transposable else None
    frozen = _pytree.tree_map(lambda point: point.detach().clone(), primals)

    def jvp_fn(*tangents: Any) -> Any:
        directions, given = _pytree.tree_flatten(tangents)
        if given != spec:
            raise RuntimeError(f"Expected the tangents {given} to have the same argspec as the primals {spec}")
        for index, (point, direction) in enumerate(zip(points, directions, strict=True)):
            for name in ("shape", "dtype", "device"):
                if getattr(direction, name, None) != getattr(point, name):
                    raise RuntimeError(
                        f"tangent:{index} with {name} {getattr(direction, name, None)} in flattened pytree doesn't "
                        f"match the {name} {getattr(point, name)} of the corresponding primal."
                    )
        if push is not None:
            return push(directions)
        with conditions.restored():
            return jvp(func, _pytree.tree_map(Tensor.clone, frozen), tangents)[1]

    return call.released(call.output), jvp_fn


def _has_only_ops(outputs: Sequence[Tensor]) -> bool:
    """Whether the backward pass is sure to be differentiable itself."""
    seen, pending = set(), list(map(history.gradient_edge, outputs))
    while pending:
        edge = pending.pop()
        if edge is not None and edge[0] not in seen:
            if not edge[0]._is_builtin:
                return False
            seen.add(edge[0])
            pending += edge[0]._edges
    return True
