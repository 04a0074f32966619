"""`backward` and `grad`: check the user's arguments, and start the engine."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias, overload

import numpy as np

from eagergrad._autograd import history, leaves, primitives
from eagergrad._autograd.engine import GraphTask
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import state
from eagergrad._autograd.node import Edge, Node
from eagergrad._backend.warn_once import warn_once
from eagergrad._core import host
from eagergrad._core.spec import TensorType
from eagergrad._core.tensor import TensorBase, lazy_copy
from eagergrad._core.trace import local
from eagergrad._runtime import queue

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._tensor import Tensor


class GradientEdge(NamedTuple):
    """A place in the graph, which can stand for a tensor among the outputs or inputs of a backward pass."""

    node: Node
    output_nr: int
    ownership_token: Any = None  # unused: `node` itself keeps the graph alive


Place: TypeAlias = "Tensor | GradientEdge"
Places: TypeAlias = "Place | Sequence[Place]"
Seeds: TypeAlias = "Tensor | Sequence[Gradient] | None"


def backward(
    tensors: Places,
    grad_tensors: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    grad_variables: Seeds = None,
    inputs: Places | Mapping[str, Tensor] | None = None,
) -> None:
    """Add the gradients of `tensors` to the `.grad` of every leaf that they depend on, or only of `inputs`."""
    if state.transforms:
        raise RuntimeError(
            "backward() called inside a functorch transform. Use func.grad or func.vjp, or call it outside."
        )
    if grad_variables is not None:
        warnings.warn("`grad_variables` is deprecated. Use `grad_tensors` instead.", FutureWarning, stacklevel=2)
        if grad_tensors is not None:
            raise RuntimeError("`grad_tensors` and `grad_variables` (deprecated) were both passed to `backward()`.")
        grad_tensors = grad_variables
    roots, grads = _roots(tensors, grad_tensors)
    targets = None
    if inputs is not None:
        wanted = _as_tuple(inputs)
        if not wanted:
            raise RuntimeError("`inputs` argument to `backward()` cannot be empty.")
        if not all(requires_grad(each) for each in wanted if isinstance(each, TensorBase)):
            raise RuntimeError("can't retain_grad on Tensor that has requires_grad=False, as one of the `inputs` has")
        targets = [edge for edge in map(_input_edge, wanted) if edge is not None]
        for each in wanted:
            if isinstance(each, TensorBase):
                leaves.retain_grad(each)
    if create_graph:
        warn_once(
            "Using backward() with create_graph=True will create a reference cycle between the parameter and its "
            "gradient. Prefer autograd.grad, or set .grad to None after use.",
            stacklevel=2,
        )
    keep_graph = create_graph if retain_graph is None else retain_graph
    GraphTask(roots, targets, accumulate=True, keep_graph=keep_graph).run(grads, bool(create_graph))
    queue.end_of_step()


@overload
def grad(
    outputs: Places,
    inputs: Places,
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> tuple[Tensor, ...]: ...
@overload
def grad(
    outputs: Places,
    inputs: Mapping[str, Tensor],
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> dict[str, Tensor]: ...
def grad(
    outputs: Places,
    inputs: Places | Mapping[str, Tensor],
    grad_outputs: Seeds = None,
    retain_graph: bool | None = None,
    create_graph: bool = False,
    only_inputs: bool = True,
    allow_unused: bool | None = None,
    is_grads_batched: bool = False,
    materialize_grads: bool = False,
) -> Any:
    """The gradients of `outputs` with respect to `inputs`, as a tuple. No `.grad` changes.

    Args:
        outputs, inputs: each a tensor or a sequence of them. A gradient has the shape of its input.
        grad_outputs: the gradient of the loss by each output, of the same shape. An output of one element needs none.
        retain_graph: keep the saved tensors for another pass. By default, only with `create_graph`.
        create_graph: record the pass itself, so that the gradients can be differentiated.
        allow_unused: give None for an input that no output depends on, in place of an error.
        is_grads_batched: dim 0 of `grad_outputs` is a batch, and so is that of the results.
        materialize_grads: give zeros for an unused input.

    Example:
        >>> x = torch.tensor(2., requires_grad=True)
        >>> (slope,) = torch.autograd.grad(x**3, x, create_graph=True)
        >>> slope.item(), torch.autograd.grad(slope, x)
        (12.0, (tensor(12.),))
    """
    if materialize_grads and allow_unused is False:
        raise ValueError("Expected allow_unused to be True or not passed when materialize_grads=True, but got False.")
    if not only_inputs:
        message = "only_inputs argument is deprecated and is ignored now. Use torch.autograd.backward to fill .grad."
        warnings.warn(message, FutureWarning, stacklevel=2)
    wanted = _as_tuple(inputs)
    if not wanted:
        raise RuntimeError("`inputs` argument to `grad()` cannot be empty.")
    if materialize_grads and not all(isinstance(each, TensorBase) for each in wanted):
        raise RuntimeError("materialize_grads cannot be used when the given input is a GradientEdge")
    keep_graph = create_graph if retain_graph is None else retain_graph
    compute = _batched_gradients if is_grads_batched else _gradients
    results = compute(outputs, wanted, grad_outputs, keep_graph, bool(create_graph))
    for index, result in enumerate(results):
        if result is None and materialize_grads:
            results[index] = primitives.full(wanted[index]._spec.type, 0).requires_grad_(create_graph)
        elif result is None and not allow_unused:
            raise RuntimeError(
                f"The differentiated Tensor at index {index} appears to not have been used in the graph. "
                "Set allow_unused=True if this is the desired behavior."
            )
    return dict(zip(inputs, results, strict=True)) if isinstance(inputs, Mapping) else tuple(results)


def _gradients(
    outputs: Places, inputs: Sequence[Place], seeds: Seeds, keep_graph: bool, create_graph: bool
) -> list[Gradient]:
    roots, grads = _roots(outputs, seeds)
    # A view made under no_grad requires grad but has no edge: a node that nothing reaches stands in.
    targets = [_input_edge(each) or (Node((), ()), 0) for each in inputs]
    task = GraphTask(roots, targets, accumulate=False, keep_graph=keep_graph)
    task.run(grads, create_graph)
    return task.captured


def _batched_gradients(
    outputs: Places, inputs: Sequence[Place], seeds: Seeds, keep_graph: bool, create_graph: bool
) -> list[Gradient]:
    """One pass per row of the seeds, so that hooks and custom Functions see ordinary tensors."""
    batches = () if seeds is None else _as_tuple(seeds)
    sizes = {len(batch) if batch is not None and batch.ndim else 0 for batch in batches}
    if len(sizes) != 1 or 0 in sizes:
        raise RuntimeError(
            "If `is_grads_batched=True`, every grad_output must be a tensor whose first dimension is the batch, "
            "of one non-zero size."
        )
    (size,) = sizes
    for index, (output, batch) in enumerate(zip(_as_tuple(outputs), batches, strict=False)):
        if isinstance(output, TensorBase) and batch.shape[1:] != output.shape:
            raise RuntimeError(
                "If `is_grads_batched=True`, we interpret the first dimension of each grad_output as the batch, but "
                f"grad_output[{index}] has a shape of {batch.shape} and output[{index}] has a shape of {output.shape}."
            )
    rows = [
        _gradients(outputs, inputs, [batch[row] for batch in batches], keep_graph or row < size - 1, create_graph)
        for row in range(size)
    ]
    return [None if column[0] is None else primitives.STACK(*column, dim=0) for column in zip(*rows, strict=True)]


def _as_tuple(values: Any) -> tuple[Any, ...]:
    if isinstance(values, TensorBase | GradientEdge):
        return (values,)
    return tuple(values.values() if isinstance(values, Mapping) else values)


def _checked_edge(edge: GradientEdge) -> Edge:
    if not isinstance(edge.node, Node):
        raise RuntimeError(f"GradientEdge's first object must be an autograd.graph.Node but got {type(edge.node)}")
    types = edge.node._input_metadata
    if not 0 <= edge.output_nr < len(types) or types[edge.output_nr] is None:
        raise RuntimeError(f"{edge.node.name()} has no tensor output number {edge.output_nr}")
    return edge.node, edge.output_nr


def _input_edge(value: object) -> Edge | None:
    if isinstance(value, GradientEdge):
        return _checked_edge(value)
    if not isinstance(value, TensorBase):
        raise RuntimeError(f"all inputs have to be Tensors or GradientEdges, but got {type(value).__name__}")
    if not requires_grad(value):
        raise RuntimeError("One of the differentiated Tensors does not require grad")
    return history.gradient_edge(value)


def _roots(outputs: Places, seeds: Seeds) -> tuple[list[Edge], list[Gradient]]:
    outputs = _as_tuple(outputs)
    seeds = (None,) * len(outputs) if seeds is None else _as_tuple(seeds)
    if len(seeds) != len(outputs):
        raise RuntimeError(f"got {len(outputs)} tensors and {len(seeds)} gradients")
    edges, grads = [], []
    for index, (output, seed) in enumerate(zip(outputs, seeds, strict=True)):
        if isinstance(output, GradientEdge):
            edge, type_ = _checked_edge(output), output.node._input_metadata[output.output_nr]
        elif isinstance(output, TensorBase):
            edge, type_ = history.gradient_edge(output), output._spec.type  # type: ignore[assignment]
        else:
            raise TypeError(f"element {index} of tensors must be a Tensor, not {type(output).__name__}")
        assert type_ is not None
        if seed is not None:
            _check_seed(index, seed, type_)
        if edge is None:
            raise RuntimeError(f"element {index} of tensors does not require grad and does not have a grad_fn")
        edges.append(edge)
        grads.append(_implicit_seed(type_) if seed is None else seed)
    return edges, grads


def _implicit_seed(type: TensorType) -> Tensor:
    if type.shape.numel() != 1:
        raise RuntimeError("grad can be implicitly created only for scalar outputs")
    if type.dtype.is_complex:
        raise RuntimeError(f"grad can be implicitly created only for real scalar outputs but got {type.dtype}")
    if local.scope is not None or state.interceptors:
        return primitives.full(type, 1)
    seed = _one(type)
    return lazy_copy(seed, seed._spec)


@functools.lru_cache(maxsize=64)
def _one(type: TensorType) -> Tensor:
    """Kept, so that starting a pass needs no kernel."""
    return host.upload(np.ones(type.shape, type.dtype._numpy), type.device)


def _check_seed(index: int, seed: object, expected: TensorType) -> None:
    if not isinstance(seed, TensorBase):
        raise TypeError(f"gradients can be either Tensors or None, but got {type(seed).__name__}")
    if seed.shape != expected.shape:
        raise RuntimeError(
            f"Mismatch in shape: grad_output[{index}] has a shape of {seed.shape} "
            f"and output[{index}] has a shape of {expected.shape}."
        )
    if seed.dtype.is_complex != expected.dtype.is_complex:
        raise RuntimeError(
            "For complex Tensors, both grad_output and output are required to have the same dtype. Mismatch in dtype: "
            f"grad_output[{index}] has a dtype of {seed.dtype} and output[{index}] has a dtype of {expected.dtype}."
        )
