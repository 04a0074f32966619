"""Interceptors that run the user's code in another way than it was written."""

from __future__ import annotations

from typing import Any

from eagergrad._autograd import primitives
from eagergrad._autograd.function import Function, FunctionCall
from eagergrad._autograd.function_outputs import ALIAS
from eagergrad._autograd.leaves import DETACH
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import enable_grad, state
from eagergrad._autograd.op import Op
from eagergrad._backend import dtypes
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.nn.attention import ATTENTION
from eagergrad._ops.nn.batch_norm import BATCH_NORM
from eagergrad._ops.nn.dropout import ALPHA_DROPOUT, DROPOUT
from eagergrad.check._recorder import Rewriter, writes_first_operand
from eagergrad.check._sites import Site, locate
from eagergrad.utils.checkpoint import CheckpointFunction


def wide_dtype(dtype: dtypes.dtype) -> dtypes.dtype:
    if not dtype._differentiable:
        return dtype
    return dtypes.complex128 if dtype.is_complex else dtypes.float64


class InFloat64(Rewriter):
    """Every op computes in double precision, whatever constants, `.float()` or autocast it meets."""

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if not isinstance(op, Op):
            return op(*operands, **options)
        kept = int(writes_first_operand(options))
        operands = (*operands[:kept], *map(self.widen, operands[kept:]))
        options = {name: wide_dtype(each) if isinstance(each, dtypes.dtype) else each for name, each in options.items()}
        return op(*operands, **options)

    @staticmethod
    def widen(operand: Any) -> Any:
        if not isinstance(operand, TensorBase) or operand.is_sparse:
            return operand
        return primitives.convert(operand, wide_dtype(operand.dtype), operand.device)


class WithoutReentry(Rewriter):
    """A re-entrant checkpoint refuses `autograd.grad`, and hides parameters from the graph: call its function."""

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if isinstance(op, FunctionCall) and op.function is CheckpointFunction and any(map(requires_grad, operands)):
            state.interceptors = op.interceptors  # `intercept` restores them
            return operands[0](*operands[2:])
        return op(*operands, **options)


class WithoutDropout(Rewriter):
    """Dropout keeps every element, in attention too."""

    def __init__(self) -> None:
        self.sites: list[Site | None] = []

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if op is DROPOUT or op is ALPHA_DROPOUT:
            self.sites.append(locate({})[0])
            return operands[0] if writes_first_operand(options) else primitives.clone(operands[0])
        if op is ATTENTION and operands[op.operand_names.index("seed")] is not None:
            self.sites.append(locate({})[0])
            pairs = zip(op.operand_names, operands, strict=True)
            operands = tuple(None if name in ("seed", "p") else each for name, each in pairs)
        return op(*operands, **options)


class BiasedRunningVariance(Rewriter):
    """Batch norm averages the biased variance into its buffer, as Flax's does."""

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if op is not BATCH_NORM or not options["across_batch"]:
            return op(*operands, **options)
        out, statistics = op(*operands, **options)
        statistics[1] *= 1 - out.shape[1] / out.numel()
        return out, statistics


class Unfolding(Rewriter):
    """Put the ops of a Function's `forward` on the tape in place of the Function.

    Inside a `forward`, neither `detach` nor `no_grad` says anything about the gradient, so both are ignored.
    """

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if isinstance(op, FunctionCall):
            state.interceptors = op.interceptors  # `intercept` restores them
            if op.function.setup_context is not Function.setup_context:
                return op.function.forward(*operands, **options)
            ctx = op.function._backward_cls((), ())
            ctx.needs_input_grad = tuple(isinstance(each, TensorBase) for each in operands)
            return op.function.forward(ctx, *operands, **options)
        with enable_grad():
            return ALIAS(operands[0]) if op is DETACH else op(*operands, **options)
