"""This family's functions in the top-level namespace."""

from eagergrad._ops.nn.activations import celu, celu_, selu, selu_
from eagergrad._ops.nn.average_pooling import adaptive_avg_pool1d, avg_pool1d
from eagergrad._ops.nn.convolution import *
from eagergrad._ops.nn.distances import cosine_similarity, pairwise_distance, pdist
from eagergrad._ops.nn.dropout import rrelu, rrelu_
from eagergrad._ops.nn.linear import bilinear
from eagergrad._ops.nn.max_pooling import max_pool1d, max_pool1d_with_indices, max_pool2d, max_pool3d
from eagergrad._ops.nn.normalization import rms_norm
from eagergrad._ops.nn.padding import constant_pad_nd
from eagergrad._ops.nn.patches import channel_shuffle, native_channel_shuffle, pixel_shuffle, pixel_unshuffle
from eagergrad._ops.nn.rectifiers import hardshrink, prelu, relu, threshold, threshold_
from eagergrad._ops.nn.recurrent import *
from eagergrad._ops.nn.softmax import log_softmax, softmax
from eagergrad._ops.nn.top_level import *
