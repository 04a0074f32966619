"""`beta * input + alpha * product`, for each kind of product."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.arrays import cast, widened
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.numbers import Number
from eagergrad._core import geometry
from eagergrad._ops.forms import check_tensors, in_place, with_leading_factors
from eagergrad._ops.linalg import products
from eagergrad._ops.linalg.contractions import check_outer
from eagergrad._ops.linalg.matrices import adjoint

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["addbmm", "addmm", "addmv", "addr", "baddbmm"]

Kernel = Callable[..., jax.Array]


def _scaled(x: jax.Array, factor: jax.Array | None) -> jax.Array:
    return x if factor is None else widened(x) * cast(factor, widened(x).dtype)


def _scaled_grad(grad: jax.Array, factor: jax.Array | None) -> jax.Array:
    return grad if factor is None else _scaled(grad, jnp.conj(factor))


def _declare(name: str, product: Kernel, left: Kernel, right: Kernel, **declaration: Any) -> Op:
    """An op of `(input, a, b, beta, alpha)`. A factor of None stands for 1, and costs no argument."""

    def forward(input: jax.Array, a: jax.Array, b: jax.Array, beta: Any, alpha: Any) -> jax.Array:
        # A small `alpha` is often there to bring the product back into half precision's range.
        result = product(a, b, dtype=None if alpha is None else widened(a).dtype)
        if not geometry.is_expandable(input.shape, result.shape):
            raise RuntimeError(
                f"{name}: The expanded size of the tensor must match the existing size: "
                f"input of shape {list(input.shape)} cannot be added to a product of shape {list(result.shape)}"
            )
        if beta is not None:  # with beta = 0 the input is not read, so its NaNs stay out
            input = _scaled(jnp.where(beta == 0, jnp.zeros_like(input), input), beta)
        return cast(widened(input) + widened(_scaled(result, alpha)), a.dtype)

    grads: dict[str, Kernel] = {
        "input": lambda grad, beta: _scaled_grad(grad, beta),
        "a": lambda grad, a_like, b, alpha: _scaled_grad(left(grad, a_like, b), alpha),
        "b": lambda grad, a, b_like, alpha: _scaled_grad(right(grad, a, b_like), alpha),
    }
    return Op(name, forward, grads=grads, **declaration)


def _addr_dtype(name: str, participants: Sequence[promotion.Participant], options: Mapping[str, Any]) -> dtypes.dtype:
    result = promotion.result_dtype([each for each in participants if each.rank != promotion.NUMBER])
    if not result._differentiable and any(each.dtype._differentiable for each in participants):
        raise RuntimeError("For integral input tensors, argument alpha or beta must not be a floating point number.")
    return result


_MATRIX_PRODUCT = (products.checked_product, products.left_grad, products.right_grad)
# Half-precision matrices are multiplied as they are, but the factors are not rounded to their dtype.
_AS_GIVEN: dict[str, Any] = {"promote": products.ONE_NUMERIC_DTYPE, "widen": False, "exact": ("beta", "alpha")}
ADDMM = _declare("addmm", *_MATRIX_PRODUCT, **_AS_GIVEN)
ADDMV = _declare("addmv", *_MATRIX_PRODUCT, **_AS_GIVEN)
BADDBMM = _declare("baddbmm", *_MATRIX_PRODUCT, **_AS_GIVEN)
ADDBMM = _declare(
    "addbmm",
    lambda a, b, dtype: jnp.tensordot(a, b, ((0, 2), (0, 1)), preferred_element_type=dtype),
    lambda grad, a_like, b: grad @ adjoint(b),
    lambda grad, a, b_like: adjoint(a) @ grad,
    **_AS_GIVEN,
)
ADDR = _declare(
    "addr",
    lambda a, b, dtype: jnp.outer(a, b),
    lambda grad, a_like, b: grad @ jnp.conj(b),
    lambda grad, a, b_like: jnp.conj(a) @ grad,
    promote=_addr_dtype,
)


def _factor(value: Number) -> Number | None:
    return None if type(value) is int and value == 1 else value


def addmm(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    *older: Tensor,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * (mat1 @ mat2)`."""
    if older:
        return with_leading_factors(addmm, (input, mat1, mat2, *older), out, beta=beta, alpha=alpha)
    check_tensors("addmm", input=input, mat1=mat1, mat2=mat2)
    if mat1.ndim != 2 or mat2.ndim != 2:
        name, ndim = ("mat1", mat1.ndim) if mat1.ndim != 2 else ("mat2", mat2.ndim)
        raise RuntimeError(f"{name} must be a matrix, got {ndim}-D tensor")
    return ADDMM(input, mat1, mat2, _factor(beta), _factor(alpha), out=out)


def addmv(
    input: Tensor,
    mat: Tensor,
    vec: Tensor,
    *older: Tensor,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * (mat @ vec)`."""
    if older:
        return with_leading_factors(addmv, (input, mat, vec, *older), out, beta=beta, alpha=alpha)
    check_tensors("addmv", input=input, mat=mat, vec=vec)
    products.check_matrix_and_vector(mat, vec)
    return ADDMV(input, mat, vec, _factor(beta), _factor(alpha), out=out)


def baddbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *older: Tensor,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2)`."""
    if older:
        return with_leading_factors(baddbmm, (input, batch1, batch2, *older), out, beta=beta, alpha=alpha)
    check_tensors("baddbmm", input=input, batch1=batch1, batch2=batch2)
    products.check_batches(batch1, batch2)
    return BADDBMM(input, batch1, batch2, _factor(beta), _factor(alpha), out=out)


def addbmm(
    input: Tensor,
    batch1: Tensor,
    batch2: Tensor,
    *older: Tensor,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * bmm(batch1, batch2).sum(0)`."""
    if older:
        return with_leading_factors(addbmm, (input, batch1, batch2, *older), out, beta=beta, alpha=alpha)
    check_tensors("addbmm", input=input, batch1=batch1, batch2=batch2)
    products.check_batches(batch1, batch2)
    return ADDBMM(input, batch1, batch2, _factor(beta), _factor(alpha), out=out)


def addr(
    input: Tensor,
    vec1: Tensor,
    vec2: Tensor,
    *older: Tensor,
    beta: Number = 1,
    alpha: Number = 1,
    out: Tensor | None = None,
) -> Tensor:
    """`beta * input + alpha * outer(vec1, vec2)`."""
    if older:
        return with_leading_factors(addr, (input, vec1, vec2, *older), out, beta=beta, alpha=alpha)
    check_tensors("addr", input=input)
    check_outer("addr", vec1=vec1, vec2=vec2)
    return ADDR(input, vec1, vec2, _factor(beta), _factor(alpha), out=out)


class Methods:
    addbmm, addbmm_ = addbmm, in_place(addbmm)
    addmm, addmm_ = addmm, in_place(addmm)
    addmv, addmv_ = addmv, in_place(addmv)
    addr, addr_ = addr, in_place(addr)
    baddbmm, baddbmm_ = baddbmm, in_place(baddbmm)
