"""Rounding to whole numbers and to decimals."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.arrays import divide
from eagergrad._backend.namespaces import jnp
from eagergrad._ops.forms import Unary, check_tensors, in_place, unary
from eagergrad._ops.pointwise.declaring import already_floating, is_inexact, real_numeric
from eagergrad._ops.pointwise.scalars import integer

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["ceil", "fix", "floor", "frac", "round", "trunc"]


def _rounding(name: str, doc: str, forward: Callable[[jax.Array], jax.Array]) -> Unary:
    return unary(name, doc, lambda x: forward(x) if is_inexact(x) else x, rules.zero, promote=real_numeric)


ceil = _rounding("ceil", "Round up.", jnp.ceil)
floor = _rounding("floor", "Round down.", jnp.floor)
fix = trunc = _rounding("trunc", "Round towards zero.", jnp.trunc)
_round_to_whole = _rounding("round", "Round to the nearest whole number.", jnp.rint)
frac = unary("frac", "`input - trunc(input)`.", lambda x: x - jnp.trunc(x), rules.passthrough, promote=already_floating)


def _round_to_decimals(x: jax.Array, *, decimals: int) -> jax.Array:
    scale = jnp.asarray(10.0 ** abs(decimals), x.dtype)
    return divide(jnp.rint(x * scale), scale) if decimals > 0 else jnp.rint(divide(x, scale)) * scale


ROUND_TO_DECIMALS = Op(
    "round",
    _round_to_decimals,
    grads={"x": rules.zero},
    promote=already_floating,
    pointwise=True,
    node="RoundBackward1",
)


def round(input: Tensor, *, decimals: int = 0, out: Tensor | None = None) -> Tensor:
    """Round to the nearest multiple of `10 ** -decimals`, with ties going to the even one."""
    if decimals == 0:
        return _round_to_whole(input, out=out)
    check_tensors("round", input=input)
    return ROUND_TO_DECIMALS(input, decimals=integer(decimals, "round", "decimals"), out=out)


class Methods:
    ceil, ceil_ = ceil, in_place(ceil)
    floor, floor_ = floor, in_place(floor)
    frac, frac_ = frac, in_place(frac)
    round, round_ = round, in_place(round)
    trunc, trunc_ = fix, fix_ = trunc, in_place(trunc)
