"""The helpers by which libraries' losses read a `reduction`, or the two flags that it replaced."""

from __future__ import annotations

import warnings

from eagergrad._ops.nn.reduction import chosen


def get_enum(reduction: str) -> int:
    return ("none", "mean", "sum").index(chosen(None, None, reduction))


def legacy_get_string(size_average: bool | None, reduce: bool | None, emit_warning: bool = True) -> str:
    with warnings.catch_warnings(action=None if emit_warning else "ignore"):
        return chosen(size_average, reduce is None or reduce, "mean")


def legacy_get_enum(size_average: bool | None, reduce: bool | None, emit_warning: bool = True) -> int:
    return get_enum(legacy_get_string(size_average, reduce, emit_warning))
