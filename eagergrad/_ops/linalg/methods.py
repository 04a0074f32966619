"""The `Tensor` methods of this family, and of `fft`."""

from eagergrad._ops.fft import short_time
from eagergrad._ops.linalg import (
    cholesky,
    contractions,
    determinants,
    least_squares,
    lu,
    norms,
    powers,
    products,
    qr,
    scaled_products,
    singular_values,
    solves,
    triangular,
    vector_norms,
)


class Methods(
    short_time.Methods,
    cholesky.Methods,
    contractions.Methods,
    determinants.Methods,
    least_squares.Methods,
    lu.Methods,
    norms.Methods,
    powers.Methods,
    products.Methods,
    qr.Methods,
    scaled_products.Methods,
    singular_values.Methods,
    solves.Methods,
    triangular.Methods,
    vector_norms.Methods,
):
    pass
