"""This family's `Tensor` methods."""

from eagergrad._ops.pointwise import (
    arithmetic,
    bounds,
    comparison,
    division,
    exponentials,
    gaussian,
    logic,
    masking,
    operators,
    powers,
    rounding,
    signs,
    trigonometry,
)


class Methods(
    arithmetic.Methods,
    bounds.Methods,
    comparison.Methods,
    division.Methods,
    exponentials.Methods,
    gaussian.Methods,
    logic.Methods,
    masking.Methods,
    operators.Methods,
    powers.Methods,
    rounding.Methods,
    signs.Methods,
    trigonometry.Methods,
):
    pass
