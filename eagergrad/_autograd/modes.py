"""Per-thread autograd state, and the switches that users flip."""

from __future__ import annotations

import copy
import functools
import inspect
import os
import sys
import threading
import warnings
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar, cast

from eagergrad._core.trace import local

if TYPE_CHECKING:
    from eagergrad._autograd.engine import GraphTask
    from eagergrad._autograd.forward_mode import DualLevel
    from eagergrad._core.tensor import MaybeNone

F = TypeVar("F", bound=Callable[..., Any])


class Interceptor(Protocol):
    """Stands between the callers of ops and the ops, as autocast and forward mode do.

    `op` is an `Op`, a `View` or a `MultiView`. Calling it again goes on to the interceptors that were
    installed earlier, and then to the op itself.
    """

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any: ...


class _State(threading.local):
    grad_enabled = True
    interceptors: tuple[Interceptor, ...] = ()
    saved_tensor_hooks: tuple[tuple[Callable[..., Any], Callable[..., Any]], ...] = ()
    saved_tensor_hooks_refusal: str | None = None  # the error that installing such hooks would raise
    task: GraphTask | MaybeNone = None  # the backward pass that this thread is running
    dual_level: DualLevel | None = None  # forward mode's level, while what ops save must keep its tangents
    transforms: tuple[Any, ...] = ()  # those of `func` that are running their function, outermost first
    multithreading = True
    grads_follow_layout = True
    replays_views = False


state = _State()


def intercept(op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
    installed = state.interceptors
    state.interceptors = installed[:-1]
    try:
        return installed[-1](op, operands, options)
    finally:
        state.interceptors = installed


def is_recording() -> bool:
    return state.grad_enabled and not local.inference


def refuse_in_transform(message: str) -> None:
    """For a method that users may not call inside a transform of `func`. The transforms themselves do call it."""
    if state.transforms:
        frame: Any = sys._getframe(2)
        # Pass over the frames that look for a `__torch_function__`.
        while "._overrides" in frame.f_globals.get("__name__", "") or frame.f_code.co_filename.startswith("<eagergrad"):
            frame = frame.f_back
        if not frame.f_globals.get("__name__", "").startswith("eagergrad."):
            raise RuntimeError(f"{message} Use the transforms of torch.func, or do this outside the function.")


class Mode:
    """A context manager that also decorates functions and generator functions."""

    def __init__(self) -> None:
        self._previous: list[Any] = []

    def _get(self) -> Any:
        raise NotImplementedError

    def _set(self, value: Any) -> None:
        raise NotImplementedError

    def _wanted(self) -> Any:
        raise NotImplementedError

    def __enter__(self) -> None:
        self._previous.append(self._get())
        self._set(self._wanted())

    def __exit__(self, *exception: object) -> None:
        self._set(self._previous.pop())

    def clone(self) -> Self:
        """Another context manager with the same setting."""
        twin = copy.copy(self)
        twin._previous = []
        return twin

    def _within(self, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        previous = self._get()  # on the stack, because threads share a decorator
        self._set(self._wanted())
        try:
            return function(*args, **kwargs)
        finally:
            self._set(previous)

    def __call__(self, function: F) -> F:
        if inspect.isclass(function):
            message = (
                "Decorating classes is deprecated: only the constructor is affected, and the result is a function."
            )
            warnings.warn(message, FutureWarning, stacklevel=2)

        def call(*args: Any, **kwargs: Any) -> Any:
            return self._within(function, *args, **kwargs)

        def iterate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            generator = function(*args, **kwargs)
            resume, value = generator.send, None
            while True:
                try:
                    item = self._within(resume, value)
                except StopIteration as stop:
                    return stop.value
                try:
                    resume, value = generator.send, (yield item)
                except GeneratorExit:
                    self._within(generator.close)
                    raise
                except BaseException as error:
                    resume, value = generator.throw, error

        return cast(F, functools.wraps(function)(iterate if inspect.isgeneratorfunction(function) else call))


class Setter(Mode):
    """A mode that takes effect when it is made, so that a plain call works too."""

    def __init__(self, mode: bool) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"{type(self).__name__}(): argument must be bool, not {type(mode).__name__}")
        self.mode, self.prev = mode, self._get()
        self._set(mode)

    def _wanted(self) -> bool:
        return self.mode

    def __enter__(self) -> None:
        self._set(self.mode)

    def __exit__(self, *exception: object) -> None:
        self._set(self.prev)

    def clone(self) -> Self:
        return type(self)(self.mode)

    def __repr__(self) -> str:
        return f"torch.autograd.grad_mode.{type(self).__name__}(mode={self.mode})"

    def __call__(self, function: F) -> F:
        self._set(self.prev)
        return super().__call__(function)


class _GradMode(Mode):
    def _get(self) -> bool:
        return state.grad_enabled

    def _set(self, value: bool) -> None:
        state.grad_enabled = value


class _BareDecorator(Mode):
    """Allows `@no_grad` as well as `@no_grad()`."""

    def __new__(cls, function: Any = None, *args: Any, **kwargs: Any) -> Self:
        return cls()(function) if callable(function) else super().__new__(cls)


class no_grad(_BareDecorator, _GradMode):
    """Record nothing on the tape, in this thread: for evaluation, and for writes to parameters.

    It is a context manager or a decorator.

    Example:
        >>> weight = torch.ones(2, requires_grad=True)
        >>> with torch.no_grad():
        ...     doubled = weight * 2
        >>> doubled.requires_grad
        False
    """

    def _wanted(self) -> bool:
        return False


class enable_grad(_BareDecorator, _GradMode):
    """Record on the tape again, inside `no_grad`. It is a context manager or a decorator.

    Example:
        >>> weight = torch.ones(2, requires_grad=True)
        >>> with torch.no_grad(), torch.enable_grad():
        ...     doubled = weight * 2
        >>> doubled.requires_grad
        True
    """

    def _wanted(self) -> bool:
        return True


class set_grad_enabled(Setter, _GradMode):
    """Turn recording on or off in this thread, as a call or a context manager.

    Args:
        mode: whether to record.

    Example:
        >>> with torch.set_grad_enabled(False):
        ...     print(torch.is_grad_enabled())
        False
    """


class inference_mode(_BareDecorator):
    """Like `no_grad`, and new tensors have no version counter, so they can never be saved for backward.

    Args:
        mode: False leaves inference mode for the block.

    Example:
        >>> with torch.inference_mode():
        ...     output = nn.Linear(4, 2)(torch.ones(4))
        >>> output.requires_grad, output.is_inference()
        (False, True)
    """

    def __init__(self, mode: bool = True) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"inference_mode(): argument must be bool, not {type(mode).__name__}")
        super().__init__()
        self.mode = mode

    def _get(self) -> tuple[bool, bool]:
        return local.inference, state.grad_enabled

    def _set(self, value: tuple[bool, bool]) -> None:
        local.inference, state.grad_enabled = value

    def _wanted(self) -> tuple[bool, bool]:
        return self.mode, not self.mode


class set_multithreading_enabled(Setter):
    """A performance hint without effect here: a backward pass runs in the thread that starts it."""

    def _get(self) -> bool:
        return state.multithreading

    def _set(self, value: bool) -> None:
        state.multithreading = value


class enforce_grad_layout_policy(Setter):
    """Whether a new `.grad` gets the strides of its tensor (the default), or keeps those it arrived with."""

    def __init__(self, enable: bool = True) -> None:
        super().__init__(enable)

    def _get(self) -> bool:
        return state.grads_follow_layout

    def _set(self, value: bool) -> None:
        state.grads_follow_layout = value


class _force_original_view_tracking(Setter):
    """A performance hint without effect here: a view's history is rebuilt in one way."""

    def _get(self) -> bool:
        return state.replays_views

    def _set(self, value: bool) -> None:
        state.replays_views = value


def is_view_replay_enabled() -> bool:
    """What `_force_original_view_tracking` last set in this thread."""
    return state.replays_views


def is_multithreading_enabled() -> bool:
    """What `set_multithreading_enabled` last set in this thread."""
    return state.multithreading


def is_grad_enabled() -> bool:
    """Whether this thread records ops on the tape."""
    return state.grad_enabled


def is_inference_mode_enabled() -> bool:
    """Whether this thread is inside `inference_mode`."""
    return local.inference


_strict = os.environ.get("EAGERGRAD_STRICT", "1").strip().lower() not in ("0", "false", "off", "no")
STRICT_OFF = "To get PyTorch's lenient behaviour, call eagergrad.set_strict(False) or set EAGERGRAD_STRICT=0."


class set_strict(Setter):
    """Turn strict mode on or off for the whole process, as a call or a context manager.

    Strict mode is the default. It refuses a gradient that lacks its tensor's exact shape, dtype or device, which
    PyTorch would sum or cast; and a change of size, strides or storage through `.data` or `detach()`.

    Args:
        mode: False gives PyTorch's rules.

    Example:
        >>> x = torch.ones(2, requires_grad=True)
        >>> with torch.set_strict(False):
        ...     (x * 3).backward(torch.ones(2, dtype=torch.float64))
        >>> x.grad
        tensor([3., 3.])
    """

    def _get(self) -> bool:
        return _strict

    def _set(self, value: bool) -> None:
        global _strict
        _strict = value


def is_strict() -> bool:
    """Whether gradients must match their tensors exactly, and `.data` and `.detach()` refuse a new geometry.

    Example:
        >>> with torch.set_strict(False):
        ...     print(torch.is_strict())
        False
    """
    return _strict
