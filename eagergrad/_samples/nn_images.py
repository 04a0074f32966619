"""Samples of convolution, pooling, padding and resampling."""

import numpy as np

from eagergrad._samples.rows import Row, call, complex_normal, normal, refused, special, uniform, values

_F = "nn.functional."
_LINE, _IMAGE, _VOLUME = normal(1, 2, 5), normal(2, 2, 4, 5), normal(1, 2, 3, 2, 3)
_FILTERS, _BIAS = normal(2, 2, 2, 3), normal(2)
_TIES = values([[[1.0, 1.0, -np.inf, -np.inf], [1.0, 0.0, -np.inf, -np.inf]], [[0.0, np.nan, 2.0, 3.0]] * 2])
_GRID = uniform(-1.4, 1.4, 2, 2, 3, 2)

ROWS = [
    Row(
        "conv1d",
        call(_LINE, normal(4, 1, 2), None, 1, "same", 1, 2),
        call(complex_normal(2, 4), complex_normal(1, 2, 2)),
    ),
    Row(
        "conv2d",
        call(_IMAGE, _FILTERS, _BIAS, (2, 1), 1, (1, 2)),
        call(normal(0, 2, 4, 5), _FILTERS),
        refused("Expected 3D (unbatched) or 4D (batched) input", _BIAS, _FILTERS),
        refused("to have 3 channels, but got 2", _IMAGE, normal(2, 3, 2, 2)),
        refused("Kernel size can't be greater", _IMAGE, normal(2, 2, 5, 5)),
        refused("expected bias to be 1-dimensional with 2 elements", _IMAGE, _FILTERS, normal(3)),
        refused("should be the same", _IMAGE, _FILTERS, normal(2, dtype="float32")),
        refused("non-positive stride", _IMAGE, _FILTERS, stride=0),
        refused("negative padding", _IMAGE, _FILTERS, padding=-1),
        refused("not supported for strided", _IMAGE, _FILTERS, stride=2, padding="same"),
    ),
    Row("conv3d", call(_VOLUME, normal(1, 2, 2, 2, 2), stride=2)),
    Row("conv_transpose1d", call(normal(2, 3), normal(2, 1, 2), dilation=2, output_padding=1)),
    Row(
        "conv_transpose2d",
        call(_IMAGE, _FILTERS, normal(4), 2, 1, (1, 0), 2),
        refused("output padding must be smaller", _IMAGE, _FILTERS, output_padding=1),
    ),
    Row("conv_transpose3d", call(_VOLUME, normal(2, 1, 2, 1, 2))),
    Row(_F + "max_pool1d", call(_LINE, 2, 1, dilation=2)),
    Row(
        _F + "max_pool2d",
        call(_IMAGE, 2),
        call(_IMAGE, 3, 2, 1, ceil_mode=True),
        special(_TIES, 2),
        special(_TIES, 2, return_indices=True),
        refused("at most half", _IMAGE, 2, padding=2),
        refused("Output size is too small", _IMAGE, 5),
    ),
    Row(_F + "max_pool3d", call(_VOLUME, 2, 1, 1, return_indices=True), call(_VOLUME, 2)),
    Row(_F + "adaptive_max_pool1d", call(_LINE, 3)),
    Row(_F + "adaptive_max_pool2d", call(_IMAGE, (3, None), True), special(_TIES, (1, 2), True)),
    Row(_F + "adaptive_max_pool3d", call(_VOLUME, 2)),
    Row(
        _F + "fractional_max_pool2d",
        call(_IMAGE, 2, (2, 3), return_indices=True, _random_samples=uniform(0, 1, 2, 2, 2, grad=False)),
        refused("too large", _IMAGE, 3, 3),
    ),
    Row(
        _F + "fractional_max_pool3d",
        call(normal(1, 1, 4, 5, 6), 2, (2, 3, 3), _random_samples=uniform(0, 1, 1, 1, 3, grad=False)),
    ),
    Row(
        _F + "max_unpool1d",
        call(normal(1, 2), values([[1, 2]]), 2, output_size=(5,)),
        refused("invalid max index", normal(1, 2), values([[1, 5]]), 2, output_size=(5,)),
    ),
    Row(_F + "max_unpool2d", call(normal(1, 1, 2), values([[[4, 3]]]), 2)),
    Row(_F + "max_unpool3d", call(normal(1, 1, 1, 2), values([[[[12, 3]]]]), 2)),
    Row("avg_pool1d", call(_LINE, 2)),
    Row(
        _F + "avg_pool2d",
        call(_IMAGE, 3, 2, 1, True, False),
        call(_IMAGE, 3, 2, 1, True),
        refused("divisor must be not zero", _IMAGE, 2, divisor_override=0),
    ),
    Row(_F + "avg_pool3d", call(_VOLUME, 2, 1, divisor_override=3)),
    Row("adaptive_avg_pool1d", call(_LINE, 7)),
    Row(
        _F + "adaptive_avg_pool2d", call(_IMAGE, (2, 1)), call(_IMAGE, 3), refused("greater than or equal", _IMAGE, -1)
    ),
    Row(_F + "adaptive_avg_pool3d", call(_VOLUME, 2)),
    Row(_F + "lp_pool1d", call(_LINE, 2, 2), special(values([[0.0, 0.0]]), 2, 2)),
    Row(_F + "lp_pool2d", call(_IMAGE, 2, 2)),
    Row(_F + "lp_pool3d", call(_VOLUME, 2, 2)),
    Row("constant_pad_nd", call(_LINE, (2, -1, 0, 1), 3.0)),
    Row(
        _F + "pad",
        call(_IMAGE, (2, 1, -1, 3), "reflect"),
        call(_LINE, (7, -1), "replicate"),
        call(_LINE, (2, 5), "circular"),
        refused("divisible by 2", _LINE, (1,)),
        refused("should be less than the corresponding input dimension", _LINE, (5, 0), "reflect"),
        refused("more than once", _LINE, (6, 0), "circular"),
        refused("Unrecognised padding mode", _LINE, (1, 1), "mirror"),
    ),
    Row(
        _F + "interpolate",
        call(_IMAGE, (3, 7), mode="bilinear"),
        call(_LINE, scale_factor=1.7),
        call(_IMAGE, 3, mode="bicubic", align_corners=True),
        call(_IMAGE, (2, 3), mode="bilinear", antialias=True),
        refused("either size or scale_factor", _IMAGE),
        refused("needs 3D input", _IMAGE, 3, mode="linear"),
        refused("align_corners option can only be set", _IMAGE, 3, align_corners=True),
        refused("should be greater than 0", _IMAGE, 0),
    ),
    Row(
        _F + "grid_sample",
        call(_IMAGE, _GRID, align_corners=False),
        call(_IMAGE, _GRID, "bicubic", "reflection", True),
        refused("same batch size", normal(1, 2, 4, 5), _GRID, align_corners=False),
    ),
    Row(
        _F + "affine_grid",
        call(normal(2, 2, 3), (2, 1, 2, 3), False),
        refused("affine matrices", normal(2, 3, 3), (2, 1, 2, 3), False),
    ),
    Row(_F + "unfold", call(_IMAGE, 2, (1, 2), 1, 2), refused("sliding blocks", _IMAGE, 5)),
    Row(_F + "fold", call(normal(1, 4, 6), (3, 4), 2), refused("sliding blocks", normal(1, 4, 5), (3, 4), 2)),
    Row("pixel_shuffle", call(normal(8, 1, 2), 2), refused("divisible by the square", _IMAGE, 2)),
    Row("pixel_unshuffle", call(normal(2, 2, 4), 2), refused("expects width to be divisible", _IMAGE, 2)),
    Row("channel_shuffle", call(normal(1, 6, 2), 2), refused("divisible by groups", _IMAGE, 3)),
]
