"""This family's `Tensor` methods."""

from eagergrad._ops.creation import constants, continuous, discrete, from_data, integers


class Methods(
    constants.Methods,
    continuous.Methods,
    discrete.Methods,
    from_data.Methods,
    integers.Methods,
):
    pass
