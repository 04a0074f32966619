"""Samples of conversions to and from sparse tensors."""

from eagergrad._samples.rows import Row, call, normal

ROWS = [
    Row("Tensor.to_sparse", call(normal(2, 3)), via=lambda torch, convert, x: convert(x).to_dense(), traceable=False),
]
