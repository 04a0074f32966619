"""Ops that users define, as in `torch.autograd.function`."""

from eagergrad import _lazy
from eagergrad._autograd.function import (
    BackwardCFunction,
    Function,
    FunctionCtx,
    FunctionMeta,
    InplaceFunction,
    once_differentiable,
)

__all__ = ["BackwardCFunction", "Function", "FunctionCtx", "FunctionMeta", "InplaceFunction", "once_differentiable"]

_lazy.attach(globals())
