# Written by `python -m eagergrad._stubs`. Do not edit.
"""Modules, layers and losses."""

from typing import Any as _Any
from eagergrad import _lazy
from eagergrad.nn import functional, init, utils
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
from eagergrad.nn.parallel import DataParallel
from eagergrad.nn.parameter import Buffer, Parameter, UninitializedBuffer, UninitializedParameter
def factory_kwargs(kwargs: dict[str, _Any] | None) -> dict[str, _Any]:
    """The `device`, `dtype` and `memory_format` among a layer's keywords, given directly or in `factory_kwargs`."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import attention, common_types, grad, modules, parallel, parameter
    from eagergrad.nn.modules.linear_cross_entropy_options import LinearCrossEntropyOptions

__all__ = [
    'AdaptiveAvgPool1d', 'AdaptiveAvgPool2d', 'AdaptiveAvgPool3d', 'AdaptiveLogSoftmaxWithLoss', 'AdaptiveMaxPool1d',
    'AdaptiveMaxPool2d', 'AdaptiveMaxPool3d', 'AlphaDropout', 'AvgPool1d', 'AvgPool2d', 'AvgPool3d', 'BCELoss',
    'BCEWithLogitsLoss', 'BatchNorm1d', 'BatchNorm2d', 'BatchNorm3d', 'Bilinear', 'Buffer', 'CELU', 'CTCLoss',
    'ChannelShuffle', 'CircularPad1d', 'CircularPad2d', 'CircularPad3d', 'ConstantPad1d', 'ConstantPad2d',
    'ConstantPad3d', 'Container', 'Conv1d', 'Conv2d', 'Conv3d', 'ConvTranspose1d', 'ConvTranspose2d', 'ConvTranspose3d',
    'CosineEmbeddingLoss', 'CosineSimilarity', 'CrossEntropyLoss', 'DataParallel', 'Dropout', 'Dropout1d', 'Dropout2d',
    'Dropout3d', 'ELU', 'Embedding', 'EmbeddingBag', 'FeatureAlphaDropout', 'Flatten', 'Fold', 'FractionalMaxPool2d',
    'FractionalMaxPool3d', 'GELU', 'GLU', 'GRU', 'GRUCell', 'GaussianNLLLoss', 'GroupNorm', 'Hardshrink', 'Hardsigmoid',
    'Hardswish', 'Hardtanh', 'HingeEmbeddingLoss', 'HuberLoss', 'Identity', 'InstanceNorm1d', 'InstanceNorm2d',
    'InstanceNorm3d', 'KLDivLoss', 'L1Loss', 'LPPool1d', 'LPPool2d', 'LPPool3d', 'LSTM', 'LSTMCell', 'LayerNorm',
    'LazyBatchNorm1d', 'LazyBatchNorm2d', 'LazyBatchNorm3d', 'LazyConv1d', 'LazyConv2d', 'LazyConv3d',
    'LazyConvTranspose1d', 'LazyConvTranspose2d', 'LazyConvTranspose3d', 'LazyInstanceNorm1d', 'LazyInstanceNorm2d',
    'LazyInstanceNorm3d', 'LazyLinear', 'LeakyReLU', 'Linear', 'LinearCrossEntropyLoss', 'LinearCrossEntropyOptions',
    'LocalResponseNorm', 'LogSigmoid', 'LogSoftmax', 'MSELoss', 'MarginRankingLoss', 'MaxPool1d', 'MaxPool2d',
    'MaxPool3d', 'MaxUnpool1d', 'MaxUnpool2d', 'MaxUnpool3d', 'Mish', 'Module', 'ModuleDict', 'ModuleList',
    'MultiLabelMarginLoss', 'MultiLabelSoftMarginLoss', 'MultiMarginLoss', 'MultiheadAttention', 'NLLLoss', 'NLLLoss2d',
    'PReLU', 'PairwiseDistance', 'Parameter', 'ParameterDict', 'ParameterList', 'PixelShuffle', 'PixelUnshuffle',
    'PoissonNLLLoss', 'RMSNorm', 'RNN', 'RNNBase', 'RNNCell', 'RNNCellBase', 'RReLU', 'ReLU', 'ReLU6',
    'ReflectionPad1d', 'ReflectionPad2d', 'ReflectionPad3d', 'ReplicationPad1d', 'ReplicationPad2d', 'ReplicationPad3d',
    'SELU', 'Sequential', 'SiLU', 'Sigmoid', 'SmoothL1Loss', 'SoftMarginLoss', 'Softmax', 'Softmax2d', 'Softmin',
    'Softplus', 'Softshrink', 'Softsign', 'SyncBatchNorm', 'Tanh', 'Tanhshrink', 'Threshold', 'Transformer',
    'TransformerDecoder', 'TransformerDecoderLayer', 'TransformerEncoder', 'TransformerEncoderLayer',
    'TripletMarginLoss', 'TripletMarginWithDistanceLoss', 'Unflatten', 'Unfold', 'UninitializedBuffer',
    'UninitializedParameter', 'Upsample', 'UpsamplingBilinear2d', 'UpsamplingNearest2d', 'ZeroPad1d', 'ZeroPad2d',
    'ZeroPad3d', 'attention', 'common_types', 'factory_kwargs', 'functional', 'grad', 'init', 'modules', 'parallel',
    'parameter', 'utils'
]
