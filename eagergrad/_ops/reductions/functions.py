"""This family's functions in the top-level namespace."""

from eagergrad._ops.reductions.sums import *
