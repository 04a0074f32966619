"""This family's `Tensor` methods."""

from eagergrad._ops.shaping import diagonals, gathering, reordering, repeating


class Methods(
    diagonals.Methods,
    gathering.Methods,
    reordering.Methods,
    repeating.Methods,
):
    pass
