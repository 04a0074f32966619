"""Samples of elementwise ops."""

from eagergrad._samples.rows import (
    SPECIAL_VALUES,
    Row,
    call,
    complex_normal,
    integers,
    mask,
    normal,
    refused,
    special,
    uniform,
)


def _unary(name: str, low: float = -2, high: float = 2) -> Row:
    return Row(name, call(uniform(low, high, 2, 3)), call(complex_normal(2, 3)), special(SPECIAL_VALUES))


def _binary(name: str) -> Row:
    return Row(
        name,
        call(uniform(0.5, 2, 2, 3), uniform(0.5, 2, 3)),
        call(complex_normal(2, 3), normal(2, 1)),
        call(integers(1, 5, 3), 2.5),
        refused("must match the size of tensor b", normal(3), normal(2)),
    )


ROWS = [
    *map(_binary, ("add", "sub", "rsub", "mul", "div", "pow")),
    *map(_unary, ("cos", "exp", "neg", "sigmoid", "sin", "tanh")),
    *(_unary(name, 0.2, 3) for name in ("log", "sqrt")),
    *(Row(name, call(integers(0, 3, 2, 3), integers(0, 3, 3))) for name in ("eq", "ge", "gt", "le", "lt", "ne")),
    Row("where", call(mask(2, 3), normal(2, 3), normal(3))),
]
