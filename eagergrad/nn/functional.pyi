# Written by `python -m eagergrad._stubs`. Do not edit.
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

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad import Tensor, conv_tbc
    from eagergrad.nn import grad
    from eagergrad.nn.modules.utils import _pair, _single, _triple
    from eagergrad.overrides import (
        handle_torch_function, has_torch_function, has_torch_function_unary, has_torch_function_variadic
    )

__all__ = [
    'Tensor', '_pair', '_single', '_triple', 'adaptive_avg_pool1d', 'adaptive_avg_pool2d', 'adaptive_avg_pool3d',
    'adaptive_max_pool1d', 'adaptive_max_pool1d_with_indices', 'adaptive_max_pool2d',
    'adaptive_max_pool2d_with_indices', 'adaptive_max_pool3d', 'adaptive_max_pool3d_with_indices', 'affine_grid',
    'alpha_dropout', 'avg_pool1d', 'avg_pool2d', 'avg_pool3d', 'batch_norm', 'bilinear', 'binary_cross_entropy',
    'binary_cross_entropy_with_logits', 'celu', 'celu_', 'channel_shuffle', 'conv1d', 'conv2d', 'conv3d', 'conv_tbc',
    'conv_transpose1d', 'conv_transpose2d', 'conv_transpose3d', 'cosine_embedding_loss', 'cosine_similarity',
    'cross_entropy', 'ctc_loss', 'dropout', 'dropout1d', 'dropout2d', 'dropout3d', 'elu', 'elu_', 'embedding',
    'embedding_bag', 'feature_alpha_dropout', 'fold', 'fractional_max_pool2d', 'fractional_max_pool2d_with_indices',
    'fractional_max_pool3d', 'fractional_max_pool3d_with_indices', 'gaussian_nll_loss', 'gelu', 'glu', 'grad',
    'grid_sample', 'group_norm', 'gumbel_softmax', 'handle_torch_function', 'hardshrink', 'hardsigmoid', 'hardswish',
    'hardtanh', 'hardtanh_', 'has_torch_function', 'has_torch_function_unary', 'has_torch_function_variadic',
    'hinge_embedding_loss', 'huber_loss', 'instance_norm', 'interpolate', 'kl_div', 'l1_loss', 'layer_norm',
    'leaky_relu', 'leaky_relu_', 'linear', 'linear_cross_entropy', 'local_response_norm', 'log_softmax', 'logsigmoid',
    'lp_pool1d', 'lp_pool2d', 'lp_pool3d', 'margin_ranking_loss', 'max_pool1d', 'max_pool1d_with_indices', 'max_pool2d',
    'max_pool2d_with_indices', 'max_pool3d', 'max_pool3d_with_indices', 'max_unpool1d', 'max_unpool2d', 'max_unpool3d',
    'mish', 'mse_loss', 'multi_head_attention_forward', 'multi_margin_loss', 'multilabel_margin_loss',
    'multilabel_soft_margin_loss', 'native_channel_shuffle', 'nll_loss', 'normalize', 'one_hot', 'pad',
    'pairwise_distance', 'pdist', 'pixel_shuffle', 'pixel_unshuffle', 'poisson_nll_loss', 'prelu', 'relu', 'relu6',
    'relu_', 'rms_norm', 'rrelu', 'rrelu_', 'scaled_dot_product_attention', 'selu', 'selu_', 'sigmoid', 'silu',
    'smooth_l1_loss', 'soft_margin_loss', 'softmax', 'softmin', 'softplus', 'softshrink', 'softsign', 'tanh',
    'tanhshrink', 'threshold', 'threshold_', 'triplet_margin_loss', 'triplet_margin_with_distance_loss', 'unfold',
    'upsample', 'upsample_bilinear', 'upsample_nearest'
]
