"""The stateless functions behind the layers of `eagergrad.nn`."""

import eagergrad as _top_level
from eagergrad import _lazy
from eagergrad._ops.nn.activations import *
from eagergrad._ops.nn.attention import *
from eagergrad._ops.nn.average_pooling import *
from eagergrad._ops.nn.batch_norm import *
from eagergrad._ops.nn.classification import *
from eagergrad._ops.nn.convolution import *
from eagergrad._ops.nn.ctc import *
from eagergrad._ops.nn.distances import *
from eagergrad._ops.nn.dropout import *
from eagergrad._ops.nn.embedding import *
from eagergrad._ops.nn.embedding_bag import *
from eagergrad._ops.nn.functional_softmax import *
from eagergrad._ops.nn.grid_sampling import *
from eagergrad._ops.nn.interpolation import *
from eagergrad._ops.nn.irregular_pooling import *
from eagergrad._ops.nn.likelihoods import *
from eagergrad._ops.nn.linear import *
from eagergrad._ops.nn.margins import *
from eagergrad._ops.nn.max_pooling import *
from eagergrad._ops.nn.multi_head import *
from eagergrad._ops.nn.normalization import *
from eagergrad._ops.nn.padding import *
from eagergrad._ops.nn.patches import *
from eagergrad._ops.nn.rectifiers import *
from eagergrad._ops.nn.regression import *
from eagergrad._overrides.functions import publish as _publish
from eagergrad.nn._linear_loss import *

# As in PyTorch, these are the top-level functions themselves, so one entry in a table of overrides serves both.
_SHARED = """adaptive_avg_pool1d avg_pool1d bilinear celu_ channel_shuffle conv1d conv2d conv3d
    conv_transpose1d conv_transpose2d conv_transpose3d cosine_similarity hardshrink native_channel_shuffle
    pairwise_distance pdist pixel_shuffle pixel_unshuffle prelu relu_ rrelu_ selu_ threshold_"""

__all__ = [name for name in dir() if not name.startswith("_")]
globals().update({name: getattr(_top_level, name) for name in _SHARED.split() if name in __all__})
_publish(globals())
# Code that was adapted from PyTorch's own reaches these through this module.
_ELSEWHERE = {
    "eagergrad": "Tensor conv_tbc",
    "eagergrad.nn": "grad",
    "eagergrad.nn.modules.utils": "_pair _single _triple",
    "eagergrad.overrides": """handle_torch_function has_torch_function has_torch_function_unary
        has_torch_function_variadic""",
}
_lazy.attach(globals(), {name: home for home, names in _ELSEWHERE.items() for name in names.split()})
