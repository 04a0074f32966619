"""This family's functions in the top-level namespace."""

from eagergrad._ops.nn.convolution import *
from eagergrad._ops.nn.rectifiers import hardshrink, prelu, relu, threshold, threshold_
from eagergrad._ops.nn.softmax import log_softmax, softmax
