"""Complex numbers from their parts, and their angles and conjugates."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._autograd.rules import Kink
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._ops.forms import check_tensors, in_place, unary

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["angle", "complex", "conj_physical", "polar"]


def _of_parts(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtypes.dtype:
    first, second = (each.dtype for each in participants)
    if not {first, second} <= {dtypes.float32, dtypes.float64}:
        raise RuntimeError(
            "Expected both inputs to be Half, Float or Double tensors (and eagergrad lacks complex half) "
            f"but got {first._label} and {second._label}"
        )
    if first is not second:
        raise RuntimeError(
            f"Expected object of scalar type {first._label} but got scalar type {second._label} for second argument"
        )
    return first


def _angle(x: jax.Array) -> jax.Array:
    if jnp.iscomplexobj(x):
        return jnp.atan2(x.imag, x.real)
    return jnp.where(jnp.isnan(x), jnp.nan, (x < 0).astype(x.dtype) * math.pi)


def _angle_grad(grad: jax.Array, x: jax.Array) -> jax.Array:
    if not jnp.iscomplexobj(x):
        return rules.zero(grad)
    return jnp.where(x == 0, 0, grad * 1j / jnp.conj(jnp.where(x == 0, 1, x)))


COMPLEX = Op(
    "complex",
    lambda real, imag: lax.complex(*jnp.broadcast_arrays(real, imag)),
    grads={"real": lambda grad: grad.real, "imag": lambda grad: grad.imag},
    promote=_of_parts,
    pointwise=True,
)
POLAR = Op(
    "polar",
    lambda size, turn: lax.complex(size * jnp.cos(turn), size * jnp.sin(turn)),
    grads={
        "size": lambda grad, size, turn: jnp.where(size == 0, 0, grad.real * jnp.cos(turn) + grad.imag * jnp.sin(turn)),
        "turn": lambda grad, out: (jnp.conj(grad) * out * 1j).real,
    },
    promote=_of_parts,
    pointwise=True,
    kink=Kink("a magnitude of 0 gets no gradient, where JAX gives it one", lambda size: size == 0),
)


def complex(real: Tensor, imag: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`real + 1j * imag`."""
    check_tensors("complex", real=real, imag=imag)
    return COMPLEX(real, imag, out=out)


def polar(abs: Tensor, angle: Tensor, *, out: Tensor | None = None) -> Tensor:
    """`abs * exp(1j * angle)`."""
    check_tensors("polar", abs=abs, angle=angle)
    return POLAR(abs, angle, out=out)


angle = unary(
    "angle",
    "The angle in radians, which is pi for a negative real number.",
    _angle,
    _angle_grad,
    kink=Kink("the gradient at the origin is 0, where JAX has NaN", lambda x: x == 0),
)
_conjugate = unary("conj_physical", "The conjugate.", jnp.conj, lambda grad: jnp.conj(grad), promote=promotion.common)


def conj_physical(input: Tensor, *, out: Tensor | None = None) -> Tensor:
    """The conjugate as a new tensor, where `conj` gives a view. A real tensor is returned as it is."""
    check_tensors("conj_physical", input=input)
    return _conjugate(input, out=out) if input.dtype.is_complex or out is not None else input


class Methods:
    angle = angle
    conj_physical, conj_physical_ = conj_physical, in_place(conj_physical)
