"""This family's `Tensor` methods."""

from eagergrad._ops.reductions import sums


class Methods(
    sums.Methods,
):
    pass
