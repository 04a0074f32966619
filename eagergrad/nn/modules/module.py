"""The base class of layers and models."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable
from typing import Any, Self

import jax

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad._autograd.hooks import HookTable, RemovableHandle
from eagergrad.nn._gradients import clear_gradients
from eagergrad.nn.modules import _global_hooks
from eagergrad.nn.modules._conversion import converted
from eagergrad.nn.modules._global_hooks import (
    Hook,
    add_flagged_hook,
    register_module_backward_hook,
    register_module_buffer_registration_hook,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
    register_module_module_registration_hook,
    register_module_parameter_registration_hook,
)
from eagergrad.nn.modules._global_hooks import backward as _global_backward_hooks
from eagergrad.nn.modules._global_hooks import backward_pre as _global_backward_pre_hooks
from eagergrad.nn.modules._global_hooks import forward as _global_forward_hooks
from eagergrad.nn.modules._global_hooks import forward_pre as _global_forward_pre_hooks
from eagergrad.nn.modules._hooked_call import HookedCall
from eagergrad.nn.modules._members import MemberMethods
from eagergrad.nn.modules._state_dict import _EXTRA_STATE_KEY_SUFFIX as _EXTRA_STATE_KEY_SUFFIX
from eagergrad.nn.modules._state_dict import StateDictMethods, _WrappedHook  # noqa: F401 (pickles look for it here)
from eagergrad.nn.modules._state_dict import _IncompatibleKeys as _IncompatibleKeys
from eagergrad.nn.modules._typing import typed_as_forward as _typed_as_forward
from eagergrad.nn.parameter import is_lazy

__all__ = [
    "Module",
    "register_module_backward_hook",
    "register_module_buffer_registration_hook",
    "register_module_forward_hook",
    "register_module_forward_pre_hook",
    "register_module_full_backward_hook",
    "register_module_full_backward_pre_hook",
    "register_module_module_registration_hook",
    "register_module_parameter_registration_hook",
]

# PyTorch's names for the other global tables, which libraries read.
_global_forward_hooks_always_called = _global_hooks.forward_always_called
_global_forward_hooks_with_kwargs = _global_hooks.forward_with_kwargs
_global_buffer_registration_hooks = _global_hooks.registration["buffer"]
_global_module_registration_hooks = _global_hooks.registration["module"]
_global_parameter_registration_hooks = _global_hooks.registration["parameter"]

_HOOK_TABLES = (
    "_backward_pre_hooks",
    "_backward_hooks",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_state_dict_hooks",
    "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)


def _blank_attributes() -> dict[str, Any]:
    return {
        "training": True,
        "_parameters": {},
        "_buffers": {},
        "_non_persistent_buffers_set": set(),
        "_modules": {},
        "_is_full_backward_hook": None,
        **{name: OrderedDict() for name in _HOOK_TABLES},
    }


def _forward_unimplemented(self: Module, *args: Any, **kwargs: Any) -> Any:
    raise NotImplementedError(f'Module [{type(self).__name__}] is missing the required "forward" function')


def _addindent(text: str, spaces: int) -> str:
    return text.replace("\n", "\n" + " " * spaces)


class Module(MemberMethods, StateDictMethods):
    """The base class of layers and models: a function with state.

    A subclass calls `super().__init__()`, assigns its parameters, buffers and layers to attributes, which registers
    them in that order, and defines `forward`. Call the module itself, not `forward`, so that hooks run.

    Example:
        >>> class Residual(nn.Module):
        ...     def __init__(self, width):
        ...         super().__init__()
        ...         self.linear = nn.Linear(width, width)
        ...
        ...     def forward(self, x):
        ...         return x + self.linear(x).relu()
        >>> block = Residual(4)
        >>> block(torch.ones(8, 4)).shape, list(block.state_dict())
        (torch.Size([8, 4]), ['linear.weight', 'linear.bias'])
    """

    training: bool
    call_super_init = False  # whether `__init__` goes on to the next base class
    forward: Callable[..., Any] = _forward_unimplemented
    dump_patches = False  # PyTorch has it, and no longer reads it
    _compiled_call_impl = None  # libraries ask so whether `Module.compile` has been called

    _is_full_backward_hook: bool | None
    _backward_hooks: HookTable
    _backward_pre_hooks: HookTable
    _forward_hooks: HookTable
    _forward_pre_hooks: HookTable
    _forward_hooks_with_kwargs: dict[int, bool]
    _forward_hooks_always_called: dict[int, bool]
    _forward_pre_hooks_with_kwargs: dict[int, bool]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if not self.call_super_init and (args or kwargs):
            given = f"an unexpected keyword argument '{next(iter(kwargs))}'" if kwargs else "positional arguments"
            raise TypeError(f"{type(self).__name__}.__init__() got {given}, but Module.__init__ takes none")
        self.__dict__.update(_blank_attributes())
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(_blank_attributes() | state)

    @_typed_as_forward
    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if (
            self._forward_hooks
            or self._forward_pre_hooks
            or self._backward_hooks
            or self._backward_pre_hooks
            or _global_forward_hooks
            or _global_forward_pre_hooks
            or _global_backward_hooks
            or _global_backward_pre_hooks
        ):
            return HookedCall(self, args, kwargs).run()
        return self.forward(*args, **kwargs)

    _call_impl = _wrapped_call_impl = __call__

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args)` before `forward`; a returned value replaces the arguments."""
        flag = (self._forward_pre_hooks_with_kwargs, with_kwargs)
        return add_flagged_hook(self._forward_pre_hooks, hook, prepend, flag)

    def register_forward_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False, always_call: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, args, output)` after `forward`; a returned value replaces the output.

        Args:
            prepend: run it before the module's other hooks.
            with_kwargs: call it as `hook(module, args, kwargs, output)`.
            always_call: call it even if `forward` raises.

        Example:
            >>> layer = nn.Linear(4, 2)
            >>> handle = layer.register_forward_hook(lambda module, args, output: print(output.shape))
            >>> output = layer(torch.ones(8, 4))
            torch.Size([8, 2])
            >>> handle.remove()
        """
        flags = (self._forward_hooks_with_kwargs, with_kwargs), (self._forward_hooks_always_called, always_call)
        return add_flagged_hook(self._forward_hooks, hook, prepend, *flags)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_output)` when backward reaches the outputs; a returned tuple replaces them."""
        return add_flagged_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` when backward reaches the inputs; it may return new ones."""
        return self._add_backward_hook(hook, prepend, full=True)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The older kind of backward hook, which sees the gradients of the module's last op only."""
        return self._add_backward_hook(hook, False, full=False)

    def _add_backward_hook(self, hook: Hook, prepend: bool, *, full: bool) -> RemovableHandle:
        if self._is_full_backward_hook not in (None, full):
            raise RuntimeError("Cannot use both regular backward hooks and full backward hooks on a single Module.")
        self._is_full_backward_hook = full
        return add_flagged_hook(self._backward_hooks, hook, prepend)

    def _get_backward_hooks(self) -> tuple[list[Hook], list[Hook]]:
        """The full hooks and those of the older kind, each with the global ones first."""
        full: list[Hook] = []
        older: list[Hook] = []
        (older if _global_hooks.backward_of_last_op else full).extend(_global_backward_hooks.values())
        (full if self._is_full_backward_hook else older).extend(self._backward_hooks.values())
        return full, older

    def _get_backward_pre_hooks(self) -> list[Hook]:
        return [*_global_backward_pre_hooks.values(), *self._backward_pre_hooks.values()]

    def train(self, mode: bool = True) -> Self:
        """Set `training` to `mode`, here and in all descendants, and return the module. Dropout and batch norm read it.

        Example:
            >>> model = nn.Sequential(nn.Dropout())
            >>> model.train(False)[0].training, model.train()[0].training
            (False, True)
        """
        if not isinstance(mode, bool):
            raise ValueError("training mode is expected to be boolean")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`: dropout stops, and batch norm uses its running statistics. Only `no_grad` stops the tape.

        Example:
            >>> nn.Dropout().eval()(torch.ones(2))
            tensor([1., 1.])
        """
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze or unfreeze all parameters.

        Example:
            >>> nn.Linear(4, 2).requires_grad_(False).weight.requires_grad
            False
        """
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Set the parameters' gradients to None, or without `set_to_none` fill them with zeros.

        Example:
            >>> layer = nn.Linear(4, 2)
            >>> layer(torch.ones(4)).sum().backward()
            >>> layer.zero_grad()
            >>> layer.weight.grad is None
            True
        """
        clear_gradients(self.parameters(), set_to_none)

    def apply(self, fn: Callable[[Module], Any]) -> Self:
        """Call `fn` on every descendant, children before parents, and then on this module.

        Example:
            >>> def clear_bias(module):
            ...     if isinstance(module, nn.Linear):
            ...         nn.init.zeros_(module.bias)
            >>> nn.Sequential(nn.Linear(4, 2), nn.ReLU()).apply(clear_bias)[0].bias.tolist()
            [0.0, 0.0]
        """
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Convert every tensor. Parameters keep their identity, unless they enter or leave the meta device."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for name, parameter in self._parameters.items():
            if parameter is not None:
                self._parameters[name] = converted(parameter, fn)
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._buffers[name] = fn(buffer).as_subclass(type(buffer)) if is_lazy(buffer) else fn(buffer)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Move or cast the parameters and buffers in place, and return the module.

        It takes a device, a dtype, both, or a tensor that has them, as `Tensor.to` does; or a `jax.sharding.Sharding`.
        The dtype must be floating or complex, and leaves integer tensors alone.

        Example:
            >>> nn.Linear(4, 2).to("cpu", torch.bfloat16).weight.dtype
            torch.bfloat16
        """
        dtype, device, memory_format = (
            kwargs.pop("dtype", None),
            kwargs.pop("device", None),
            kwargs.pop("memory_format", None),
        )
        kwargs.pop("non_blocking", None)
        if "tensor" in kwargs:
            args = (kwargs.pop("tensor"), *args)
        if kwargs:
            raise TypeError(f"to() got an unexpected keyword argument '{next(iter(kwargs))}'")
        for argument in args:
            if isinstance(argument, Tensor):
                dtype, device = argument.dtype, argument.device
            elif isinstance(argument, eagergrad.dtype):
                dtype = argument
            elif argument is not None and not isinstance(argument, bool):
                device = argument if isinstance(argument, jax.sharding.Sharding) else eagergrad.device(argument)
        if dtype is not None and not dtype._differentiable:
            raise TypeError(
                f"nn.Module.to only accepts floating point or complex dtypes, but got desired dtype={dtype}"
            )

        def convert(tensor: Tensor) -> Tensor:
            layout = {"memory_format": memory_format} if memory_format and tensor.ndim in (4, 5) else {}
            try:
                return tensor.to(device=device, dtype=dtype if tensor.dtype._differentiable else None, **layout)
            except NotImplementedError as error:
                if not tensor.is_meta:
                    raise
                raise NotImplementedError(
                    f"{error} Please use torch.nn.Module.to_empty() instead of torch.nn.Module.to() to leave the "
                    "meta device."
                ) from None

        return self._apply(convert)

    def to_empty(self, *, device: Any, recurse: bool = True) -> Self:
        """Move to a device without copying the values, as a module on the meta device must."""
        return self._apply(lambda tensor: eagergrad.empty_like(tensor, device=device), recurse=recurse)

    def cpu(self) -> Self:
        """Move to the CPU."""
        return self._apply(lambda tensor: tensor.cpu())

    def cuda(self, device: Any = None) -> Self:
        """Move to a GPU."""
        return self._apply(lambda tensor: tensor.cuda(device))

    def xpu(self, device: Any = None) -> Self:
        """Move to an Intel GPU."""
        return self.to(eagergrad.device("xpu", device) if device is None or isinstance(device, int) else device)

    def type(self, dst_type: Any) -> Self:
        """Cast every tensor, integer ones too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    def _cast_floats(self, dtype: eagergrad.dtype) -> Self:
        return self._apply(lambda tensor: tensor.to(dtype) if tensor.is_floating_point() else tensor)

    def float(self) -> Self:
        """Cast floating-point tensors to float32."""
        return self._cast_floats(eagergrad.float32)

    def double(self) -> Self:
        """Cast floating-point tensors to float64."""
        return self._cast_floats(eagergrad.float64)

    def half(self) -> Self:
        """Cast floating-point tensors to float16."""
        return self._cast_floats(eagergrad.float16)

    def bfloat16(self) -> Self:
        """Cast floating-point tensors to bfloat16."""
        return self._cast_floats(eagergrad.bfloat16)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Not available: `eagergrad.compile` takes a whole training step."""
        raise NotImplementedError("eagergrad lacks Module.compile. Pass the whole step to eagergrad.compile instead.")

    def share_memory(self) -> Self:
        """Move the parameters and buffers to memory that other processes can share."""
        return self._apply(lambda tensor: tensor.share_memory_())

    def extra_repr(self) -> str:
        """Override this to show a layer's settings in its repr."""
        return ""

    def _get_name(self) -> str:
        return type(self).__name__

    def _child_reprs(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        settings, children = self.extra_repr(), self._child_reprs()
        if not children and "\n" not in settings:
            return f"{self._get_name()}({settings})"
        body = "\n".join([settings, *children] if settings else children)
        return f"{self._get_name()}(\n  {_addindent(body, 2)}\n)"


_lazy.attach(globals())
