"""Samples of factories. Random ones are reduced to what does not depend on the draw."""

from collections.abc import Callable
from typing import Any

from eagergrad._backend import dtypes
from eagergrad._samples.rows import Row, call, integers, normal, refused, uniform, values

_MATRIX, _BYTES = normal(2, 3), integers(0, 9, 2, 3, dtype="uint8")


def _without_values(torch: Any, function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    """Zeros with the result's shape, dtype and history."""
    result = function(*args, **kwargs)
    return torch.where(torch.tensor(False), result, 0)


def _filled_without_values(torch: Any, function: Callable[..., Any], x: Any, *args: Any) -> Any:
    return _without_values(torch, function, x.clone(), *args)


ROWS = [
    Row("zeros", call(2, 3), call((0, 2), dtype=dtypes.bool_), refused("must be tuple of ints", (2.5,))),
    Row("ones", call((2, 3), dtype=dtypes.int8), call(())),
    Row("full", call((2,), 1.5), call((2,), True), refused("without overflow", (2,), 300, dtype=dtypes.int8)),
    Row("scalar_tensor", call(2)),
    Row("eye", call(2, 3), refused("must be greater or equal to 0", -1)),
    *(Row(name, call(_MATRIX)) for name in ("zeros_like", "ones_like")),
    Row("full_like", call(_BYTES, 2.5)),
    *(Row(f"Tensor.new_{name}", call(_BYTES, (3,))) for name in ("zeros", "ones")),
    Row("Tensor.new_full", call(_MATRIX, (3,), 7)),
    Row("Tensor.new_tensor", call(_BYTES, [1, 2])),
    Row("tensor", call([[1, 2.5]]), call([True, 2]), refused("expected sequence of length", [[1], [1, 2]])),
    Row("as_tensor", call(_MATRIX), call([1j])),
    Row("asarray", call(_MATRIX, copy=True), call([1, 2], dtype=dtypes.int8)),
    Row("frombuffer", call(bytearray(range(9)), dtype=dtypes.int16, offset=1)),
    Row(
        "arange",
        call(5),
        call(1, 2, 0.3),
        call(5, 0, -2),
        call(3.1, dtype=dtypes.int64),
        refused("step must be nonzero", 0, 1, 0),
    ),
    Row("linspace", call(-1, 2, 4), call(0, 1j, 3), call(3, 4, 1), refused("must be non-negative", 0, 1, -1)),
    Row("logspace", call(0, 3, 4, 2)),
    *(Row(name, call(3, 4, 1)) for name in ("tril_indices", "triu_indices")),
    *(
        Row(f"{name}_window", call(5), call(4, False), call(1))
        for name in ("bartlett", "blackman", "hamming", "hann", "kaiser")
    ),
    *(
        Row(f"signal.windows.{name}", call(5), call(4, sym=False), call(1), call(0), refused("non-negative", -1))
        for name in ("bartlett", "blackman", "cosine", "hamming", "hann", "nuttall")
    ),
    Row(
        "signal.windows.exponential", call(4), call(5, center=1, tau=2, sym=False), refused("must be None", 3, center=1)
    ),
    Row("signal.windows.gaussian", call(4, std=2), call(5, sym=False), refused("must be positive", 3, std=0)),
    Row("signal.windows.kaiser", call(5, beta=3), call(4, sym=False), call(1)),
    Row("signal.windows.general_cosine", call(6, a=[0.4, 0.3, 0.2]), refused("cannot be empty", 3, a=[])),
    Row("signal.windows.general_hamming", call(5, alpha=0.7), refused("float32 or float64", 3, dtype=dtypes.int64)),
    *(Row(name, call(2, 3), via=_without_values) for name in ("empty", "rand", "randn")),
    *(Row(f"{name}_like", call(_MATRIX), via=_without_values) for name in ("empty", "rand", "randn")),
    Row("randint", call(3, 9, (2,)), refused("to be less than 'to'", 3, 3, (2,)), via=_without_values),
    Row("randint_like", call(_BYTES, 4), via=_without_values),
    Row("randperm", call(4), refused("negative dimension", -1), via=_without_values),
    Row("normal", call(_MATRIX, uniform(1, 2, 3)), refused("std >= 0", _MATRIX, -1.0), via=_without_values),
    *(Row(name, call(uniform(0, 1, 3)), via=_without_values) for name in ("bernoulli", "poisson")),
    Row("binomial", call(values([4.0, 0.0], grad=False), values([1.0, 0.5], grad=False))),
    Row(
        "multinomial",
        call(values([[0.0, 2.0, 0.0], [1.0, 0.0, 0.0]]), 3, True),
        call(values([0.0, 0.0, 2.0]), 1),
        refused("element < 0", values([0.0, -1.0, 2.0]), 1),
    ),
    *(
        Row(f"Tensor.{name}_", call(_MATRIX), via=_filled_without_values)
        for name in ("uniform", "normal", "log_normal", "exponential", "cauchy", "random", "bernoulli")
    ),
    Row("Tensor.geometric_", call(_MATRIX, 0.5), via=_filled_without_values),
]
