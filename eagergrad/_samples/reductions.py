"""Samples of reductions."""

from eagergrad._samples.rows import Row, call, integers, normal, refused

ROWS = [
    Row("sum", call(normal(2, 3, 4), (0, -1)), call(normal(), 0), call(integers(0, 9, 3, dtype="uint8"))),
    Row("mean", call(normal(2, 3), 1, keepdim=True), refused("floating point", integers(0, 9, 3))),
]
