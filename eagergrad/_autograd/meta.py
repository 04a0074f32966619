"""What autograd knows about one tensor."""

from __future__ import annotations

import enum
import weakref
from typing import TYPE_CHECKING, Any, TypeAlias

from eagergrad._core.tensor import MaybeNone, TensorBase

if TYPE_CHECKING:
    from eagergrad._autograd.accumulate import AccumulateGrad
    from eagergrad._autograd.hooks import HookTable
    from eagergrad._autograd.node import Node
    from eagergrad._backend.dtypes import dtype
    from eagergrad._tensor import Tensor

Gradient: TypeAlias = "Tensor | None"  # None where no gradient has come, or none is wanted

FOLLOWS_TENSOR: Any = object()


class Creation(enum.Enum):
    """How a view came about. Only an ordinary one may have its history rebuilt after a write."""

    ORDINARY = enum.auto()
    MULTI_OUTPUT = enum.auto()
    IN_FUNCTION = enum.auto()
    NO_GRAD = enum.auto()
    INFERENCE = enum.auto()


ORDINARY = Creation.ORDINARY  # every view reads it, and looking up an enum's member is slow


class AutogradMeta:
    """Only tensors that need one have it. The defaults are the class's, so making one costs no assignments."""

    grad: Gradient = None
    grad_fn: Node | None = None
    output_nr = 0
    flagged = False  # a leaf on which requires_grad was set
    retains_grad = False
    accumulator: weakref.ref[AccumulateGrad] | None = None  # weak, because the accumulator holds the tensor
    hooks: HookTable | None = None  # a leaf's; those of other tensors live on their grad_fn
    post_accumulate_hooks: HookTable | None = None
    grad_dtype: dtype | None = FOLLOWS_TENSOR  # a leaf's: a dtype, or None for any
    # Only a view sets these.
    base: TensorBase | MaybeNone = None
    version = 0  # of the shared counter, when `grad_fn` was built
    creation = ORDINARY
    preview: Node | None = None  # the node that a stale view would get now, built for someone looking

    @property
    def requires_grad(self) -> bool:
        return self.flagged or self.grad_fn is not None


class ViewMeta(AutogradMeta):
    @property
    def requires_grad(self) -> bool:
        return self.flagged or self.grad_fn is not None or requires_grad(self.base)


def requires_grad(value: object) -> bool:
    return isinstance(value, TensorBase) and value._autograd_meta is not None and value._autograd_meta.requires_grad


def ensure_meta(tensor: TensorBase) -> AutogradMeta:
    if tensor._autograd_meta is None:
        tensor._autograd_meta = AutogradMeta()
    return tensor._autograd_meta
