"""This family's `Tensor` methods."""

from eagergrad._ops.indexing import picks, subscripts


class Methods(
    picks.Methods,
    subscripts.Methods,
):
    pass
