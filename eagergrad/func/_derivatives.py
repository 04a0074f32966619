"""`grad`, `vjp` and `jvp`: the tape and forward mode, as functions that leave no `.grad` behind."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor, autograd, inference_mode, is_grad_enabled, no_grad
from eagergrad._autograd import history, tape_ops
from eagergrad._autograd.modes import state
from eagergrad.autograd import forward_ad
from eagergrad.func._levels import Level
from eagergrad.utils._pytree import tree_flatten, tree_leaves, tree_map, tree_structure, treespec_pprint

Argnums = int | tuple[int, ...]


def restricted(
    func: Callable[..., Any], argnums: Argnums, args: Sequence[Any], kwargs: dict[str, Any]
) -> tuple[Callable[..., Any], tuple[Any, ...]]:
    """`func` as a function of the chosen arguments alone, and those arguments."""
    if not isinstance(argnums, int | tuple):
        raise RuntimeError(f"argnums must be int or Tuple[int, ...], got: {type(argnums)}")
    chosen = (argnums,) if isinstance(argnums, int) else argnums
    if not chosen:
        raise RuntimeError("argnums must be non-empty")
    for number in chosen:
        if not isinstance(number, int):
            raise RuntimeError(f"argnum must be int, got: {type(number)}")
        if not -len(args) <= number < len(args):
            raise RuntimeError(f"Got argnum={number}, but only {len(args)} positional inputs")
    positions = [number % len(args) for number in chosen]
    if len(set(positions)) != len(positions):
        raise RuntimeError(f"argnums elements must be unique, got {argnums}")

    def of_chosen(*values: Any) -> Any:
        replaced = dict(zip(positions, values, strict=True))
        return func(*(replaced.get(position, arg) for position, arg in enumerate(args)), **kwargs)

    return of_chosen, tuple(args[position] for position in positions)


def output_tensors(transform: str, output: Any) -> list[Tensor]:
    found = tree_leaves(output)
    if all(leaf is None for leaf in found):
        raise RuntimeError(f"{transform}: Expected f to be a function that has non-empty output (got {output!r})")
    for leaf in found:
        if not isinstance(leaf, Tensor):
            raise RuntimeError(
                f"{transform}: expected f(*primals) to return only tensors, got unsupported type {type(leaf)}"
            )
    return found


def _leaves_like(tree: Any, model: Any) -> list[Any] | None:
    """The leaves in the order of the model's, or None if the two differ in structure."""
    try:
        leaves = tree_structure(model).flatten_up_to(tree)
    except ValueError:
        return None
    return leaves if all(tree_structure(leaf).is_leaf() for leaf in leaves) else None


def _split_aux(transform: str, returned: Any, has_aux: bool) -> tuple[Any, Any]:
    if has_aux and not (isinstance(returned, tuple) and len(returned) == 2):
        raise RuntimeError(f"{transform}: output of function f should be a tuple: (output, aux) if has_aux is True")
    for leaf in tree_leaves(returned[1]) if has_aux else ():
        if not isinstance(leaf, Tensor):
            raise RuntimeError(f"{transform}: Expected tensors, got unsupported type {type(leaf)} in aux")
    return returned if has_aux else (returned, None)


class Recorded:
    """One call of a function on the tape.

    Each input gets a node of its own, so transforms nest without confusing their gradients. Results keep
    their history only if something besides those inputs needs it.
    """

    def __init__(self, transform: str, func: Callable[..., Any], primals: tuple[Any, ...], has_aux: bool) -> None:
        self._is_watched = is_grad_enabled()
        with inference_mode(False):
            self.inputs = tree_map(self._own, primals)
            self._edges = [autograd.graph.get_gradient_edge(each) for each in tree_leaves(self.inputs)]
            self.private = {edge.node for edge in self._edges if not edge.node._edges}
            with Level().entered():
                self.output, self.aux = _split_aux(transform, func(*self.inputs), has_aux)

    def _own(self, primal: Any) -> Tensor:
        if not isinstance(primal, Tensor):
            raise ValueError(f"Thing passed to transform API must be Tensor, got {type(primal)}")
        with eagergrad.set_grad_enabled(self._is_watched):
            return primal.clone().requires_grad_()

    def _has_other_history(self, tensors: Sequence[Any]) -> bool:
        seen = set(self.private)
        pending = [history.gradient_edge(each) for each in tensors if isinstance(each, Tensor)]
        while pending and self._is_watched:
            edge = pending.pop()
            if edge is not None and edge[0] not in seen:
                if not edge[0]._edges:
                    return True
                seen.add(edge[0])
                pending += edge[0]._edges
        return False

    def released(self, tree: Any) -> Any:
        def release(leaf: Any) -> Any:
            if not isinstance(leaf, Tensor) or not leaf.requires_grad or self._has_other_history([leaf]):
                return leaf
            with no_grad():
                return leaf.clone()  # `detach` would drop a tangent too

        return tree_map(release, tree)

    def pull_back(self, seeds: Sequence[Any], retain_graph: bool, create_graph: bool | None = None) -> Any:
        live = [pair for pair in zip(tree_leaves(self.output), seeds, strict=True) if pair[0].requires_grad]
        inputs = tree_leaves(self.inputs)
        grads: Sequence[Any] = [None] * len(inputs)
        if live and inputs:
            roots, given = zip(*live, strict=True)
            if create_graph is not False:
                is_needed = self._has_other_history(roots) or any(
                    seed is not None and seed.requires_grad for seed in given
                )
                create_graph = (create_graph or is_grad_enabled()) and is_needed
            keep = retain_graph or create_graph
            grads = autograd.grad(roots, self._edges, given, keep, create_graph, allow_unused=True)
        pairs = zip(grads, inputs, strict=True)
        dense = (eagergrad.zeros_like(x) if g is None else tape_ops.dense(g) for g, x in pairs)
        return tree_structure(self.inputs).unflatten(dense)


def grad_and_value(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """A function that gives the gradient of a scalar `func`, and then what `func` returned."""

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        call = Recorded("grad_and_value(f)(*args)", *restricted(func, argnums, args, kwargs), has_aux)
        if not isinstance(call.output, Tensor):
            raise RuntimeError(
                f"grad_and_value(f)(*args): Expected f(*args) to return a Tensor, got {type(call.output)}"
            )
        if call.output.ndim:
            raise RuntimeError(
                "grad_and_value(f)(*args): Expected f(*args) to return a scalar Tensor, "
                f"got tensor with {call.output.ndim} dims. Use vjp or jacrev for other functions."
            )
        grads = call.pull_back([None], retain_graph=False)
        value = call.released((call.output, call.aux) if has_aux else call.output)
        return grads[0] if isinstance(argnums, int) else grads, value

    return transformed


def grad(func: Callable[..., Any], argnums: Argnums = 0, has_aux: bool = False) -> Callable[..., Any]:
    """A function that takes the arguments of `func`, and gives its gradient.

    Args:
        func: returns a scalar tensor.
        argnums: the position of the argument to differentiate by, or a tuple of them. Each may be a tree of tensors.
        has_aux: `func` returns (scalar, anything), and the result is then (gradient, anything).

    Example:
        >>> torch.func.grad(lambda x: x.square().sum())(torch.tensor([1., 2.]))
        tensor([2., 4.])
    """
    both = grad_and_value(func, argnums, has_aux)

    @functools.wraps(func, updated=())
    def transformed(*args: Any, **kwargs: Any) -> Any:
        grads, value = both(*args, **kwargs)
        return (grads, value[1]) if has_aux else grads

    return transformed


def vjp(func: Callable[..., Any], *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from its cotangents to one gradient per primal.

    A cotangent has the shape of its output. With `has_aux`, the second result of `func` comes third.

    Example:
        >>> squares, pull_back = torch.func.vjp(torch.square, torch.tensor([1., 2.]))
        >>> pull_back(torch.ones(2))
        (tensor([2., 4.]),)
    """
    call = Recorded("vjp(f, *primals)", func, primals, has_aux)
    for output in output_tensors("vjp(f, *primals)", call.output):
        if not output.dtype._differentiable:
            raise RuntimeError(
                "vjp(f, ...): All outputs of f must be floating-point or complex Tensors, "
                f"got Tensor with dtype {output.dtype}"
            )

    def pull_back(cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None) -> Any:
        seeds = _leaves_like(cotangents, call.output)
        if seeds is None:
            raise RuntimeError(
                "Expected pytree structure of cotangents to be the same as pytree structure of outputs to the "
                f"function. cotangents: {treespec_pprint(tree_structure(cotangents))}, "
                f"primal output: {treespec_pprint(tree_structure(call.output))}"
            )
        return call.pull_back(seeds, retain_graph, create_graph)

    return call.released(call.output), pull_back, *([call.released(call.aux)] if has_aux else [])


def jvp(
    func: Callable[..., Any], primals: Any, tangents: Any, *, strict: bool = False, has_aux: bool = False
) -> tuple[Any, ...]:
    """`func(*primals)`, and its derivative along `tangents`. With `strict`, an output that has none is an error.

    `primals` and `tangents` are tuples, with equal shapes. With `has_aux`, the second result of `func` comes third.

    Example:
        >>> torch.func.jvp(torch.square, (torch.tensor([1., 2.]),), (torch.ones(2),))
        (tensor([1., 4.]), tensor([2., 4.]))
    """
    name = "jvp(f, primals, tangents)"
    if not isinstance(primals, tuple):
        raise RuntimeError(f"{name}: Expected primals to be a tuple, as in f(*primals).")
    (points, spec), directions = tree_flatten(primals), _leaves_like(tangents, primals)
    if directions is None:
        raise RuntimeError(f"{name}: Expected primals and tangents to have the same python structure.")
    if not points:
        raise RuntimeError(f"{name}: Expected primals to contain at least one Tensor.")
    for each in (*points, *directions):
        if not isinstance(each, Tensor):
            raise RuntimeError(f"{name}: Expected primals and tangents to only contain Tensors, got {type(each)}")
    if state.dual_level is not None:  # forward mode has one level
        call = Recorded(name, func, primals, has_aux)
        output_tensors(name, call.output)
        return call.released(call.output), transposed(call)(directions), *[call.released(call.aux)] * has_aux
    with forward_ad.dual_level():
        duals = spec.unflatten(map(forward_ad.make_dual, points, directions))
        with Level().entered():
            output, aux = _split_aux(name, func(*duals), has_aux)
        pairs = [forward_ad.unpack_dual(each) for each in output_tensors(name, output)]
    if strict and any(tangent is None for _, tangent in pairs):
        raise RuntimeError("jvp(f, primals, tangents, strict=True): The output of f is independent of the inputs.")
    slopes = (eagergrad.zeros_like(value) if tangent is None else tangent for value, tangent in pairs)
    spec = tree_structure(output)
    return spec.unflatten(value for value, _ in pairs), spec.unflatten(slopes), *[aux] * has_aux


def transposed(call: Recorded) -> Callable[[Sequence[Tensor]], Any]:
    """From flat tangents of the call's inputs to those of its output: the derivative of its pullback by the seeds."""
    outputs, spec = tree_flatten(call.output)
    seeds = tuple(map(eagergrad.ones_like, outputs))
    pullback = Recorded("jvp", lambda *seeds: call.pull_back(seeds, retain_graph=True), seeds, False)
    pullback.private |= call.private
    return lambda directions: spec.unflatten(pullback.pull_back(directions, retain_graph=True))
