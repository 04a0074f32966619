"""The functions whose top-level form takes other arguments than the one in `nn.functional`."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from eagergrad._autograd.op import Op
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.nn import batch_norm as by_channel
from eagergrad._ops.nn import dropout as dropouts
from eagergrad._ops.nn import embedding as lookups
from eagergrad._ops.nn import grid_sampling, max_pooling, normalization
from eagergrad._ops.nn.arguments import Sizes, check_constant

if TYPE_CHECKING:
    from eagergrad._ops.nn import signatures
    from eagergrad._tensor import Tensor

__all__ = [
    "adaptive_max_pool1d", "alpha_dropout", "alpha_dropout_", "batch_norm", "dropout", "dropout_", "embedding",
    "embedding_renorm_", "feature_alpha_dropout", "feature_alpha_dropout_", "feature_dropout", "feature_dropout_",
    "grid_sampler", "group_norm", "instance_norm", "layer_norm",
]  # fmt: skip


def _dropout(name: str, op: Op, independent: int | None) -> signatures.Dropout:
    def function(input: Tensor, p: float, train: bool) -> Tensor:
        if not 0 <= p <= 1:
            raise RuntimeError(f"dropout probability has to be between 0 and 1, but got {p}")
        return dropouts.drop(op, input, p, train, name.endswith("_"), independent)

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"Drop {'channels' if independent else 'elements'} with probability `p`, if `train`."
    return function


dropout = _dropout("dropout", dropouts.DROPOUT, None)
dropout_ = _dropout("dropout_", dropouts.DROPOUT, None)
feature_dropout = _dropout("feature_dropout", dropouts.DROPOUT, 2)
feature_dropout_ = _dropout("feature_dropout_", dropouts.DROPOUT, 2)
alpha_dropout = _dropout("alpha_dropout", dropouts.ALPHA_DROPOUT, None)
alpha_dropout_ = _dropout("alpha_dropout_", dropouts.ALPHA_DROPOUT, None)
feature_alpha_dropout = _dropout("feature_alpha_dropout", dropouts.ALPHA_DROPOUT, 2)
feature_alpha_dropout_ = _dropout("feature_alpha_dropout_", dropouts.ALPHA_DROPOUT, 2)


def adaptive_max_pool1d(input: Tensor, output_size: Sizes) -> tuple[Tensor, Tensor]:
    """`nn.functional.adaptive_max_pool1d`, with the indices."""
    return max_pooling.adaptive_max_pool1d_with_indices(input, output_size)


def embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Tensor:
    """`nn.functional.embedding` with the weight first. A negative `padding_idx` means none."""
    padding = None if padding_idx < 0 else padding_idx
    return lookups.embedding(indices, weight, padding, scale_grad_by_freq=scale_grad_by_freq, sparse=sparse)


def embedding_renorm_(input: Tensor, indices: Tensor, max_norm: float, norm_type: float) -> Tensor:
    """Scale down the rows at `indices` whose norm exceeds `max_norm`."""
    check_constant("embedding_renorm_", input=input)
    lookups.renorm_rows(input, indices, max_norm, norm_type)
    return input


def grid_sampler(
    input: Tensor, grid: Tensor, interpolation_mode: int, padding_mode: int, align_corners: bool
) -> Tensor:
    """`nn.functional.grid_sample`, with its modes by number."""
    mode, padding = grid_sampling.MODES[interpolation_mode], grid_sampling.PADDING_MODES[padding_mode]
    return grid_sampling.grid_sample(input, grid, mode, padding, align_corners)


def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    """`nn.functional.layer_norm`. The last argument is only a performance hint."""
    return normalization.layer_norm(input, normalized_shape, weight, bias, eps)


def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    """`nn.functional.group_norm`, even of lone values. The last argument is only a performance hint."""
    check_tensors("group_norm", input=input)
    return normalization.GROUP_NORM(input, weight, bias, over=num_groups, eps=eps)


def batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """`nn.functional.batch_norm`, with the parameters first. The last argument is only a performance hint."""
    return by_channel.batch_norm(input, running_mean, running_var, weight, bias, training, momentum, eps)


def instance_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    use_input_stats: bool,
    momentum: float,
    eps: float,
    cudnn_enabled: bool,
) -> Tensor:
    """`nn.functional.instance_norm`, with the parameters first. The last argument is only a performance hint."""
    return by_channel.instance_norm(input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps)
