"""This family's `Tensor` methods."""

from eagergrad._ops.pointwise import arithmetic, comparison, elementary, operators


class Methods(
    arithmetic.Methods,
    comparison.Methods,
    elementary.Methods,
    operators.Methods,
):
    pass
