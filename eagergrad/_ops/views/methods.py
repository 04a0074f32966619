"""This family's `Tensor` methods."""

from eagergrad._ops.views import permuting, reshaping, slicing


class Methods(
    permuting.Methods,
    reshaping.Methods,
    slicing.Methods,
):
    pass
