"""A module's backward hooks, carried by one node before its inputs and one after its outputs."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from eagergrad import Tensor, is_grad_enabled
from eagergrad._backend.callers import caller_level
from eagergrad.autograd import Function

Grads = tuple[Any, ...]


class BackwardHookFunction(Function):
    """The identity: it only gives the hooks a node to sit on."""

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.mark_non_differentiable(*(tensor for tensor in tensors if not tensor.requires_grad))
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> Grads:
        return grads


class _Boundary:
    """The positional inputs or the outputs of one call, and where the tensors lie among them."""

    def __init__(self, values: Sequence[Any]) -> None:
        self.count = len(values)
        self.positions = [position for position, value in enumerate(values) if isinstance(value, Tensor)]
        self.is_tracked = is_grad_enabled() and any(values[position].requires_grad for position in self.positions)

    def mark(self, values: tuple[Any, ...], hook: Callable[[Grads, Grads], Any]) -> tuple[Any, ...]:
        """The same values, with tensors whose gradients all pass through one node that has `hook`."""
        if not self.is_tracked:
            return values
        aliases = BackwardHookFunction.apply(*(values[position] for position in self.positions))
        next(alias.grad_fn for alias in aliases if alias.requires_grad).register_hook(hook)
        marked = self.spread(aliases, values)
        return marked if type(values) is tuple else type(values)(*marked)

    def spread(self, tensors: Sequence[Any], others: Sequence[Any] | None = None) -> Grads:
        found = dict(zip(self.positions, tensors, strict=True))
        return tuple(found.get(position, other) for position, other in enumerate(others or [None] * self.count))

    def gather(self, values: Sequence[Any]) -> Grads:
        return tuple(values[position] for position in self.positions)


class BackwardHook:
    """The full backward hooks and pre-hooks of one call."""

    def __init__(self, module: Any, user_hooks: Sequence[Any], user_pre_hooks: Sequence[Any]) -> None:
        self.module, self.hooks, self.pre_hooks = module, user_hooks, user_pre_hooks
        self.grad_outputs: Grads | None = None

    def setup_input_hook(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        self.inputs = _Boundary(args)
        return self.inputs.mark(args, self._at_inputs)

    def setup_output_hook(self, result: Any) -> Any:
        if not isinstance(result, Tensor | tuple):
            warnings.warn(
                "For backward hooks to be called, module output should be a Tensor or a tuple of Tensors "
                f"but received {type(result)}",
                stacklevel=2,
            )
        outputs = result if isinstance(result, tuple) else (result,)
        self.outputs = _Boundary(outputs)
        marked = self.outputs.mark(outputs, self._at_outputs)
        return marked if isinstance(result, tuple) else marked[0]

    def _at_outputs(self, _: Grads, incoming: Grads) -> Grads:
        grads = self.outputs.spread(incoming)
        for hook in self.pre_hooks:
            grads = _replaced(grads, hook(self.module, grads), "Backward pre hook", "grad_output")
        if self.inputs.is_tracked:
            self.grad_outputs = grads
        elif self.hooks:
            self._call_without_inputs(grads)
        return self.outputs.gather(grads)

    def _at_inputs(self, outgoing: Grads, _: Grads) -> Grads | None:
        grad_outputs, self.grad_outputs = self.grad_outputs, None
        if grad_outputs is None:  # this pass did not come through the outputs, as in a double backward
            return None
        grads = self.inputs.spread(outgoing)
        for hook in self.hooks:
            grads = _replaced(grads, hook(self.module, grads, grad_outputs), "Backward hook", "grad_input")
        return self.inputs.gather(grads)

    def _call_without_inputs(self, grad_outputs: Grads) -> None:
        warnings.warn(
            "Full backward hook is firing when gradients are computed with respect to module outputs "
            "since no inputs require gradients.",
            stacklevel=2,
        )
        for hook in self.hooks:
            result = hook(self.module, (None,) * self.inputs.count, grad_outputs)
            if result is not None and not (isinstance(result, tuple) and all(grad is None for grad in result)):
                raise RuntimeError(
                    "Backward hook for Modules where no input requires gradient should always return None "
                    "or None for all gradients."
                )


def _replaced(grads: Grads, returned: Any, hook: str, what: str) -> Grads:
    if returned is None:
        return grads
    if len(returned) != len(grads):
        raise RuntimeError(
            f"{hook} returned an invalid number of {what}, got {len(returned)}, but expected {len(grads)}"
        )
    return returned


def hook_last_node(module: Any, hooks: Sequence[Any], args: tuple[Any, ...], result: Any) -> None:
    """What `register_backward_hook` does: the hooks see the gradients of the call's last op only."""
    first = result
    while not isinstance(first, Tensor):
        is_mapping = isinstance(first, Mapping)
        first = next(value for value in first.values() if isinstance(value, Tensor)) if is_mapping else first[0]
    if first.grad_fn is None:
        return
    for hook in hooks:
        first.grad_fn.register_hook(functools.partial(hook, module))
    if gap := _what_last_node_misses(args, result if isinstance(result, tuple) else (result,)):
        message = f"Using {gap}, so the hook misses some gradients. Use register_full_backward_hook instead."
        warnings.warn(message, FutureWarning, stacklevel=caller_level())


def _what_last_node_misses(inputs: tuple[Any, ...], outputs: tuple[Any, ...]) -> str | None:
    for verb, values in (("return", outputs), ("take as input", inputs)):
        if not all(isinstance(each, Tensor) for each in values):
            return f"non-full backward hooks on a Module that does not {verb} a single Tensor or a tuple of Tensors"
    nodes = {each.grad_fn for each in outputs} - {None}
    if len(nodes) > 1:
        return "a non-full backward hook when outputs are generated by different autograd Nodes"
    if {node for node, _ in nodes.pop().next_functions} != {each.grad_fn for each in inputs} - {None}:
        return "a non-full backward hook when the forward contains multiple autograd Nodes"
    return None
