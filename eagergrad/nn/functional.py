"""The stateless functions behind the layers of `eagergrad.nn`."""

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

__all__ = [name for name in dir() if not name.startswith("_")]
for _name in __all__:  # so that a pickled model names its activation as PyTorch does
    globals()[_name].__module__ = __name__
__getattr__ = _lazy.attribute_loader(__name__)
