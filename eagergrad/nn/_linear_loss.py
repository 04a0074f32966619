"""Cross entropy of a linear layer's logits, whole or a few rows at a time."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import eagergrad
from eagergrad import Tensor
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn.classification import cross_entropy
from eagergrad._ops.nn.linear import linear
from eagergrad._ops.nn.reduction import chosen, reduce_tensor

if TYPE_CHECKING:
    from eagergrad.nn.modules.linear_cross_entropy_options import LinearCrossEntropyOptions

__all__ = ["linear_cross_entropy"]


def _check_projection(input: Tensor, weight: Tensor) -> None:
    if input.ndim not in (1, 2):
        raise RuntimeError(f"expected input with dimensionality 1 or 2, got {input.ndim}")
    if weight.ndim < 2:
        raise RuntimeError(f"expected linear_weight with dimensionality at least 2, got {weight.ndim}")
    if input.shape[-1] != weight.shape[-1]:
        raise RuntimeError(
            "expected equal input and linear_weight last dimensions (in_features), "
            f"got {input.shape[-1]} and {weight.shape[-1]}, respectively"
        )
    if input.ndim == 1 and weight.ndim > 2:
        raise RuntimeError(
            f"K-dimensional loss defined by linear_weight shape {tuple(weight.shape)} requires batched input, "
            f"(N, {len(input)}), got unbatched input with shape {tuple(input.shape)}"
        )


def _rows_per_chunk(options: LinearCrossEntropyOptions, rows: int, features: int, logits: int) -> int:
    method, given = options.chunking_method, options.batch_chunk_size
    if method is None or (method == "auto" and given):
        return given or rows
    # The logits of a chunk take about as much memory as the whole input, divided by the method's number.
    divisor = 2 if method == "auto" else int(method.partition(":")[2] or 1)
    fitting = math.ceil(rows / max(math.ceil(logits / max(features, 1)), 1))
    size = min(max((1 << (fitting - 1).bit_length()) // divisor, 1), rows)
    if given and min(given, rows) != size:
        raise ValueError(f"batch_chunk_size is {given}, but chunking_method '{method}' gives {size}: set only one")
    return size


def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: LinearCrossEntropyOptions | None = None,
) -> Tensor:
    """`cross_entropy` of the logits that a weight (C, ..., features) makes of `input`.

    With `options`, the logits are made for a chunk of rows at a time, and made again in the backward pass.
    """
    check_tensors("linear_cross_entropy", input=input, linear_weight=linear_weight, target=target)
    _check_projection(input, linear_weight)
    scores = linear_weight.shape[:-1]
    if linear_bias is not None and linear_bias.shape != scores:
        raise RuntimeError(f"expected linear_bias shape {tuple(scores)}, got {tuple(linear_bias.shape)}")
    if ignore_index is not None and target.dtype.is_floating_point:
        raise RuntimeError("ignore_index cannot be specified when target contains probabilities")
    ignored, reduction = -100 if ignore_index is None else ignore_index, chosen(None, None, reduction)

    def loss(
        rows: Tensor, matrix: Tensor, bias: Tensor | None, labels: Tensor, weight: Tensor | None, how: str
    ) -> Tensor:
        logits = linear(rows, matrix.flatten(0, -2), None if bias is None else bias.flatten()).unflatten(-1, scores)
        return cross_entropy(logits, labels, weight, None, ignored, None, how, label_smoothing)

    if options is None or input.ndim == 1 or not len(input) or target.shape[:1] != input.shape[:1]:
        return loss(input, linear_weight, linear_bias, target, weight, reduction)

    from eagergrad.utils.checkpoint import checkpoint

    def widened(tensor: Tensor | None) -> Any:
        is_narrow = tensor is not None and tensor.dtype in (eagergrad.float16, eagergrad.bfloat16)
        return tensor.to(options.acc_dtype or eagergrad.float32) if tensor is not None and is_narrow else tensor

    size = _rows_per_chunk(options, len(input), input.shape[1], math.prod(scores))
    matrix, bias, weight = widened(linear_weight), widened(linear_bias), widened(weight)
    chunks = zip(widened(input).split(size), widened(target).split(size), strict=True)
    losses = eagergrad.cat(
        [checkpoint(loss, rows, matrix, bias, labels, weight, "none", use_reentrant=False) for rows, labels in chunks]
    )
    if reduction == "mean" and not target.dtype.is_floating_point:
        counted = target != ignored
        shares = counted if weight is None else weight[target.long() * counted] * counted
        total = losses.sum() / shares.sum()
    else:
        total = reduce_tensor(losses, reduction)
    return total if eagergrad.is_autocast_enabled(input.device.type) else total.to(input.dtype)
