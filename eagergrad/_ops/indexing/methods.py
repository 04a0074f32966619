"""This family's `Tensor` methods."""

from eagergrad._ops.indexing import subscripts


class Methods(
    subscripts.Methods,
):
    pass
