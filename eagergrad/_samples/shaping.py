"""Samples of ops that copy elements into a new shape."""

from eagergrad._samples.rows import Row, call, complex_normal, integers, mask, normal, refused, values

_MATRIX, _VECTOR, _SCALAR = normal(2, 3), normal(3), normal()

ROWS = [
    Row(
        "cat",
        call([_MATRIX, normal(0), normal(2, 1)], -1),
        call([_MATRIX, integers(0, 9, 2, 3)], axis=1),
        refused("Sizes of tensors must match", [_MATRIX, normal(2, 1)]),
    ),
    *(Row(name, call([_MATRIX, _MATRIX])) for name in ("concat", "concatenate")),
    Row("stack", call([_MATRIX, _MATRIX], 1), refused("non-empty TensorList", [])),
    Row("hstack", call([_MATRIX, _MATRIX]), call([_VECTOR, _SCALAR])),
    *(Row(name, call([_MATRIX, _VECTOR])) for name in ("vstack", "row_stack")),
    Row("dstack", call([_VECTOR, normal(1, 3, 2)])),
    Row("column_stack", call([_MATRIX, normal(2)])),
    Row("block_diag", call(_MATRIX, _SCALAR, _VECTOR), call(), refused("2 or fewer dimensions", normal(1, 3, 2))),
    Row("flip", call(_MATRIX, (0, -1)), call(_SCALAR, (0,)), refused("appears multiple times", _MATRIX, (0, 0))),
    Row("fliplr", call(_MATRIX), refused("must be >= 2-d", _VECTOR)),
    Row("flipud", call(_MATRIX)),
    Row("roll", call(_MATRIX, (1, -4), (0, 1)), call(_MATRIX, 2), refused("must align", _MATRIX, (1, 2), 0)),
    Row("rot90", call(_MATRIX), call(_MATRIX, -2, (1, 0)), refused("to be different", _MATRIX, 1, (0, 0))),
    Row("Tensor.repeat", call(_MATRIX, 2, 1, 2), call(_VECTOR, (0,)), refused("can not be smaller", _MATRIX, 2)),
    Row("tile", call(_MATRIX, (2,))),
    Row(
        "repeat_interleave",
        call(_MATRIX, values([2, 0, 1]), 1, output_size=3),
        call(_MATRIX, 2),
        refused("can not be negative", _MATRIX, values([2, -1]), 0),
        refused("does not match required size", _MATRIX, values([2, 1, 1]), 1, output_size=3),
    ),
    Row("tril", call(_MATRIX), call(mask(2, 3), -1), refused("at least 2 dimensions", _VECTOR)),
    Row("triu", call(normal(2, 2, 3), 1)),
    Row("diag", call(_MATRIX, 1), call(_VECTOR, -1), call(_MATRIX, 5), refused("Supports 1D or 2D", _SCALAR)),
    Row(
        "diag_embed", call(_MATRIX, 1, 2, 0), call(complex_normal(3)), refused("cannot be identical", _MATRIX, 0, 1, 1)
    ),
    Row("diagflat", call(_MATRIX, -1)),
    Row(
        "Tensor.fill_diagonal_",
        call(_MATRIX, 2.0),
        call(normal(7, 2), 2.0, wrap=True),
        call(normal(2, 2, 2), 2.0),
        via=lambda framework, fill, x, *args, **kwargs: fill(x.clone(), *args, **kwargs),
    ),
    Row(
        "meshgrid",
        call(_VECTOR, normal(2), _SCALAR, indexing="xy"),
        call([_VECTOR, normal(2)], indexing="ij"),
        refused("same dtype", _VECTOR, mask(3)),
    ),
    Row("cartesian_prod", call(_VECTOR, normal(2)), call(_VECTOR, normal(0)), refused("Expect a 1D vector", _MATRIX)),
    Row("combinations", call(_VECTOR), call(_VECTOR, 2, True), call(_VECTOR, 4)),
    Row("unravel_index", call(integers(0, 9, 2, 3), (2, 3)), refused("integer", _VECTOR, (2, 3))),
]
