"""This family's `Tensor` methods."""

from eagergrad._ops.reductions import (
    calculus,
    counting,
    covariance,
    extrema,
    hashing,
    histograms,
    moments,
    ranks,
    scans,
    searching,
    sorting,
    sums,
)


class Methods(
    calculus.Methods,
    counting.Methods,
    covariance.Methods,
    extrema.Methods,
    hashing.Methods,
    histograms.Methods,
    moments.Methods,
    ranks.Methods,
    scans.Methods,
    searching.Methods,
    sorting.Methods,
    sums.Methods,
):
    pass
