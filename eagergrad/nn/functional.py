"""The stateless functions behind the layers of `eagergrad.nn`."""

from eagergrad import _lazy
from eagergrad._ops.nn.activations import *
from eagergrad._ops.nn.attention import *
from eagergrad._ops.nn.batch_norm import *
from eagergrad._ops.nn.classification import *
from eagergrad._ops.nn.convolution import *
from eagergrad._ops.nn.dropout import *
from eagergrad._ops.nn.embedding import *
from eagergrad._ops.nn.functional_softmax import *
from eagergrad._ops.nn.linear import *
from eagergrad._ops.nn.max_pooling import *
from eagergrad._ops.nn.normalization import *
from eagergrad._ops.nn.rectifiers import *
from eagergrad._ops.nn.regression import *

__all__ = [name for name in dir() if not name.startswith("_")]
__getattr__ = _lazy.attribute_loader(__name__)
