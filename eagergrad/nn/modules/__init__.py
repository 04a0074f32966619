"""The layers, in the files that PyTorch has them in: libraries import, and pickles name, these paths."""

from eagergrad import _lazy
from eagergrad.nn.modules._attention import *
from eagergrad.nn.modules.activation import *
from eagergrad.nn.modules.adaptive import *
from eagergrad.nn.modules.batchnorm import *
from eagergrad.nn.modules.channelshuffle import *
from eagergrad.nn.modules.container import *
from eagergrad.nn.modules.conv import *
from eagergrad.nn.modules.distance import *
from eagergrad.nn.modules.dropout import *
from eagergrad.nn.modules.flatten import *
from eagergrad.nn.modules.fold import *
from eagergrad.nn.modules.instancenorm import *
from eagergrad.nn.modules.lazy import *
from eagergrad.nn.modules.linear import *
from eagergrad.nn.modules.loss import *
from eagergrad.nn.modules.module import Module
from eagergrad.nn.modules.normalization import *
from eagergrad.nn.modules.padding import *
from eagergrad.nn.modules.pixelshuffle import *
from eagergrad.nn.modules.pooling import *
from eagergrad.nn.modules.rnn import *
from eagergrad.nn.modules.sparse import *
from eagergrad.nn.modules.transformer import *
from eagergrad.nn.modules.upsampling import *

_lazy.attach(globals(), {"LinearCrossEntropyOptions": f"{__name__}.linear_cross_entropy_options"})
