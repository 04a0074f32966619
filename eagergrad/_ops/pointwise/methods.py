"""This family's `Tensor` methods."""

from eagergrad._ops.pointwise import (
    arithmetic,
    bessel,
    bounds,
    callbacks,
    comparison,
    complex_numbers,
    division,
    exponentials,
    floats,
    gamma,
    gaussian,
    incomplete_gamma,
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
    bessel.Methods,
    bounds.Methods,
    callbacks.Methods,
    comparison.Methods,
    complex_numbers.Methods,
    division.Methods,
    exponentials.Methods,
    floats.Methods,
    gamma.Methods,
    gaussian.Methods,
    incomplete_gamma.Methods,
    logic.Methods,
    masking.Methods,
    operators.Methods,
    powers.Methods,
    rounding.Methods,
    signs.Methods,
    trigonometry.Methods,
):
    pass
