"""This family's `Tensor` methods."""

from eagergrad._ops.linalg import products


class Methods(
    products.Methods,
):
    pass
