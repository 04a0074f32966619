"""This family's `Tensor` methods."""

from eagergrad._ops.reductions import extrema, moments, scans, searching, sorting, sums


class Methods(
    extrema.Methods,
    moments.Methods,
    scans.Methods,
    searching.Methods,
    sorting.Methods,
    sums.Methods,
):
    pass
