"""Make what a Function's `forward` returned into outputs of its node."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from eagergrad._autograd import history, inplace, leaves
from eagergrad._autograd.meta import Creation, requires_grad
from eagergrad._autograd.modes import no_grad
from eagergrad._autograd.views import View
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._autograd.function import BackwardCFunction
    from eagergrad._tensor import Tensor

ALIAS = View("alias", lambda window: window)


def adopt(
    ctx: BackwardCFunction, inputs: Sequence[TensorBase], outputs: Sequence[Any], recorded: bool
) -> tuple[Any, ...]:
    dirty, constant = _identities(ctx.dirty_tensors, "dirty"), _identities(ctx.non_differentiable, "non-differentiable")
    positions = {id(tensor): position for position, tensor in reversed(list(enumerate(inputs)))}
    if not dirty <= positions.keys():
        warnings.warn("ctx.mark_dirty() received a tensor that was not an input, which has no effect.", stacklevel=5)
    for tensor in ctx.dirty_tensors:
        inplace.bump_version(tensor, f"{ctx._forward_cls.__name__}.apply")
    if not dirty <= set(map(id, outputs)):
        raise RuntimeError(
            "Some elements marked as dirty during the forward method were not returned as output. "
            "The inputs that are modified inplace must all be outputs of the Function."
        )
    ctx._input_metadata = [output._spec.type if isinstance(output, TensorBase) else None for output in outputs]
    adopted, attached = list(outputs), []
    for number, output in enumerate(outputs):
        if not isinstance(output, TensorBase):
            continue
        is_input, is_dirty = id(output) in positions, id(output) in dirty and id(output) in positions
        if not (recorded and output.dtype._differentiable and id(output) not in constant):
            adopted[number] = _without_history(output, is_input, is_dirty, recorded)
        elif is_dirty:
            _rebase(ctx, output, number, positions[id(output)], len(outputs))
            attached.append(output)
            continue
        else:
            # An input, or a tensor from elsewhere, keeps the history that it has.
            meta = output._autograd_meta
            is_taken = is_input or (meta is not None and (meta.flagged or meta.grad_fn not in (None, ctx)))
            adopted[number] = output = _alias(output) if is_taken else output
            history.set_history(output, ctx, number)
            attached.append(output)
        if _is_view(adopted[number]) and not is_dirty:
            adopted[number]._autograd_meta.creation = Creation.IN_FUNCTION
    if len(attached) > 1:
        for output in filter(_is_view, attached):
            output._autograd_meta.creation = Creation.MULTI_OUTPUT
    return tuple(adopted)


def _identities(tensors: Sequence[object], marked: str) -> set[int]:
    for index, tensor in enumerate(tensors):
        if not isinstance(tensor, TensorBase):
            raise RuntimeError(f"only tensors can be marked {marked}, but argument {index} is {type(tensor).__name__}")
    return set(map(id, tensors))


def _is_view(tensor: TensorBase) -> bool:
    return tensor._autograd_meta is not None and tensor._autograd_meta.base is not None


def _alias(tensor: TensorBase) -> Tensor:
    if tensor.is_sparse:
        return leaves.DETACH(tensor, shares_version=True)
    with no_grad():
        return ALIAS(tensor)


def _without_history(output: TensorBase, is_input: bool, is_dirty: bool, recorded: bool) -> TensorBase:
    if is_dirty and not recorded:
        return output
    if not requires_grad(output):
        return _alias(output) if is_input and not is_dirty else output
    if is_dirty:
        raise RuntimeError("A tensor that requires grad cannot be marked both dirty and non-differentiable.")
    return output if _is_view(output) and not is_input else leaves.DETACH(output, shares_version=True)


def _rebase(ctx: BackwardCFunction, output: TensorBase, number: int, position: int, output_count: int) -> None:
    if output._autograd_meta is not None and output._autograd_meta.flagged and output._autograd_meta.grad_fn is None:
        raise RuntimeError("a leaf Variable that requires grad has been used in an in-place operation.")
    if _is_view(output) and output_count > 1:
        raise RuntimeError(
            "If your Function modifies inplace an input that is a view of another Tensor, "
            "your Function cannot return more than one Tensor. Clone the input first."
        )
    inplace.check_writable(output, tracked=True)
    history.rebase_history(output, ctx, number, position)
