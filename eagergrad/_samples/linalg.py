"""Samples of matrix products."""

from eagergrad._samples.rows import Row, call, complex_normal, normal, refused

ROWS = [
    Row(
        "matmul",
        call(normal(2, 3, 4), normal(4, 2)),
        call(complex_normal(3), complex_normal(2, 3, 2)),
        call(normal(2, 1, 2, 3), normal(2, 3, 2)),
        call(normal(2, 2, 3), normal(3)),
        call(normal(3), normal(3)),
        refused("same dtype", normal(2, 2), normal(2, 2, dtype="float32")),
    ),
    Row(
        "mm",
        call(normal(2, 3), normal(3, 2)),
        refused("cannot be multiplied (2x3 and 2x3)", normal(2, 3), normal(2, 3)),
    ),
]
