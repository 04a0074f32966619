"""Samples of subscripts."""

from typing import Any

from eagergrad._samples.rows import Row, call, complex_normal, integers, mask, normal, refused, special, values


def _assigned(framework: Any, setitem: Any, x: Any, key: Any, value: Any) -> Any:
    x = x.clone()
    setitem(x, key, value)
    return x


ROWS = [
    Row(
        "Tensor.__getitem__",
        call(normal(3, 4, 2), (slice(1, None), integers(-4, 4, 5))),
        call(normal(3, 4, 2), (1, None, ..., slice(1, None, 2))),
        call(complex_normal(3, 4, 2), (integers(0, 3, 2, 1), slice(None), integers(0, 2, 3))),
        refused("index 3 is out of bounds", normal(3), values([0, 3])),
    ),
    Row(
        "Tensor.__setitem__",
        call(normal(2, 3), (slice(None), slice(1, None)), normal(2)),
        call(normal(2, 3), mask(2, 3), normal()),
        call(normal(2, 3), (slice(None), values([2, 0])), normal(1, 2, 1)),
        refused("must match the existing size", normal(2, 3), 0, normal(2)),
        via=_assigned,
    ),
    Row(
        "index_put",
        call(normal(2, 3), (values([1, 0, 1]), values([2, 0, 2])), normal(3), accumulate=True),
        call(normal(2, 3), (values([-1]),), normal(3)),
        special(normal(2, 3), (values([1, 1]),), normal(2, 3)),
        refused("dtypes match", normal(2, 3), (values([1]),), normal(3, dtype="float32")),
    ),
]
