"""Samples of conversions to and from sparse tensors."""

from eagergrad._samples.rows import Row, call, normal

ROWS = [
    Row("Tensor.to_sparse", call(normal(2, 3)), via=lambda torch, convert, x: convert(x).to_dense(), traceable=False),
    Row(
        "Tensor.sparse_mask",
        call(normal(2, 3), normal(2, 3, grad=False)),
        via=lambda torch, sparse_mask, x, mask: sparse_mask(x.to_sparse(), mask.relu().to_sparse()).to_dense(),
        traceable=False,
    ),
]
