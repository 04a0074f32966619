"""Samples of ops that sort, select by rank, search and count. Sorts compile slowly, so these are few."""

from math import inf, nan

from eagergrad._samples.rows import Row, call, integers, normal, refused, special, values

_MATRIX = normal(2, 4)
_TIES = values([[1.0, 2.0, 2.0, 1.0], [0.0, -0.0, 0.0, -1.0]])
_NANS = values([[1.0, -nan, nan, 0.5], [3.0, -inf, inf, 2.0]])
_ONE_NAN = values([[1.0, -nan, inf, 0.5], [3.0, -inf, nan, 2.0]])
_SOME_NANS = values([[1.0, nan, 2.0, 0.5], [3.0, 1.0, 0.0, 2.0]])
_REPEATS = values([[2, 2, 1, 2], [0, 0, 5, 0]])
_POINTS = normal(9, 2, grad=False)
_EDGES = values([-1.0, 0.0, 1.0, 1.0])

ROWS = [
    Row(
        "sort",
        call(_MATRIX),
        special(_NANS),
        special(_TIES, descending=True, stable=True),
        special(_NANS, descending=True, stable=True),
    ),
    Row("argsort", call(_MATRIX, 0), call(_REPEATS, descending=True, stable=True)),
    Row("msort", call(_MATRIX)),
    Row(
        "topk",
        call(_MATRIX, 2),
        special(_ONE_NAN, 2),
        special(_ONE_NAN, 3, largest=False),
        call(values([3, 0, 255], "uint8"), 2, 0, False),
        refused("k out of range", _MATRIX, 5),
    ),
    Row("kthvalue", call(_MATRIX, 2), special(_ONE_NAN, 4), refused("k out of range", _MATRIX, 0)),
    Row("median", call(_MATRIX, 1), call(_MATRIX), special(_NANS, 1), special(_TIES, 1), special(_TIES)),
    Row("nanmedian", call(_MATRIX, 1), call(_MATRIX), special(_NANS, 1), special(_SOME_NANS)),
    Row("mode", call(_MATRIX), special(_TIES)),
    Row(
        "quantile",
        call(_MATRIX, values([0.1, 0.8]), 1),
        special(_SOME_NANS, 0.5, 1, True, interpolation="nearest"),
        refused("must be in the range [0, 1]", _MATRIX, values([0.1, 1.5]), 1),
    ),
    Row(
        "nanquantile", call(_MATRIX, 0.4), special(_SOME_NANS, 0.4), special(_SOME_NANS, 0.4, interpolation="midpoint")
    ),
    Row(
        "nonzero",
        call(_TIES),
        call(_REPEATS, as_tuple=True),
        call(normal()),
        call(normal(), as_tuple=True),
        traceable=False,
    ),
    Row("nonzero_static", call(_REPEATS, size=7, fill_value=-2), call(_TIES, size=2), call(normal(0, 2), size=1)),
    Row("argwhere", call(_REPEATS), traceable=False),
    Row(
        "searchsorted",
        call(_EDGES, _TIES),
        call(_EDGES, _NANS, right=True),
        call(_TIES, _MATRIX, sorter=values([[0, 3, 1, 2], [3, 0, 1, 2]])),
        call(values([float(step) for step in range(80)]), _NANS, side="right", out_int32=True),
    ),
    Row("bucketize", call(_TIES, _EDGES), call(1, _EDGES, right=True), refused("must be 1 dimension", _EDGES, _TIES)),
    Row("isin", call(_TIES, _EDGES), call(_REPEATS, integers(1, 4, 80), invert=True), call(2, _REPEATS)),
    Row(
        "unique",
        call(_REPEATS, return_inverse=True, return_counts=True),
        call(_REPEATS, True, True, True, 1),
        call(values([nan, 1.0, nan], grad=False)),
        call(integers(0, 1, 0), return_counts=True),
        traceable=False,
    ),
    Row("unique_consecutive", call(_REPEATS, True, True), call(_REPEATS, True, True, 1), traceable=False),
    Row(
        "bincount",
        call(values([1, 3, 1]), minlength=6),
        call(values([1, 3, 1]), normal(3, grad=False)),
        refused("non-negative", values([1, -3, 1])),
        traceable=False,
    ),
    Row(
        "histogram",
        call(_POINTS, 3),
        call(_POINTS, values([-1.0, 0.0, 0.5, 3.0], grad=False), weight=_POINTS),
        call(_POINTS, 2, range=(-1, 1), density=True),
        refused("bins must be > 0", _POINTS, 0),
        traceable=False,
    ),
    Row("histogramdd", call(_POINTS, [2, 3]), call(_POINTS, 2, range=[-1, 1, 0, 2], density=True), traceable=False),
    Row(
        "histc",
        call(normal(2, 4, grad=False), 3),
        call(values([-2.0, 0.0, 1.0, nan], grad=False), 2, -1, 1),
        call(values([1.0, 1.0], grad=False), 4),
    ),
]
