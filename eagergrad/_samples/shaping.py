"""Samples of ops that copy elements into a new shape."""

from eagergrad._samples.rows import Row, call, normal, refused

ROWS = [
    Row(
        "cat",
        call([normal(2, 3), normal(0), normal(2, 1)], -1),
        refused("Sizes of tensors must match", [normal(2, 3), normal(2, 1)]),
    ),
    Row("stack", call([normal(2, 3), normal(2, 3)], 1)),
]
