"""Samples of views and subscripts."""

from eagergrad._samples.rows import Row, call, integers, normal, refused, values

ROWS = [
    Row("Tensor.view", call(normal(2, 3), 3, -1), refused("is invalid for input of size 6", normal(2, 3), 4)),
    Row("reshape", call(normal(2, 3), (-1,)), via=lambda torch, reshape, x, shape: reshape(x.t(), shape)),
    Row("flatten", call(normal(2, 3, 2), 1)),
    Row("squeeze", call(normal(2, 1, 3))),
    Row("unsqueeze", call(normal(2, 3), 1)),
    Row("permute", call(normal(2, 3, 4), (2, 0, 1))),
    Row("transpose", call(normal(2, 3, 4), 0, -1)),
    Row("Tensor.T", call(normal(2, 3))),
    Row("Tensor.expand", call(normal(3, 1), 2, 3, 4)),
    Row("select", call(normal(2, 3), 1, -1)),
    Row("narrow", call(normal(2, 4), 1, 1, 2)),
    Row("split", call(normal(2, 5), 2, 1)),
    Row("chunk", call(normal(5, 2), 2)),
    Row("unbind", call(normal(2, 3), 1)),
    Row(
        "Tensor.__getitem__",
        call(normal(3, 4, 2), (slice(1, None), integers(-4, 4, 5))),
        call(normal(3, 4, 5), (1, None, ..., slice(1, None, 2))),
        refused("index 3 is out of bounds", normal(3), values([0, 3])),
    ),
]
