"""This family's functions in the top-level namespace."""

from eagergrad._ops.indexing.picks import *
