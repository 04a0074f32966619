"""Samples of ops that read and write through an index or a mask."""

from math import nan

from eagergrad._samples.rows import Row, call, integers, mask, normal, refused, special, values

_MATRIX, _SQUARE, _SCALAR, _INTEGERS = normal(2, 3), normal(2, 2), normal(), integers(-9, 9, 2, 3)
_DISTINCT, _REPEATED, _OUTSIDE = values([[2, 0], [0, 1]]), values([[2, 2], [0, 1]]), values([[2, 3], [0, 1]])
_PAIR, _TWICE, _BEYOND = values([2, 0]), values([1, 1]), values([0, 3])
_MEETING = values([[2, 2, 2], [0, 1, 0]])
_TIES, _ONE_ZERO = values([[1.0, 1.0, 1.0], [2.0, 0.5, 2.0]]), values([[2.0, 0.0, 3.0], [2.0, 0.5, -1.0]])
_COMPLEX = normal(2, 3, dtype="complex128", grad=False)
_MASK = values([True, False, True])
_BOUNDS = "index 3 is out of bounds for dimension 1 with size 3"

ROWS = [
    Row(
        "gather",
        call(_MATRIX, 1, _REPEATED),
        call(_MATRIX, 0, values([[1, 0]], "int32")),
        call(_SCALAR, 0, values([0, 0])),
        refused(_BOUNDS, _MATRIX, 1, _OUTSIDE),
        refused("index -1 is out of bounds", _MATRIX, 1, values([[-1, 0], [0, 0]])),
    ),
    Row(
        "index_select",
        call(_MATRIX, 1, _TWICE),
        call(_SCALAR, 0, values([0])),
        refused("index out of range in self", _MATRIX, 0, _BEYOND),
    ),
    Row("take", call(_MATRIX, values([[-1, 5], [0, 2]])), refused("tried to access index 3", normal(3), _BEYOND)),
    Row("take_along_dim", call(_MATRIX, values([[2, -1]]), 1), call(normal(1, 3), _REPEATED, 1), call(_MATRIX, _PAIR)),
    Row(
        "masked_select",
        call(_MATRIX, _MASK),
        call(_SCALAR, _MASK),
        refused("BoolTensor", _MATRIX, _INTEGERS),
        traceable=False,
    ),
    Row(
        "scatter",
        call(_MATRIX, 1, _DISTINCT, _SQUARE),
        special(_MATRIX, 1, _REPEATED, _SQUARE),
        call(_MATRIX, 1, _REPEATED, 2.5),
        call(_INTEGERS, 1, _REPEATED, 3, reduce="multiply"),
        call(_INTEGERS, 1, _DISTINCT, _INTEGERS),
        refused(_BOUNDS, _MATRIX, 1, _OUTSIDE, _SQUARE),
    ),
    Row(
        "scatter_add",
        call(_MATRIX, 1, _REPEATED, _SQUARE),
        call(mask(2, 3), 1, _MEETING, mask(2, 3)),
        refused("Expected self.dtype to be equal to src.dtype", _MATRIX, 1, _MEETING, _INTEGERS),
    ),
    Row(
        "scatter_reduce",
        call(_MATRIX, 1, _MEETING, _ONE_ZERO, "prod"),
        call(_COMPLEX, 1, _MEETING, _COMPLEX, "prod", include_self=False),
        call(_MATRIX, 1, _MEETING, _MATRIX, "mean", include_self=False),
        call(_INTEGERS, 1, _MEETING, _INTEGERS, "mean"),
        special(_TIES, 1, _MEETING, _TIES, "amax"),
        special(_TIES, 1, _MEETING, values([[1.0, nan, 3.0], [2.0, 0.5, -1.0]]), "amax"),
        call(_MATRIX, 1, _MEETING, _MATRIX, "amin", include_self=False),
    ),
    Row(
        "put",
        call(_MATRIX, _PAIR, normal(2)),
        special(_MATRIX, _TWICE, normal(2)),
        call(_MATRIX, _TWICE, normal(2), True),
        refused("same number of elements", _MATRIX, _PAIR, _SQUARE),
    ),
    Row("masked_scatter", call(_MATRIX, _MASK, _MATRIX), refused("number of ones in mask", _MATRIX, _MASK, normal(3))),
    Row(
        "index_add",
        call(_MATRIX, 1, _TWICE, _SQUARE, alpha=-0.5),
        call(_SCALAR, 0, values([0]), _SCALAR),
        refused(_BOUNDS, _MATRIX, 1, _BEYOND, _SQUARE),
    ),
    Row(
        "index_copy",
        call(_MATRIX, 1, _PAIR, _SQUARE),
        special(_MATRIX, 1, _TWICE, _SQUARE),
        refused(_BOUNDS, _MATRIX, 1, _BEYOND, _SQUARE),
    ),
    Row(
        "index_fill",
        call(_MATRIX, 1, _TWICE, _SCALAR),
        call(_INTEGERS, 0, values([-1]), 4),
        refused(_BOUNDS, _MATRIX, 1, _BEYOND, 1.0),
    ),
    Row(
        "index_reduce",
        call(_MATRIX, 1, _TWICE, _SQUARE, "amax"),
        call(_MATRIX, 1, _TWICE, _SQUARE, "prod", include_self=False),
        call(_MATRIX, 1, _TWICE, _SQUARE, "mean"),
        refused("Expected reduce to be one of", _MATRIX, 1, _TWICE, _SQUARE, "sum"),
    ),
]
