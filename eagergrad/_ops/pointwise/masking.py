"""Choosing elements by a condition."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, overload

import jax

from eagergrad._autograd.inplace import IN_PLACE, is_expanded
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes, promotion
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.numbers import Number
from eagergrad._backend.warn_once import warn_once
from eagergrad._core import geometry
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.pointwise.declaring import node_by_operand, of_first
from eagergrad._ops.pointwise.scalars import check_fits

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["masked_fill", "where"]


def _where(condition: jax.Array, a: jax.Array, b: jax.Array) -> jax.Array:
    if condition.dtype not in (jnp.bool_, jnp.uint8):
        label = dtypes.from_numpy(condition.dtype)._label
        raise RuntimeError(f"where expected condition to be a boolean tensor, but got a tensor with dtype {label}")
    return jnp.where(condition, a, b)


def _masked_fill(x: jax.Array, mask: jax.Array, value: jax.Array) -> jax.Array:
    if mask.dtype != jnp.bool_:
        raise RuntimeError(f"masked_fill_ only supports boolean masks, but got mask with dtype {mask.dtype}")
    return jnp.where(mask, value, x)


WHERE = Op(
    "where",
    _where,
    grads={
        "a": lambda grad, condition: jnp.where(condition, grad, 0),
        "b": lambda grad, condition: jnp.where(condition, 0, grad),
    },
    promote=promotion.common,
    exact=("condition",),
    pointwise=True,
)
MASKED_FILL = Op(
    "masked_fill",
    _masked_fill,
    grads={"x": lambda grad, mask: jnp.where(mask, 0, grad), "value": lambda grad, mask: jnp.where(mask, grad, 0)},
    promote=of_first,
    exact=("mask",),
    pointwise=True,
    layout=lambda operands, shape, options: geometry.contiguous_strides(shape),
    node=node_by_operand(2, "MaskedFillBackward1", "MaskedFillBackward0"),
)


@overload
def where(condition: Tensor) -> tuple[Tensor, ...]: ...
@overload
def where(
    condition: Tensor, input: Tensor | Number, other: Tensor | Number, *, out: Tensor | None = None
) -> Tensor: ...
def where(condition: Any, input: Any = None, other: Any = None, *, out: Tensor | None = None) -> Any:
    """`input` where the condition holds, and `other` elsewhere. Without those, the indices at which it holds.

    Args:
        condition: booleans. All three arguments broadcast together.
        input, other: tensors or numbers.

    Example:
        >>> x = torch.tensor([-1., 2.])
        >>> torch.where(x > 0, x, 0.), torch.where(x > 0)
        (tensor([0., 2.]), (tensor([1]),))
    """
    if not isinstance(condition, TensorBase):
        check_tensors("where", condition=condition)
    if input is not None and other is not None:
        if type(input) is int or type(other) is int:
            _check_holds(input, other)
            _check_holds(other, input)
        if condition._spec.dtype is dtypes.uint8:
            warn_once(
                "where received a uint8 condition tensor, which is deprecated. Use a boolean one.", caller_level()
            )
        return WHERE(condition, input, other, out=out)
    if input is not None or other is not None or out is not None:
        raise TypeError("where() received an invalid combination of arguments: give both input and other, or neither")
    return condition.nonzero(as_tuple=True)


def _check_holds(tensor: Any, number: Any) -> None:
    if isinstance(tensor, TensorBase) and tensor.dtype._category == dtypes.INTEGER:
        check_fits(number, tensor.dtype)


def _filled(input: Tensor, mask: Tensor, value: Tensor | Number, out: Any) -> Tensor:
    check_tensors("masked_fill", input=input, mask=mask)
    if isinstance(value, TensorBase) and value.ndim:
        raise RuntimeError(
            f"masked_fill_ only supports a 0-dimensional value tensor, but got tensor with {value.ndim} dimension(s)."
        )
    if isinstance(value, TensorBase) and value.dtype.is_complex and not input.dtype.is_complex:
        raise RuntimeError(f"a complex value cannot be converted to type {input.dtype._name} without overflow")
    check_fits(value, input.dtype)
    return MASKED_FILL(input, mask, value, out=out)


def fills_copies(target: Tensor, value: Tensor | Number) -> bool:
    """Whether the target is expanded, and the write is off the tape, where no gradient could be right."""
    spec = target._spec
    if spec.sparse or not spec.numel or not is_expanded(spec):
        return False
    return not (is_recording() and (requires_grad(target) or requires_grad(value)))


def fill_copies(name: str, target: Tensor, mask: Tensor, value: Tensor | Number) -> Tensor:
    """Fill each element of an expanded tensor if the mask picks any of its copies."""
    warnings.warn(
        f"Use of {name} on expanded tensors is deprecated. Please clone() the tensor before performing this operation.",
        stacklevel=caller_level(),
    )
    dims = [dim for dim, stride in enumerate(target.stride()) if not stride]
    originals = target
    for dim in dims:
        originals = originals.narrow(dim, 0, 1)
    _filled(originals, mask.expand(target.shape).any(dims, keepdim=True), value, IN_PLACE)
    return target


def masked_fill(input: Tensor, mask: Tensor, value: Tensor | Number) -> Tensor:
    """`input`, with `value` wherever the mask is true.

    Args:
        mask: booleans that broadcast with `input`.
        value: a number, or a tensor with no dims.

    Example:
        >>> torch.zeros(3).masked_fill(torch.tensor([False, False, True]), -torch.inf).softmax(0)
        tensor([0.5000, 0.5000, 0.0000])
    """
    return _filled(input, mask, value, None)


class Methods:
    masked_fill = masked_fill

    def masked_fill_(self: Any, mask: Tensor, value: Tensor | Number) -> Tensor:
        """`masked_fill`, in place."""
        if 0 in self._spec.strides and fills_copies(self, value) and getattr(mask, "dtype", None) is dtypes.bool_:
            return fill_copies("masked_fill_", self, mask, value)
        return _filled(self, mask, value, IN_PLACE)

    def where(self: Any, condition: Tensor, other: Tensor | Number) -> Tensor:
        """This tensor where the condition holds, and `other` elsewhere."""
        return where(condition, self, other)
