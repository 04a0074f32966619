"""Collectives that return new tensors, and whose backward pass is a collective too."""

from __future__ import annotations

from typing import Any

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad.autograd import Function
from eagergrad.distributed import _programs, _world
from eagergrad.distributed._programs import ReduceOp

__all__ = ["all_gather", "all_reduce", "broadcast"]


class _Linear(Function):
    """A linear collective of one tensor. Its gradient is its transpose, which is another."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, group: Any, steps: tuple[Any, Any]) -> Tensor:
        ctx.group, ctx.steps = group, steps
        program, options = steps[0]
        return group._run(program.__name__, program, [tensor], **options)[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Any:
        return _Linear.apply(grad, ctx.group, ctx.steps[::-1]), None, None


def _gathered(tensor: Tensor, group: Any) -> Tensor:
    steps: Any = (_programs.all_gather, {}), (_programs.reduce_scatter, {"op": ReduceOp.SUM})
    return _Linear.apply(tensor, _world.member_of(group), steps)


def all_gather(tensor: Tensor, group: Any = None) -> tuple[Tensor, ...]:
    """Every rank's `tensor`. Each receives the sum of the ranks' gradients for it."""
    return tuple(row.clone() for row in _gathered(tensor, group).unbind())


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Any = None) -> Tensor:
    """The sum or the average of the ranks' tensors. Its gradient is the same reduction of theirs."""
    if op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise NotImplementedError(f"eagergrad lacks a differentiable all_reduce with {op}")
    return _Linear.apply(tensor, _world.member_of(group), ((_programs.all_reduce, {"op": op}),) * 2)


def broadcast(tensor: Tensor, src: int, group: Any = None) -> Tensor:
    """The `tensor` of the global rank `src`, which receives the sum of the ranks' gradients."""
    is_source = _world.get_group_rank(group, src) == _world.get_rank(group)
    return all_reduce(eagergrad.where(tensor.new_full((), is_source, dtype=eagergrad.bool), tensor, 0), group=group)


_lazy.attach(globals())
