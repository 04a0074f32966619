"""The dtype that each op runs in under autocast. PyTorch has one table for the CPU, and one for accelerators."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from eagergrad._backend import dtypes, promotion
from eagergrad._backend.dtypes import dtype

# From the region's dtype, the operands that may be cast and the op's options, to their new dtype or None.
Policy = Callable[[dtype, Sequence[Any], Mapping[str, Any]], dtype | None]


def _lower(low: dtype, tensors: Sequence[Any], options: Mapping[str, Any]) -> dtype:
    return low


def _single(low: dtype, tensors: Sequence[Any], options: Mapping[str, Any]) -> dtype:
    return dtypes.float32


def _widest(low: dtype, tensors: Sequence[Any], options: Mapping[str, Any]) -> dtype:
    return functools.reduce(promotion.promote_types, (each.dtype for each in tensors))


def _lower_if_summed(low: dtype, tensors: Sequence[Any], options: Mapping[str, Any]) -> dtype | None:
    """On the CPU, a step of `einsum` counts as a matrix product only if it sums over a shared label."""
    return low if set(options["left"]) & set(options["right"]) - set(options["result"]) else None


def _lower_unless_scalar(low: dtype, tensors: Sequence[Any], options: Mapping[str, Any]) -> dtype | None:
    """On the CPU, `tensordot` counts as a matrix product unless it sums over every dim."""
    return low if options["result"] else None


def _unchanged(low: dtype, tensors: Sequence[Any], options: Mapping[str, Any]) -> None:
    """For a function whose steps would be cast here, but not in PyTorch."""


def _single_if(applies: Callable[[Mapping[str, Any]], bool]) -> Policy:
    return lambda low, tensors, options: dtypes.float32 if applies(options) else None


def _unsafe(low: dtype, tensors: Sequence[Any], options: Mapping[str, Any]) -> dtype:
    raise RuntimeError(
        "torch.nn.functional.binary_cross_entropy and torch.nn.BCELoss are unsafe to autocast. "
        "Use binary_cross_entropy_with_logits or BCEWithLogitsLoss on the values before the sigmoid."
    )


def _table(policy: Policy, names: str) -> dict[str, Policy]:
    return dict.fromkeys(names.split(), policy)


_EVERYWHERE = {
    **_table(
        _lower,
        """addbmm addmm baddbmm bmm conv_transpose convolution linalg_vecdot linear lstm matmul prelu rnn_relu
        rnn_relu_cell rnn_tanh rnn_tanh_cell scaled_dot_product_attention""",
    ),
    **_table(
        _single,
        """binary_cross_entropy_with_logits cdist cosine_embedding_loss cross_entropy ctc_loss hinge_embedding_loss
        huber_loss kl_div l1_loss margin_ranking_loss mse_loss multi_margin_loss multilabel_margin_loss nll_loss
        poisson_nll_loss prod smooth_l1_loss soft_margin_loss triplet_margin_loss""",
    ),
}
CPU = {
    **_EVERYWHERE,
    **_table(
        _single,
        """binary_cross_entropy cholesky_inverse cholesky_solve fft_c2c fft_c2r fft_r2c fractional_max_pool geqrf
        grid_sampler linalg_cholesky_ex linalg_cond linalg_eig linalg_eigh linalg_householder_product linalg_inv_ex
        linalg_lstsq linalg_lu_solve linalg_matrix_rank linalg_pinv linalg_qr linalg_solve_ex linalg_solve_triangular
        linalg_svd linalg_svdvals lu max_unpool ormqr polar quantile replication_pad stft_frame trace triangular_solve
        view_as_complex""",
    ),
    **_table(_single_if(lambda options: options["windows"].rank == 3), "avg_pool max_pool"),
    **_table(_single_if(lambda options: len(options["counts"]) == 3), "adaptive_avg_pool adaptive_max_pool"),
    **_table(_widest, "gru gru_cell index_copy lstm_cell"),
    "affine_grid_generator": _lower,
    "einsum": _lower_if_summed,
    "reflection_pad": _single_if(lambda options: len(options["how"]) < 3),
    "tensordot": _lower_unless_scalar,
}
ACCELERATOR = {
    **_EVERYWHERE,
    **_table(_lower, "addmv addr einsum_equation gru gru_cell lstm_cell mv"),
    **_table(
        _single,
        """acos asin cosh cosine_similarity cumprod cumsum dist erfinv exp expm1 group_norm interpolate layer_norm
        linalg_matrix_norm linalg_vector_norm log log10 log1p log2 log_softmax logsumexp nuclear_norm pdist pow
        reciprocal renorm rms_norm rsqrt sinh softmax softplus square sum sum_to_size tan upsample_nearest""",
    ),
    **_table(_widest, "addcdiv addcmul atan2 bilinear cross dot grid_sampler index_put scatter_add tensordot vdot"),
    "binary_cross_entropy": _unsafe,
    "vander": _unchanged,
}
