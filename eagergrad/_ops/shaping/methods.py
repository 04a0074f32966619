"""This family's `Tensor` methods."""

from eagergrad._ops.shaping import diagonals, gathering, reordering, repeating, scattering, slice_writes


class Methods(
    diagonals.Methods,
    gathering.Methods,
    reordering.Methods,
    repeating.Methods,
    scattering.Methods,
    slice_writes.Methods,
):
    pass
