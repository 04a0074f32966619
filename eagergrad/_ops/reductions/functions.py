"""This family's functions in the top-level namespace."""

from eagergrad._ops.reductions.extrema import *
from eagergrad._ops.reductions.moments import *
from eagergrad._ops.reductions.scans import *
from eagergrad._ops.reductions.searching import *
from eagergrad._ops.reductions.sorting import *
from eagergrad._ops.reductions.sums import *
