"""The `Tensor` methods of this family, and of `fft`."""

from eagergrad._ops.linalg import (
    cholesky,
    contractions,
    norms,
    products,
    scaled_products,
    singular_values,
    triangular,
    vector_norms,
)


class Methods(
    cholesky.Methods,
    contractions.Methods,
    norms.Methods,
    products.Methods,
    scaled_products.Methods,
    singular_values.Methods,
    triangular.Methods,
    vector_norms.Methods,
):
    pass
