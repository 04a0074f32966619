"""This family's `Tensor` methods."""

from eagergrad._ops.views import copies, metadata, permuting, reinterpreting, reshaping, slicing, splitting


class Methods(
    copies.Methods,
    metadata.Methods,
    permuting.Methods,
    reinterpreting.Methods,
    reshaping.Methods,
    slicing.Methods,
    splitting.Methods,
):
    pass
