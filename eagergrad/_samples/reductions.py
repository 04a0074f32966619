"""Samples of reductions and scans."""

from math import inf, nan

from eagergrad._backend import dtypes
from eagergrad._samples.rows import Row, call, complex_normal, integers, mask, normal, refused, special, uniform, values

_MATRIX, _COMPLEX, _SCALAR, _EMPTY = normal(2, 3), complex_normal(2, 3), normal(), normal(0, 3)
_BYTES = integers(0, 9, 2, 3, dtype="uint8")
_TIES = values([[1.0, 2.0, 2.0], [0.0, 0.0, 0.0]])
_NANS = values([[1.0, nan, nan], [3.0, -inf, inf]])
_SOME_NANS = values([[1.0, nan, 2.0], [nan, nan, nan]])
_ZEROS = values([[2.0, 0.0, 3.0, -1.5], [0.0, 2.0, 0.0, 0.5], [1.0, 2.0, 3.0, 4.0]])
_CONSTANT = values([[0.1, 0.1, 0.1], [1.0, 2.0, 4.0]])
_COORDINATES = values([0.0, 0.5, 2.0, 2.25])

ROWS = [
    Row("sum", call(normal(2, 3, 4), (0, -1)), call(_SCALAR, 0), call(_BYTES, axis=1, keepdims=True), call(_EMPTY, 0)),
    Row("mean", call(_MATRIX, 1, keepdim=True), special(_EMPTY, 0), refused("floating point", _BYTES)),
    Row(
        "hash_tensor",
        call(integers(-9, 9, 2, 3, dtype="int8"), 1, keepdim=True),
        call(normal(2, 3, dtype="float32", grad=False)),
        refused("Unknown hash_tensor mode", _BYTES, mode=1),
    ),
    Row("nansum", call(_MATRIX, 1), special(_SOME_NANS, 1), call(_BYTES)),
    Row("nanmean", call(_MATRIX, 1), special(_SOME_NANS, 1), refused("floating point", _BYTES)),
    Row(
        "logsumexp",
        call(_MATRIX, 1),
        special(values([[-inf, -inf, -inf], [inf, 1.0, 900.0]]), 1),
        call(_COMPLEX, 0),
        special(_EMPTY, 0),
    ),
    Row("any", call(mask(2, 3), 1), call(_BYTES), call(_TIES, ()), call(_EMPTY, 0)),
    Row("all", call(mask(2, 3), 1), call(_TIES, (0, 1), True), call(_EMPTY, 0)),
    Row("count_nonzero", call(_TIES, 1), call(_NANS)),
    Row("trace", call(_MATRIX), call(_BYTES), refused("expected a matrix", _SCALAR)),
    Row("Tensor.sum_to_size", call(_MATRIX, 1, 3), call(_BYTES, 3), refused("is not expandable to size", _MATRIX, 2)),
    *(
        Row(
            name,
            call(_MATRIX, 1),
            special(_TIES, 1, True),
            special(_TIES),
            special(_NANS),
            special(_NANS, 1),
            call(_MATRIX, _MATRIX),
            call(_MATRIX),
            refused("to have non-zero size", _EMPTY, 0),
        )
        for name in ("max", "min")
    ),
    *(
        Row(name, call(_MATRIX, 1), special(_TIES, 1), special(_NANS, 1), refused("Expected reduction dim", _EMPTY))
        for name in ("amax", "amin")
    ),
    *(
        Row(
            name, call(_TIES, 1), call(_NANS, 1), call(_MATRIX, keepdim=True), refused("Expected reduction dim", _EMPTY)
        )
        for name in ("argmax", "argmin")
    ),
    Row("aminmax", call(_MATRIX, dim=1), special(_TIES, dim=1), special(_TIES, keepdim=True)),
    Row(
        "var",
        call(_MATRIX, 1),
        call(_COMPLEX, False),
        special(_MATRIX, 1, correction=3),
        special(_MATRIX, correction=7),
        refused("only support floating point", _BYTES),
    ),
    Row("std", call(_MATRIX, 1), special(_CONSTANT, 1), call(_COMPLEX, 0, False, True), special(_SCALAR)),
    Row("var_mean", call(_MATRIX, 1, correction=0.5), special(_EMPTY, 0)),
    Row("std_mean", call(_MATRIX, 1), special(_CONSTANT, 1)),
    Row("prod", call(_ZEROS, 1), call(_COMPLEX), call(_BYTES, 0), call(_EMPTY, 0)),
    Row(
        "cumsum",
        call(_MATRIX, 1),
        call(integers(0, 9, 3, dtype="int32"), 0),
        call(_SCALAR, 0, dtype=dtypes.float32),
        call(_EMPTY, 0),
    ),
    Row("cumprod", call(_ZEROS, 1), call(_COMPLEX, -1), call(_BYTES, 0), call(_EMPTY, 0)),
    Row(
        "logcumsumexp",
        call(_MATRIX, 1),
        special(values([[-inf, -inf, 1.0], [900.0, -inf, -900.0]]), 1),
        call(_COMPLEX, 1),
    ),
    *(Row(name, call(_MATRIX, 1), special(_TIES, 1), special(_NANS, 1)) for name in ("cummax", "cummin")),
    Row("diff", call(_MATRIX, 2, prepend=_MATRIX), call(mask(2, 3)), refused("at least one-dimensional", _SCALAR)),
    Row(
        "gradient",
        call(_ZEROS, spacing=[_COORDINATES], dim=1, edge_order=2),
        call(_MATRIX, spacing=0.5),
        call(_ZEROS, dim=1, edge_order=2),
    ),
    Row(
        "trapezoid",
        call(_ZEROS, _COORDINATES),
        call(_BYTES, dx=0.5, dim=0),
        refused("one `x` value", _MATRIX, _COORDINATES),
    ),
    Row("trapz", call(_MATRIX)),
    Row("cumulative_trapezoid", call(_MATRIX, _MATRIX)),
    Row(
        "cov",
        call(_MATRIX, fweights=integers(1, 4, 3), aweights=uniform(0.5, 2, 3)),
        call(_COMPLEX),
        refused("cannot be negative", _MATRIX, fweights=values([1, -1, 2])),
    ),
    Row("corrcoef", call(_MATRIX), special(_COORDINATES)),
]
