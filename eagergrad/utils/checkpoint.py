"""Trade computation for memory, as in `torch.utils.checkpoint`."""

from __future__ import annotations

import contextlib
import functools
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from eagergrad import _lazy
from eagergrad._autograd import engine
from eagergrad._autograd.backward import backward
from eagergrad._autograd.function import Function
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording, no_grad
from eagergrad._backend.devices import accelerator_type, device, resolve
from eagergrad._core.random import default_for
from eagergrad._tensor import Tensor
from eagergrad.utils import _pytree
from eagergrad.utils._recompute import CheckpointError, Conditions, Segment, overrides

__all__ = [
    "CheckpointError",
    "CheckpointFunction",
    "DefaultDeviceType",
    "GraphExecGroup",
    "check_backward_validity",
    "checkpoint",
    "checkpoint_sequential",
    "detach_variable",
    "get_device_states",
    "noop_context_fn",
    "set_checkpoint_debug_enabled",
    "set_checkpoint_early_stop",
    "set_device_states",
]


def noop_context_fn() -> tuple[Any, Any]:
    """The default `context_fn`: two context managers that do nothing."""
    return contextlib.nullcontext(), contextlib.nullcontext()


def checkpoint(
    function: Callable[..., Any],
    *args: Any,
    use_reentrant: bool | None = None,
    context_fn: Callable[[], tuple[Any, Any]] = noop_context_fn,
    determinism_check: str = "default",
    debug: bool = False,
    early_stop: bool = True,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Call `function(*args, **kwargs)` without keeping what it saves for backward, and again when backward needs that.

    Args:
        use_reentrant: False records the graph as usual, and works with every feature of autograd.
            True records one node, whose backward runs an inner backward pass.
        context_fn: returns two context managers, for the first call and for the second.
        determinism_check: "default" compares the shapes, dtypes and devices that both calls saved; "none" does not.
        debug: a failed comparison lists the ops of both calls.
        early_stop: end the second call as soon as the last saved tensor is back.
        preserve_rng_state: the second call draws the same numbers from the default generators as the first.

    Example:
        >>> from eagergrad.utils.checkpoint import checkpoint
        >>> def block(x):
        ...     print("running")
        ...     return x.sin().sin()
        >>> y = checkpoint(block, torch.ones(2, requires_grad=True), use_reentrant=False)
        running
        >>> y.sum().backward()
        running
    """
    if _is_reentrant(use_reentrant, ""):
        if kwargs:
            raise ValueError(f"Unexpected keyword arguments: {','.join(kwargs)}")
        if context_fn is not noop_context_fn or debug:
            raise ValueError("Passing `context_fn` or `debug` is only supported when use_reentrant=False.")
        return CheckpointFunction.apply(function, preserve_rng_state, *args)
    if determinism_check not in ("default", "none"):
        raise ValueError(f"determinism_check should be one of ['default', 'none'], but got {determinism_check}")
    contexts = context_fn()
    if not is_recording():
        with contexts[0]:
            return function(*args, **kwargs)
    segment = Segment(
        function,
        contexts,
        preserve_rng_state=preserve_rng_state,
        compares_types=determinism_check == "default",
        early_stop=early_stop,
        debug=debug if overrides.debug is None else overrides.debug,
    )
    return segment.run(args, kwargs)


def checkpoint_sequential(
    functions: Iterable[Callable[..., Any]],
    segments: int,
    input: Any,
    use_reentrant: bool | None = None,
    *,
    preserve_rng_state: bool = True,
    **kwargs: Any,
) -> Any:
    """Apply `functions` in turn, as `segments` runs of equal length. All but the last are checkpointed."""
    use_reentrant = _is_reentrant(use_reentrant, ".checkpoint_sequential")
    if kwargs:
        raise ValueError(f"Unexpected keyword arguments: {','.join(kwargs)}")
    steps = list(functions)
    if not 1 <= segments <= len(steps):
        raise ValueError(f"segments must be between 1 and the number of functions, {len(steps)}, but got {segments}")
    length = len(steps) // segments
    last = length * (segments - 1)
    for start in range(0, last, length):
        run = functools.partial(_in_turn, steps[start : start + length])
        input = checkpoint(run, input, use_reentrant=use_reentrant, preserve_rng_state=preserve_rng_state)
    return _in_turn(steps[last:], input)


def _in_turn(steps: list[Callable[..., Any]], value: Any) -> Any:
    for step in steps:
        value = step(value)
    return value


def _is_reentrant(use_reentrant: bool | None, caller: str) -> bool:
    if use_reentrant is None:
        warnings.warn(
            f"torch.utils.checkpoint{caller}: the use_reentrant parameter should be passed explicitly. "
            "It defaults to True, but False is recommended.",
            stacklevel=3,
        )
    return use_reentrant is None or use_reentrant


def detach_variable(inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    """Replace each tensor by a leaf that shares its values and its `requires_grad`."""
    if not isinstance(inputs, tuple):
        raise RuntimeError(f"Only tuple of tensors is supported. Got Unsupported input type: {type(inputs).__name__}")
    return tuple(Tensor._make_subclass(Tensor, x, x.requires_grad) if isinstance(x, Tensor) else x for x in inputs)


def check_backward_validity(inputs: Iterable[Any]) -> None:
    """Warn if no input requires grad: a re-entrant checkpoint then cuts its weights off from the loss."""
    if not any(map(requires_grad, inputs)):
        warnings.warn("None of the inputs have requires_grad=True. Gradients will be None", stacklevel=2)


def get_device_states(*args: Any) -> tuple[list[int], list[Tensor]]:
    """For each tensor in the arguments that is on an accelerator, that device's index and its random state."""
    tensors = [leaf for leaf in _pytree.tree_leaves(args) if isinstance(leaf, Tensor)]
    devices = [tensor.device for tensor in tensors if tensor.device.type not in ("cpu", "meta")]
    return [each.index or 0 for each in devices], [default_for(each).get_state() for each in devices]


def set_device_states(devices: Iterable[int], states: Iterable[Tensor], *, device_type: str | None = None) -> None:
    """Restore what `get_device_states` gave, on devices of this type or else on the accelerators."""
    for index, state in zip(devices, states, strict=True) if device_type != "meta" else ():
        default_for(resolve(device(device_type or accelerator_type() or "cpu", index))).set_state(state)


class DefaultDeviceType:
    """The type of device whose random state a checkpoint keeps, if no argument says. Here it keeps every device's."""

    _default_device_type = "cuda"

    @staticmethod
    def set_device_type(device: str = "cuda") -> None:
        DefaultDeviceType._default_device_type = device

    @staticmethod
    def get_device_type() -> str:
        return DefaultDeviceType._default_device_type


class CheckpointFunction(Function):
    """The re-entrant form of `checkpoint`."""

    @staticmethod
    def forward(ctx: Any, run_function: Callable[..., Any], preserve_rng_state: bool, *args: Any) -> Any:
        check_backward_validity(args)
        ctx.run_function, ctx.conditions = run_function, Conditions(preserve_rng_state)
        ctx.constants = [None if isinstance(arg, Tensor) else arg for arg in args]
        ctx.save_for_backward(*(arg if isinstance(arg, Tensor) else None for arg in args))
        with no_grad():
            return run_function(*args)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        if not engine.runs_every_node():
            raise RuntimeError(
                "When use_reentrant=True, torch.utils.checkpoint is incompatible with .grad() or passing an `inputs` "
                "parameter to .backward(). Use use_reentrant=False."
            )
        leaves = detach_variable(ctx.saved_tensors)
        args = [constant if leaf is None else leaf for leaf, constant in zip(leaves, ctx.constants, strict=True)]
        with ctx.conditions.restored():
            returned = ctx.run_function(*args)
        outputs = returned if isinstance(returned, tuple) else (returned,)
        live = [(output, grad) for output, grad in zip(outputs, grads, strict=True) if requires_grad(output)]
        if not live:
            raise RuntimeError("none of output has requires_grad=True, this checkpoint() is not necessary")
        backward([output for output, _ in live], [grad for _, grad in live])
        return None, None, *(None if leaf is None else leaf.grad for leaf in leaves)


@contextlib.contextmanager
def _overriding(name: str, value: Any) -> Iterator[None]:
    previous = getattr(overrides, name)
    try:
        setattr(overrides, name, value)
        yield
    finally:
        setattr(overrides, name, previous)


def set_checkpoint_early_stop(enable: bool) -> contextlib.AbstractContextManager[None]:
    """Override the `early_stop` of the checkpoints made in this block."""
    return _overriding("early_stop", enable)


def set_checkpoint_debug_enabled(enabled: bool | None) -> contextlib.AbstractContextManager[None]:
    """Override the `debug` of the checkpoints made in this block; None leaves it to each."""
    return _overriding("debug", enabled)


class GraphExecGroup:
    """Backward passes inside one group share a recomputation. No two may need the same saved tensor."""

    def __enter__(self) -> Self:
        if overrides.group is not None:
            raise RuntimeError("GraphExecGroup contexts cannot be nested.")
        overrides.group = self
        return self

    def __exit__(self, *exception: object) -> None:
        overrides.group = None


_lazy.attach(globals())
