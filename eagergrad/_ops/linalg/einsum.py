"""`einsum`: parse the equation once, then contract the operands two at a time."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import string
from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from eagergrad._backend import dtypes
from eagergrad._core.geometry import Shape
from eagergrad._ops.autocast.casting import as_one_op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.linalg.contractions import CONTRACT, Labels

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["einsum"]

_LETTERS = string.ascii_uppercase + string.ascii_lowercase
_ELLIPSIS = "..."


class _Step(NamedTuple):
    """Take two tensors off the list, and append their contraction."""

    first: int
    second: int
    labels: dict[str, Labels]


class _Schedule(NamedTuple):
    diagonals: list[tuple[int, int, int]]  # an operand, and two of its dims that share a label
    steps: list[_Step]
    last: Labels  # of the one tensor that the steps leave
    result: Labels
    sums_alone: bool  # some dim is summed within one operand, rather than in a product with another


def _split(term: str, owner: str) -> tuple[str, str, str]:
    before, ellipsis, after = term.partition(_ELLIPSIS)
    for letter in before + after:
        if letter == ".":
            raise RuntimeError(f"einsum(): found '.' for {owner} that is not part of its one ellipsis")
        if letter not in _LETTERS:
            raise RuntimeError(f"einsum(): invalid subscript {letter!r} for {owner}, subscripts must be in [a-zA-Z]")
    return before, ellipsis, after


def _operand_labels(term: str, ndim: int, index: int) -> Labels:
    """The dims under an ellipsis get negative integers, so that they line up from the right."""
    before, ellipsis, after = _split(term, f"operand {index}")
    named = len(before + after)
    if named > ndim or (named < ndim and not ellipsis):
        raise RuntimeError(
            f"einsum(): the number of subscripts in the equation ({named}) does not match "
            f"the number of dimensions ({ndim}) for operand {index}"
        )
    return (*before, *range(named - ndim, 0), *after)


def _result_labels(term: str | None, operands: Sequence[Labels]) -> Labels:
    seen = [label for labels in operands for label in labels]
    unnamed = sorted({label for label in seen if isinstance(label, int)})
    if term is None:
        return (*unnamed, *(letter for letter in _LETTERS if seen.count(letter) == 1))
    before, ellipsis, after = _split(term, "the output")
    for letter in before + after:
        if letter not in seen:
            raise RuntimeError(
                f"einsum(): output subscript {letter} does not appear in the equation for any input operand"
            )
        if (before + after).count(letter) > 1:
            raise RuntimeError(f"einsum(): output subscript {letter} appears more than once in the output")
    return (*before, *(unnamed if ellipsis else ()), *after)


def _label_sizes(operands: Sequence[Labels], shapes: Sequence[Shape]) -> dict[Hashable, int]:
    sizes: dict[Hashable, int] = {}
    for index, (labels, shape) in enumerate(zip(operands, shapes, strict=True)):
        for label, size in zip(labels, shape, strict=True):
            subject = f"subscript {label}" if isinstance(label, str) else f"dimension {label} of the ellipsis"
            if size != (first := shape[labels.index(label)]):
                raise RuntimeError(
                    f"einsum(): {subject} is repeated for operand {index} but the sizes don't match, {size} != {first}"
                )
            if sizes.get(label, 1) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                raise RuntimeError(
                    f"einsum(): {subject} has size {size} for operand {index} "
                    f"which does not broadcast with previously seen size {sizes[label]}"
                )
    return sizes


def _take_diagonals(operands: list[Labels]) -> list[tuple[int, int, int]]:
    """Remove repeats from each operand's labels. A diagonal becomes its tensor's last dim."""
    diagonals = []
    for index, labels in enumerate(operands):
        while repeated := [label for label in labels if labels.count(label) > 1]:
            dims = [dim for dim, label in enumerate(labels) if label == repeated[0]][:2]
            diagonals.append((index, dims[0], dims[1]))
            labels = (*(label for dim, label in enumerate(labels) if dim not in dims), repeated[0])
        operands[index] = labels
    return diagonals


def _next_step(operands: Sequence[Labels], result: Labels, sizes: dict[Hashable, int]) -> _Step:
    """The contraction that shrinks the data most."""

    def step(first: int, second: int) -> _Step:
        left, right = operands[first], operands[second]
        others = [labels for index, labels in enumerate(operands) if index not in (first, second)]
        needed = set(result).union(*others)
        kept = tuple(label for label in dict.fromkeys(left + right) if label in needed) if others else result
        return _Step(first, second, {"left": left, "right": right, "result": kept})

    def growth(step: _Step) -> int:
        left, right, kept = (math.prod(sizes[label] for label in labels) for labels in step.labels.values())
        return kept - left - right

    return min(itertools.starmap(step, itertools.combinations(range(len(operands)), 2)), key=growth)


@functools.lru_cache(maxsize=1024)
def _schedule(equation: str, *shapes: Shape) -> _Schedule:
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    terms = inputs.split(",")
    if len(terms) != len(shapes):
        amount = "fewer" if len(shapes) < len(terms) else "more"
        raise RuntimeError(f"einsum(): {amount} operands were provided than specified in the equation")
    operands = [_operand_labels(term, len(shapes[index]), index) for index, term in enumerate(terms)]
    result = _result_labels(output if arrow else None, operands)
    sizes = _label_sizes(operands, shapes)
    spans = [
        {label for label, size in zip(labels, shape, strict=True) if size != 1}
        for labels, shape in zip(operands, shapes, strict=True)
    ]
    sums_alone = any(sum(label in span for span in spans) == 1 for label in sizes if label not in result)
    diagonals = _take_diagonals(operands)
    steps = []
    while len(operands) > 1:
        steps.append(step := _next_step(operands, result, sizes))
        del operands[step.second], operands[step.first]
        operands.append(step.labels["result"])
    return _Schedule(diagonals, steps, operands[0], result, sums_alone)


def _term(sublist: Sequence[Any]) -> str:
    for subscript in sublist:
        if subscript is not Ellipsis and not 0 <= operator.index(subscript) < len(_LETTERS):
            raise ValueError("einsum(): subscript in subscript list is not within the valid range [0, 52)")
    return "".join(_ELLIPSIS if subscript is Ellipsis else _LETTERS[subscript] for subscript in sublist)


def _equation_and_operands(args: Sequence[Any]) -> tuple[str, list[Any]]:
    if len(args) < 2:
        raise ValueError(
            "einsum(): must specify the equation string and at least one operand, "
            "or at least one operand and its subscripts list"
        )
    if isinstance(args[0], str):
        return args[0], list(args[1] if len(args) == 2 and isinstance(args[1], list | tuple) else args[1:])
    output = f"->{_term(args[-1])}" if len(args) % 2 else ""
    return ",".join(map(_term, args[1::2])) + output, list(args[:-1:2])


@as_one_op("einsum_equation")
def einsum(*args: Any) -> Tensor:
    """Sum products as an equation says: `einsum("ij,jk->ik", a, b)`, or `einsum(a, [0, 1], b, [1, 2], [0, 2])`.

    Each letter names a dim, and `...` any number of them. Letters that the result lacks are summed over.

    Example:
        >>> queries, keys = torch.ones(8, 2, 16), torch.ones(8, 5, 16)
        >>> torch.einsum("bqd,bkd->bqk", queries, keys).shape
        torch.Size([8, 2, 5])
    """
    equation, tensors = _equation_and_operands(args)
    for tensor in tensors:
        check_tensors("einsum", operands=tensor)
    diagonals, steps, last, result, sums_alone = _schedule(equation, *[tensor.shape for tensor in tensors])
    if sums_alone and steps and not any(tensor.dtype._differentiable for tensor in tensors):
        tensors = [tensor.to(dtypes.int64) for tensor in tensors]  # as `sum` does
    for index, dim1, dim2 in diagonals:
        tensors[index] = tensors[index].diagonal(0, dim1, dim2)
    for first, second, labels in steps:
        right, left = tensors.pop(second), tensors.pop(first)
        tensors.append(CONTRACT(left, right, **labels))
    if steps:
        return tensors[0]
    # With one operand and nothing to sum, the result is a view, as in PyTorch.
    summed = [dim for dim, label in enumerate(last) if label not in result]
    ordered = tensors[0].permute([*map(last.index, result), *summed])
    return ordered.sum(tuple(range(-len(summed), 0))) if summed else ordered
