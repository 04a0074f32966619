"""Samples of linear maps, lookups, norms, attention and recurrences."""

from typing import Any

from eagergrad._samples.rows import Row, call, complex_normal, integers, mask, normal, refused, special, uniform, values

_F = "nn.functional."
_X, _CHANNELS, _VECTOR, _VARIANCES = normal(2, 3), normal(2, 4, 3), normal(4), uniform(0.5, 2, 4, grad=False)
_TABLE, _INDICES, _MEANS = normal(4, 2), values([[1, 3, 1], [0, 2, 1]]), normal(4, grad=False)
_FLAT_INDICES, _OFFSETS = values([1, 3, 1, 0, 2]), values([0, 2, 2])
_QUERY, _KEY = normal(2, 2, 3), normal(2, 4, 3)


def _with_statistics(framework: Any, function: Any, x: Any, mean: Any, variance: Any, *args: Any) -> Any:
    if mean is None:
        return function(x, None, None, *args)
    mean, variance = mean.clone(), variance.clone()
    return function(x, mean, variance, *args), mean, variance


def _weights(gates: int, width: int = 2) -> list[Any]:
    return [normal(2 * gates, 3), normal(2 * gates, width), normal(2 * gates), normal(2 * gates)]


_STEPS, _START, _STATE = normal(3, 2, 3), normal(1, 2, 2), normal(2, 2)
_ONE_LAYER = True, 1, 0.0, False, False, False
_GATES = {"rnn_tanh": 1, "rnn_relu": 1, "gru": 3}

ROWS = [
    Row(
        _F + "linear",
        call(_CHANNELS, _X, normal(2)),
        call(complex_normal(3), complex_normal(2, 3)),
        call(_X, normal(3)),
        refused("shapes cannot be multiplied", _X, _TABLE),
        refused("same dtype", _X, normal(2, 3, dtype="float32")),
        refused("at least 1D", normal(), _X),
    ),
    Row(
        "bilinear",
        call(_X, normal(2, 4), normal(1, 3, 4), normal(1)),
        refused("does not match weight size", _X, _X, normal(1, 3, 4), None),
    ),
    Row(
        _F + "embedding",
        call(_INDICES, _TABLE),
        special(_INDICES, _TABLE, -1, scale_grad_by_freq=True),
        refused("index out of range", values([4]), _TABLE),
        refused("index out of range", values([-1]), _TABLE),
        refused("scalar types: Long, Int", _X, _TABLE),
        refused("must be 2-D", _INDICES, _VECTOR),
        refused("Padding_idx must be within", _INDICES, _TABLE, 4),
    ),
    Row(
        _F + "embedding_bag",
        call(_FLAT_INDICES, _TABLE, _OFFSETS, mode="sum", per_sample_weights=normal(5)),
        call(_INDICES, _TABLE, mode="max"),
        special(_FLAT_INDICES, _TABLE, values([0, 2, 5]), include_last_offset=True, padding_idx=3),
        refused("offsets has to be", _FLAT_INDICES, _TABLE),
        refused("has to be 0", _FLAT_INDICES, _TABLE, values([1, 2, 2])),
    ),
    Row(
        _F + "one_hot",
        call(_INDICES, 5),
        refused("smaller than num_classes", _INDICES, 3),
        refused("must be non-negative", values([-1]), 3),
        refused("only applicable to index tensor", _X, 3),
    ),
    Row(
        _F + "layer_norm",
        call(_CHANNELS, (3,), normal(3), normal(3)),
        special(values([[2.0, 2.0]]), (1, 2)),
        refused("expected input with shape", _X, (2,)),
        refused("same shape as normalized_shape", _X, (3,), _VECTOR),
    ),
    Row(_F + "rms_norm", call(_CHANNELS, (3,), normal(3))),
    Row(_F + "group_norm", call(_CHANNELS, 2, _VECTOR, _VECTOR), refused("divisible by num_groups", _CHANNELS, 3)),
    Row(
        _F + "batch_norm",
        call(_CHANNELS, _MEANS, _VARIANCES, _VECTOR, _VECTOR, True, 0.3),
        call(_CHANNELS, _MEANS, _VARIANCES, _VECTOR, _VECTOR, False),
        call(normal(0), normal(0, grad=False), normal(0, grad=False)),
        refused("Expected more than 1 value per channel", normal(1, 4), None, None, None, None, True),
        refused("running_mean should contain 3 elements not 4", _X, _MEANS, _VARIANCES),
        refused("must be defined in evaluation mode", _X, None, None),
        refused("not differentiable with respect to argument 'running_mean'", _CHANNELS, _VECTOR, _VARIANCES),
        via=_with_statistics,
    ),
    Row(
        _F + "instance_norm",
        call(_CHANNELS, _MEANS, _VARIANCES, _VECTOR, _VECTOR),
        refused("Expected more than 1 spatial element", normal(2, 4, 1), None, None),
        via=_with_statistics,
    ),
    Row(_F + "local_response_norm", call(_CHANNELS, 2, 0.5), refused("Expected 3D or higher", _X, 2)),
    Row(_F + "normalize", call(_X), special(values([[0.0, 0.0]]))),
    Row("cosine_similarity", call(_X, normal(1, 3)), special(values([[0.0, 0.0, 0.0]]), _X)),
    Row("pairwise_distance", call(_X, normal(3), 3.0)),
    Row("pdist", call(_TABLE), refused("only supports 2D tensors", _VECTOR)),
    Row(
        _F + "scaled_dot_product_attention",
        call(_QUERY, _KEY, normal(2, 4, 2), normal(2, 4)),
        call(normal(1, 4, 2, 3), normal(1, 2, 4, 3), normal(1, 2, 4, 3), is_causal=True, scale=0.7, enable_gqa=True),
        special(_QUERY, _KEY, _KEY, values([[True, False, True, True], [False] * 4])),
        refused("same dtype", _QUERY, _KEY, normal(2, 4, 3, dtype="float32")),
        refused("Expected attn_mask dtype", _QUERY, _KEY, _KEY, integers(0, 2, 2, 4)),
        refused("must match the size", _QUERY, _KEY, _KEY, mask(2, 3)),
    ),
    Row(
        _F + "multi_head_attention_forward",
        call(*[normal(2, 1, 2)] * 3, 2, 2, normal(6, 2), normal(6), None, None, False, 0.0, _STATE, None),
    ),
    *(Row(name, call(_STEPS, _START, _weights(gates), *_ONE_LAYER)) for name, gates in _GATES.items()),
    Row("lstm", call(_STEPS, (normal(1, 2, 1), _START), [*_weights(4, 1), normal(1, 2)], *_ONE_LAYER)),
    *(Row(f"{name}_cell", call(_X, _STATE, *_weights(gates))) for name, gates in _GATES.items()),
    Row(
        "lstm_cell",
        call(_X, (_STATE, _STATE), *_weights(4)),
        refused("inconsistent input_size", _STATE, (_STATE, _STATE), *_weights(4)),
        refused("hidden1 has inconsistent hidden_size", _X, (_STATE, _X), *_weights(4)),
    ),
]
