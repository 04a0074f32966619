"""This family's `Tensor` methods."""

from eagergrad._ops.creation import constants, from_data, sampling


class Methods(
    constants.Methods,
    from_data.Methods,
    sampling.Methods,
):
    pass
