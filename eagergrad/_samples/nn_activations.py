"""Samples of activations, softmax and dropout."""

from typing import Any

import numpy as np

from eagergrad._backend import dtypes
from eagergrad._samples.rows import Row, call, integers, normal, refused, special, uniform, values

_F = "nn.functional."
_X, _INTEGERS = uniform(-4, 4, 2, 3), integers(-3, 3, 2, 3)
_KINKS = values([0.0, 0.5, -0.5, 1.0, -1.0, 3.0, -3.0, 6.0, 40.0, -40.0])
_EXTREMES = values([0.0, 1000.0, -1000.0])
_MASKED = values([[0.0, -np.inf, 1000.0], [-np.inf, -np.inf, -np.inf]])
_NO_INTEGERS = refused("not implemented for 'Long'", _INTEGERS)


def _on_a_copy(framework: Any, function: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
    return function(x.clone(), *args, **kwargs)


ROWS = [
    Row("relu", call(_X), special(values([0.0, np.nan, np.inf, -np.inf])), call(_INTEGERS)),
    *(Row(_F + name, call(_X), special(_KINKS)) for name in ("relu6", "hardswish", "softsign", "tanhshrink")),
    Row(_F + "hardsigmoid", call(_X), special(_KINKS), _NO_INTEGERS),
    Row(_F + "hardtanh", call(_X, -2.0, 1.5), special(_KINKS), refused("cannot be greater", _X, 1, 0)),
    Row("hardshrink", call(_X, 2.0), special(_KINKS)),
    Row(_F + "softshrink", call(_X, 2.0), special(_KINKS), refused("lambda must be", _X, -1)),
    Row(_F + "leaky_relu", call(_X, 0.2), special(_KINKS), _NO_INTEGERS),
    Row(_F + "leaky_relu_", call(_X, 0.2), via=_on_a_copy),
    Row("threshold", call(_X, 1.0, -7.0), special(_KINKS, 1.0, -7.0)),
    Row(
        "prelu",
        call(normal(2, 3, 2), normal(3)),
        special(_KINKS, normal(1)),
        refused("Mismatch of parameter numbers", _X, normal(2)),
    ),
    Row(_F + "elu", call(_X, 0.7), special(_EXTREMES), _NO_INTEGERS),
    Row("celu", call(_X, 0.7), refused("alpha cannot be 0", _X, 0)),
    Row("selu", call(_X)),
    Row(_F + "gelu", call(_X), call(_X, approximate="tanh"), refused("either none or tanh", _X, approximate="x")),
    *(Row(_F + name, call(_X), special(_EXTREMES)) for name in ("silu", "mish", "logsigmoid")),
    Row(_F + "softplus", call(_X, 2.0, 3.0), special(_EXTREMES)),
    Row(_F + "glu", call(_X, 0), refused("must be even", _X), refused("does not support scalars", normal())),
    *(
        Row(
            name,
            call(_X, 0),
            call(normal(), -1),
            call(_INTEGERS, 1, dtypes.float64),
            special(_MASKED, 1),
            refused("Dimension out of range", _X, 2),
            refused("not implemented for 'Long'", _INTEGERS, 1),
        )
        for name in ("softmax", "log_softmax")
    ),
    Row(_F + "softmin", call(_X, 1)),
    # Only these draws are the same in both frameworks. The tests of dropout check the others.
    *(
        Row(_F + name, call(normal(2, 2, 2, 2), 1.0, True), refused("between 0 and 1", normal(2, 2, 2, 2), 1.5))
        for name in ("dropout", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout")
    ),
    Row(_F + "dropout1d", call(_X, 1.0), refused("Expected 2D or 3D input", normal(3))),
    Row("rrelu", call(_X, 0.25, 0.25, True), call(_X), refused("Lower bound", _X, 0.5, 0.25)),
]
