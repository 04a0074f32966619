"""This family's functions in the top-level namespace. To a strict type checker, only `*` and `as` export a name."""

from eagergrad._ops.nn.activations import celu as celu
from eagergrad._ops.nn.activations import celu_ as celu_
from eagergrad._ops.nn.activations import selu as selu
from eagergrad._ops.nn.activations import selu_ as selu_
from eagergrad._ops.nn.average_pooling import adaptive_avg_pool1d as adaptive_avg_pool1d
from eagergrad._ops.nn.average_pooling import avg_pool1d as avg_pool1d
from eagergrad._ops.nn.convolution import *
from eagergrad._ops.nn.distances import cosine_similarity as cosine_similarity
from eagergrad._ops.nn.distances import pairwise_distance as pairwise_distance
from eagergrad._ops.nn.distances import pdist as pdist
from eagergrad._ops.nn.dropout import rrelu as rrelu
from eagergrad._ops.nn.dropout import rrelu_ as rrelu_
from eagergrad._ops.nn.linear import bilinear as bilinear
from eagergrad._ops.nn.max_pooling import max_pool1d as max_pool1d
from eagergrad._ops.nn.max_pooling import max_pool1d_with_indices as max_pool1d_with_indices
from eagergrad._ops.nn.max_pooling import max_pool2d as max_pool2d
from eagergrad._ops.nn.max_pooling import max_pool3d as max_pool3d
from eagergrad._ops.nn.normalization import rms_norm as rms_norm
from eagergrad._ops.nn.padding import constant_pad_nd as constant_pad_nd
from eagergrad._ops.nn.patches import channel_shuffle as channel_shuffle
from eagergrad._ops.nn.patches import native_channel_shuffle as native_channel_shuffle
from eagergrad._ops.nn.patches import pixel_shuffle as pixel_shuffle
from eagergrad._ops.nn.patches import pixel_unshuffle as pixel_unshuffle
from eagergrad._ops.nn.rectifiers import hardshrink as hardshrink
from eagergrad._ops.nn.rectifiers import prelu as prelu
from eagergrad._ops.nn.rectifiers import relu as relu
from eagergrad._ops.nn.rectifiers import threshold as threshold
from eagergrad._ops.nn.rectifiers import threshold_ as threshold_
from eagergrad._ops.nn.recurrent import *
from eagergrad._ops.nn.softmax import log_softmax as log_softmax
from eagergrad._ops.nn.softmax import softmax as softmax
from eagergrad._ops.nn.top_level import *
