"""Writes into existing tensors: what is allowed, and how the tape records it.

Every check comes before the kernel, so a refused write leaves values, versions and the graph alone.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from eagergrad._autograd import anomaly, history, op_node, rebinding, rules, tape_ops
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording, no_grad
from eagergrad._core import geometry
from eagergrad._core.kernel import Kernel, SparseOperandError
from eagergrad._core.plan import check_castable
from eagergrad._core.spec import Spec
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import local

if TYPE_CHECKING:
    from eagergrad._autograd.op import Op
    from eagergrad._tensor import Tensor


class _InPlace:
    def __repr__(self) -> str:
        return "IN_PLACE"


# As an op's `out`: write the result into the first operand, in one kernel, and record that on the tape.
IN_PLACE: Any = _InPlace()
# Names of the ops whose `out` must have the result's own dtype; may share no memory with an operand; is the default
# for their `dtype` option.
uncast_outputs: set[str] = set()
disjoint_outputs: set[str] = set()
accumulating_outputs: set[str] = set()
disjoint_writes: set[str] = set()  # in place, these read no memory that they write
_C_NAMES = {"Float": "float", "Double": "double", "Long": "long int", "Int": "int", "Bool": "bool"}


def call_into(op: Op, operands: Sequence[Any], options: dict[str, Any], out: Any) -> Any:
    if out is IN_PLACE:
        return _call_in_place(op, operands, options)
    if op.rules and is_recording() and any(map(requires_grad, operands)):
        raise _out_is_not_differentiable(op.name)
    if isinstance(out, TensorBase):
        if op.pointwise or op.name in disjoint_outputs:
            check_disjoint(out, operands, allow_same=op.pointwise)
        if op.name in accumulating_outputs and options.get("dtype", out.dtype) is None:
            options = {**options, "dtype": out.dtype}
    return deliver(op(*operands, **options), out, op.name)


def deliver(result: Any, out: Any, name: str) -> Any:
    """Honour a user's `out=` argument: a tensor, a tuple of them, or None."""
    if out is None:
        return result
    if out is IN_PLACE:
        raise AssertionError(f"{name} is not one op on its first argument: declare its in-place form with `by_copy`")
    results, targets = (result, out) if isinstance(result, tuple | list) else ((result,), (out,))
    if not isinstance(targets, tuple | list) or len(targets) != len(results):
        raise TypeError(f"{name}(): argument 'out' must be a tuple of {len(results)} tensors")
    for each, target in zip(results, targets, strict=True):
        _check_out(each, target, name)
    for each, target in zip(results, targets, strict=True):
        if target.shape != each.shape:
            rebinding.resize_for_output(target, each._spec, name)
        tape_ops.copy_(target, each)
        if target._counter is not None:
            target._counter.writer = f"{name}(out=...)"
    return tuple(targets) if isinstance(result, tuple | list) else out


def _check_out(result: TensorBase, target: Any, name: str) -> None:
    if not isinstance(target, TensorBase):
        raise TypeError(f"{name}(): argument 'out' must be Tensor, not {type(target).__name__}")
    if is_recording() and (requires_grad(result) or requires_grad(target)):
        raise _out_is_not_differentiable(name)
    if target.device is not result.device:
        raise RuntimeError(f"Expected out tensor to have device {result.device}, but got {target.device} instead")
    if name in uncast_outputs and target.dtype is not result.dtype:
        wanted, given = (_C_NAMES.get(each.dtype._label, each.dtype._name) for each in (result, target))
        raise RuntimeError(
            f"{name}(): Expected out tensor to have dtype {wanted}, but got {given} instead: "
            f"its result type {result.dtype._label} can't be cast to the desired output type {target.dtype._label}"
        )
    check_castable(result.dtype, target.dtype)
    _check_distinct_elements(target._spec)
    check_writable(target, tracked=False)


def _out_is_not_differentiable(name: str) -> RuntimeError:
    return RuntimeError(
        f"{name}(): functions with out=... arguments don't support automatic differentiation, "
        "but one of the arguments requires grad."
    )


def _call_in_place(op: Op, operands: Sequence[Any], options: dict[str, Any]) -> Tensor:
    target = operands[0]
    tracked = target._spec.dtype._differentiable and is_recording()
    tracked = tracked and (
        requires_grad(target) or any(requires_grad(operands[p]) for p in op.differentiable_positions(len(operands)))
    )
    check_writable(target, tracked)
    _check_overlap(op, operands, tracked)
    if not tracked:
        op.run_into(1, operands, options)
        bump_version(target, op.name + "_")
        return target
    if op.rule_at(0) is None:
        return tape_ops.copy_(target, op(*operands, **options))

    edges = op_node.collect_edges(op, operands)
    assert edges is not None
    needed = tuple(map(bool, edges))
    positions, before = rules.saves(op, needed).operands, operands
    if positions and positions[0] == 0:  # the derivative needs the value that is about to be overwritten
        with no_grad():
            before = (tape_ops.clone(target), *operands[1:])
    saved = op_node.save_operands(positions, before, edges)
    plan, residuals = op.run_into(1, operands, options)
    bump_version(target, op.name + "_")
    recipe = op_node.recipe_for(op, plan, needed, (target._spec.type,))
    history.rebase_history(target, op_node.make_node(recipe, edges, saved, (target, *residuals)))
    return target


def update(kernel: Kernel, targets: Sequence[TensorBase], *operands: Any, **options: Any) -> list[Tensor]:
    """Overwrite several tensors in one kernel, off the tape, as an optimiser does. Returns any further results.

    The kernel's first operands are the targets, and its first results are their new values.
    """
    for target in targets:
        if target._counter is None or not target._spec.whole:
            check_writable(target, tracked=False)
            _check_distinct_elements(target._spec)
    _, results = kernel.run_into(len(targets), (*targets, *operands), options)
    for target in targets:
        bump_version(target, kernel.name)
    return results


def bump_version(tensor: TensorBase, writer: str) -> None:
    counter = tensor._counter
    if counter is not None:
        if local.scope is not None:
            local.scope.before_change(tensor, counter, "value")
        counter.value += 1
        counter.writer = writer
        counter.site = anomaly.user_line() if anomaly.enabled else None


def check_writable(target: TensorBase, tracked: bool) -> None:
    """`tracked` says whether the tape will record the write."""
    if target._counter is None and not local.inference:
        raise RuntimeError(
            "Inplace update to inference tensor outside InferenceMode is not allowed. "
            "Make a clone to get a normal tensor."
        )
    meta = target._autograd_meta
    if not tracked or meta is None:
        return
    if meta.base is not None:
        history.check_rebuildable(meta, written="is being")
        if history.grad_fn(meta.base) is None and meta.requires_grad:
            raise RuntimeError("a view of a leaf Variable that requires grad is being used in an in-place operation.")
        if target._storage is not meta.base._storage:
            raise RuntimeError(
                "A view is being modified in place, but it no longer shares its values with its base, because one "
                "of them was given other data. The write cannot be tracked: clone() the view first."
            )
        base = meta.base._spec
        if not (base.whole and base.stored is target._spec.stored) and not _lies_within(target, meta.base):
            raise RuntimeError(
                "A view is being modified in place, but as_strided or resize_ has taken it beyond its base, so some "
                "of its elements would get no gradient. The write cannot be tracked: clone() the view first."
            )
    if meta.flagged and history.grad_fn(target) is None:
        raise RuntimeError("a leaf Variable that requires grad is being used in an in-place operation.")


def _lies_within(view: TensorBase, base: TensorBase) -> bool:
    return _is_part(view._spec, view._offset, base._spec, base._offset)


@functools.lru_cache(maxsize=1024)
def _is_part(view: Spec, view_offset: int, base: Spec, base_offset: int) -> bool:
    if not view.numel:
        return True
    first, start = view_offset * view.dtype.itemsize, base_offset * base.dtype.itemsize
    if geometry.is_dense(base.shape, base.strides):
        end = first + geometry.extent(view.shape, view.strides) * view.dtype.itemsize
        return start <= first and end <= start + base.numel * base.dtype.itemsize
    unit = base.dtype.to_real().itemsize  # a real view may show the parts of a complex base, or the reverse

    def reals(spec: Spec, origin: int) -> np.ndarray[Any, Any]:
        starts = origin + positions_in_storage(spec) * spec.dtype.itemsize
        return np.add.outer(starts, np.arange(0, spec.dtype.itemsize, unit))

    return bool(np.isin(reals(view, first), reals(base, start)).all())


def overlapping_write() -> RuntimeError:
    return RuntimeError(
        "unsupported operation: more than one element of the written-to tensor refers to a single memory location. "
        "Please clone() the tensor before performing the operation."
    )


def is_expanded(spec: Spec) -> bool:
    return any(size > 1 and not step for size, step in zip(spec.shape, spec.strides, strict=True))


def _check_distinct_elements(spec: Spec) -> None:
    if 0 in spec.strides and spec.numel and is_expanded(spec):
        raise overlapping_write()


@functools.lru_cache(maxsize=256)
def overlaps_itself(spec: Spec) -> bool:
    if spec.sparse or not spec.numel or not geometry.may_overlap_itself(spec.shape, spec.strides):
        return False
    if is_expanded(spec):
        return True
    return len(np.unique(positions_in_storage(spec))) < spec.numel


def positions_in_storage(spec: Spec) -> np.ndarray[Any, Any]:
    """How far from the first element each element lies."""
    steps = (np.arange(size, dtype=np.int64) * step for size, step in zip(spec.shape, spec.strides, strict=True))
    return np.asarray(sum(np.ix_(*steps)))


def _check_overlap(op: Op, operands: Sequence[Any], tracked: bool) -> None:
    target = operands[0]
    spec = target._spec
    for each in operands:
        if isinstance(each, TensorBase) and each._spec.sparse:
            raise SparseOperandError(f"Could not run '{op.name}_' on a sparse tensor. Use Tensor.to_dense() first.")
    if not op.fills:
        _check_distinct_elements(spec)
    base = target._autograd_meta and target._autograd_meta.base
    # Which of several writes to one element wins is unspecified, so no gradient would be right.
    if tracked and (overlaps_itself(spec) or (base is not None and overlaps_itself(base._spec))):
        raise overlapping_write()
    if op.pointwise and not op.fills:
        check_disjoint(target, operands[1:], allow_same=True)
    elif op.name in disjoint_writes:
        check_disjoint(target, operands[1:], allow_same=False)


def check_disjoint(target: TensorBase, sources: Sequence[object], *, allow_same: bool) -> None:
    """`allow_same` lets a source be the very window that is written."""
    for source in sources:
        if (
            isinstance(source, TensorBase)
            and source._storage is target._storage
            and _overlap(target, source, allow_same)
        ):
            raise RuntimeError(
                "unsupported operation: some elements of the input tensor and the written-to tensor refer to "
                "a single memory location. Please clone() the tensor before performing the operation."
            )


def _overlap(first: TensorBase, second: TensorBase, allow_same: bool) -> bool:
    """PyTorch's test, which judges only dense windows. Any others are read in full before the write."""
    if not all(each.numel() and geometry.is_dense(each.shape, each._spec.strides) for each in (first, second)):
        return False
    (start, end), (other_start, other_end) = (
        (each._offset * each.dtype.itemsize, (each._offset + each.numel()) * each.dtype.itemsize)
        for each in (first, second)
    )
    if (start, end) == (other_start, other_end):
        return not allow_same or first._spec.strides != second._spec.strides
    return start < other_end and other_start < end
