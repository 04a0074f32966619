"""This family's functions in the top-level namespace."""

from eagergrad._ops.reductions.calculus import *
from eagergrad._ops.reductions.counting import *
from eagergrad._ops.reductions.covariance import *
from eagergrad._ops.reductions.extrema import *
from eagergrad._ops.reductions.hashing import *
from eagergrad._ops.reductions.histograms import *
from eagergrad._ops.reductions.moments import *
from eagergrad._ops.reductions.ranks import *
from eagergrad._ops.reductions.scans import *
from eagergrad._ops.reductions.searching import *
from eagergrad._ops.reductions.sorting import *
from eagergrad._ops.reductions.sums import *
