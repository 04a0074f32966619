"""Samples of losses."""

import numpy as np

from eagergrad._samples.rows import Row, call, normal, refused, special, uniform, values

_F = "nn.functional."
_X, _LABELS, _WEIGHTS = normal(3, 4), values([1, 3, 0]), uniform(0.5, 2, 4, grad=False)
_CHANCES, _SIGNS = uniform(0.1, 0.9, 3, 4), values([1.0, -1.0, -1.0], grad=False)
_ON_KINKS = values([0.0, 1.0, -1.0, 3.0]), values([0.0] * 4)
_BAD_LABELS = (
    refused("Target 4 is out of bounds", _X, values([1, 4, 0])),
    refused("Target -1 is out of bounds", _X, values([1, -1, 0])),
    refused("to match target batch_size", _X, values([1, 3])),
    refused("multi-target not supported", _X, values([[1], [3], [0]])),
    refused("Long", _X, values([1, 3, 0], "int32")),
    refused("for all 4 classes or no classes", _X, _LABELS, uniform(0.5, 2, 3, grad=False)),
    refused("not a valid value for reduction", _X, _LABELS, reduction="max"),
)

ROWS = [
    Row(
        _F + "cross_entropy",
        call(_X, _LABELS, _WEIGHTS, ignore_index=3, label_smoothing=0.2),
        call(normal(2, 4, 2), values([[1, -100], [0, 3]]), reduction="none"),
        call(_X, _CHANCES, _WEIGHTS, label_smoothing=0.1),
        special(values([[0.0, -np.inf, 1000.0]]), values([0])),
        special(_X, values([-100] * 3)),
        refused("label_smoothing must be between", _X, _LABELS, label_smoothing=1.5),
        *_BAD_LABELS,
    ),
    Row(
        _F + "linear_cross_entropy",
        call(normal(3, 2), normal(4, 2), _LABELS, linear_bias=normal(4)),
        refused("expected linear_bias shape", normal(3, 2), normal(4, 2), _LABELS, linear_bias=normal(3)),
    ),
    Row(_F + "nll_loss", call(_X, _LABELS, _WEIGHTS), call(normal(4), values(2), reduction="sum"), *_BAD_LABELS),
    Row(_F + "mse_loss", call(_X, _X), call(_X, normal(4), reduction="none"), refused("must match", _X, normal(3))),
    Row(_F + "l1_loss", call(_X, _X), special(*_ON_KINKS)),
    Row(_F + "smooth_l1_loss", call(_X, _X, beta=0.7), special(*_ON_KINKS), refused("negative", _X, _X, beta=-1)),
    Row(_F + "huber_loss", call(_X, _X, "sum", 0.7), special(*_ON_KINKS), refused("non-positive", _X, _X, delta=0)),
    Row(
        _F + "binary_cross_entropy",
        call(_CHANCES, _CHANCES, _WEIGHTS),
        special(values([0.0, 1.0, 0.0, 1.0]), values([0.0, 0.0, 1.0, 1.0], grad=False), reduction="none"),
        refused("input should be between 0 and 1", values([1.5]), values([1.0])),
        refused("target should be between 0 and 1", values([0.5]), values([2.0])),
        refused("different to the input size", _CHANCES, uniform(0, 1, 4)),
    ),
    Row(
        _F + "binary_cross_entropy_with_logits",
        call(_X, _CHANCES, _WEIGHTS, pos_weight=_WEIGHTS),
        special(values([1000.0, -1000.0, 0.0]), values([0.0, 0.0, 1.0])),
        refused("must be the same as input size", _X, normal(4)),
    ),
    Row(
        _F + "kl_div",
        call(_X, _CHANCES, reduction="batchmean"),
        call(_X, _X, reduction="sum", log_target=True),
        special(normal(2), values([0.0, 1.0], grad=False), reduction="none"),
    ),
    Row(_F + "poisson_nll_loss", call(_X, uniform(0.1, 3, 3, 4), full=True), call(_CHANCES, _CHANCES, False)),
    Row(
        _F + "gaussian_nll_loss",
        call(_X, _X, uniform(0.5, 2, 3), True),
        special(normal(2), normal(2), values([0.0, 1.0]), eps=0.1),
        refused("negative entry", normal(2), normal(2), values([-1.0, 1.0])),
        refused("incorrect size", _X, _X, uniform(0.5, 2, 2)),
    ),
    Row(_F + "soft_margin_loss", call(normal(3), _SIGNS)),
    Row(_F + "multilabel_soft_margin_loss", call(_X, _CHANCES, _WEIGHTS)),
    Row(
        _F + "multi_margin_loss",
        call(_X, _LABELS, 2, 0.7, _WEIGHTS),
        call(normal(4), values(2), reduction="none"),
        refused("target out of range", _X, values([1, 4, 0]), 2, 0.7, _WEIGHTS),
        refused("only p == 1 and p == 2", _X, _LABELS, 3),
    ),
    Row(
        _F + "multilabel_margin_loss",
        call(normal(2, 3), values([[2, -1, 0], [0, 1, -1]])),
        refused("out of range", normal(2, 3), values([[3, -1, 0], [0, 1, -1]])),
        refused("inconsistent target size", _X, _LABELS),
    ),
    Row(_F + "margin_ranking_loss", call(normal(3), normal(3), _SIGNS, 0.5), refused("same dimension", _X, _X, _SIGNS)),
    Row(_F + "hinge_embedding_loss", call(normal(3), _SIGNS)),
    Row(_F + "cosine_embedding_loss", call(_X, _X, _SIGNS, -0.5), refused("multi-target not supported", _X, _X, _X)),
    Row(_F + "triplet_margin_loss", call(_X, _X, _X, swap=True), refused("greater than 0", _X, _X, _X, 0)),
    Row(_F + "triplet_margin_with_distance_loss", call(_X, _X, _X, margin=2.0)),
    Row(
        _F + "ctc_loss",
        call(normal(4, 2, 3), values([[1, 1], [2, 0]]), values([4, 3]), values([2, 1])),
        special(normal(2, 2, 3), values([1, 1, 2]), (2, 2), (2, 1), zero_infinity=True),
        refused("blank must be in label range", normal(4, 1, 3), values([[1]]), (4,), (1,), 3),
        refused("at most 4", normal(4, 2, 3), values([[1, 1], [2, 0]]), values([5, 3]), values([2, 1])),
        via=lambda framework, loss, x, *args, **kwargs: loss(x.log_softmax(-1), *args, **kwargs),
    ),
]
