"""Compute one of a module's tensors from others, each time that it is read."""

from __future__ import annotations

import contextlib
import contextvars
import copy
from collections.abc import Iterator, Sequence
from typing import Any

from eagergrad import Tensor, _lazy, no_grad
from eagergrad.nn.modules.container import ModuleDict, ModuleList
from eagergrad.nn.modules.module import Module
from eagergrad.nn.parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "transfer_parametrizations_and_params",
    "type_before_parametrizations",
]

_cache: contextvars.ContextVar[dict[Any, Tensor] | None] = contextvars.ContextVar("parametrized", default=None)


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Within the block, each parametrised tensor is computed once."""
    outer = _cache.get()
    token = _cache.set({} if outer is None else outer)
    try:
        yield
    finally:
        _cache.reset(token)


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _check_same_type(before: Tensor, after: Any) -> None:
    if not isinstance(after, Tensor):
        raise ValueError(f"A parametrization must return a tensor. Got {type(after).__name__}.")
    for trait in ("dtype", "shape"):
        if getattr(before, trait) != getattr(after, trait):
            raise ValueError(
                f"Registering a parametrization may not change the {trait} of the tensor, unless the `unsafe` flag is "
                f"enabled: it went from {getattr(before, trait)} to {getattr(after, trait)}."
            )


def _check_inverse(value: Tensor, inverse: Any) -> None:
    """Only the first parametrisation of a tensor may start from something unlike it."""
    if not isinstance(inverse, Tensor):
        raise ValueError(f"parametrization.right_inverse must return a tensor. Got: {type(inverse).__name__}")
    for trait in ("dtype", "shape"):
        if getattr(value, trait) != getattr(inverse, trait):
            raise ValueError(
                f"The tensor returned by parametrization.right_inverse must have the same {trait} as the parametrized "
                f"tensor, unless the `unsafe` flag is enabled: "
                f"it has {getattr(inverse, trait)}, not {getattr(value, trait)}."
            )


class ParametrizationList(ModuleList):
    """The functions that give one tensor, and their input: `original`, or `original0`, `original1` and so on."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList requires one or more modules.")
        super().__init__(modules)
        self.unsafe = unsafe
        with no_grad():
            start: Any = original
            for module in reversed(modules):
                with contextlib.suppress(NotImplementedError):
                    start = module.right_inverse(start) if hasattr(module, "right_inverse") else start
            self.is_tensor = isinstance(start, Tensor)
            parts = [start] if self.is_tensor else start
            if not isinstance(parts, Sequence) or not all(isinstance(each, Tensor) for each in parts):
                raise ValueError(
                    f"'right_inverse' must return a Tensor or a Sequence of tensors. Got {type(start).__name__}"
                )
            if self.is_tensor and start.dtype != original.dtype:
                raise ValueError(
                    "When `right_inverse` outputs one tensor, it may not change the dtype: "
                    f"it went from {original.dtype} to {start.dtype}."
                )
            self.ntensors = len(parts)
            if not unsafe:
                _check_same_type(original, self._applied(parts))
            if self.is_tensor:  # the same object, which an optimiser may already hold
                original.data, parts = start.data, [original]
            elif isinstance(original, Parameter):
                parts = [Parameter(each, original.requires_grad) for each in parts]
        for name, part in zip(self._names(), parts, strict=True):
            _register(self, name, part)

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{number}" for number in range(self.ntensors)]

    def _applied(self, values: Sequence[Tensor]) -> Tensor:
        for module in self:
            values = [module(*values)]
        return values[0]

    def forward(self) -> Tensor:
        return self._applied([getattr(self, name) for name in self._names()])

    @no_grad()
    def right_inverse(self, value: Any) -> None:
        """Set the originals so that the tensor becomes `value`."""
        for module in reversed(list(self)):
            if not hasattr(module, "right_inverse"):
                raise RuntimeError(f"parametrization {type(module).__name__} does not implement right_inverse.")
            value = module.right_inverse(value)
        if self.is_tensor and not isinstance(value, Tensor):
            raise ValueError(f"`right_inverse` should return a tensor. Got {type(value).__name__}")
        if not self.is_tensor and (not isinstance(value, Sequence) or len(value) != self.ntensors):
            raise ValueError(f"'right_inverse' must return a sequence of tensors of length {self.ntensors}.")
        pairs = list(zip(self._names(), [value] if self.is_tensor else value, strict=True))
        for name, part in pairs:
            if not isinstance(part, Tensor):
                raise ValueError(f"`right_inverse` must return a sequence of tensors. Got {type(part).__name__}")
            if part.dtype is not (dtype := getattr(self, name).dtype):
                raise ValueError(
                    f"A tensor returned by `right_inverse` has dtype {part.dtype} while `{name}` has dtype {dtype}"
                )
        for name, part in pairs:
            getattr(self, name).set_(part)


def _property(name: str) -> property:
    def read(module: Module) -> Tensor:
        functions, cache = module.parametrizations[name], _cache.get()
        if cache is None:
            return functions()
        if functions not in cache:
            cache[functions] = functions()
        return cache[functions]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def _refuse_pickling(module: Module) -> Any:
    raise RuntimeError("Serialization of parametrized modules is only supported through state_dict().")


def _deep_copy(module: Module, memo: dict[int, Any]) -> Module:
    twin = memo[id(module)] = object.__new__(type(module))
    vars(twin).update(copy.deepcopy(vars(module), memo))
    return twin


def _fit_class(module: Module, plain: type) -> None:
    """Give the module a class of its own, with a property for each parametrised tensor."""
    members: dict[str, Any] = {name: _property(name) for name in module._modules.get("parametrizations", ())}
    if members:
        members |= {"__getstate__": _refuse_pickling, "__deepcopy__": getattr(plain, "__deepcopy__", _deep_copy)}
    module.__class__ = type(f"Parametrized{plain.__name__}", (plain,), members) if members else plain


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether this tensor of the module is parametrised, or without a name whether any is."""
    table = getattr(module, "parametrizations", None)
    return isinstance(table, ModuleDict) and (len(table) > 0 if tensor_name is None else tensor_name in table)


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was made with."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """Make `module.<tensor_name>` the result of `parametrization`. Its `right_inverse`, if any, serves assignment."""
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            current = getattr(module, tensor_name)
            _check_same_type(current, parametrization(current))
            if hasattr(parametrization, "right_inverse"):
                with contextlib.suppress(NotImplementedError):
                    _check_inverse(current, parametrization.right_inverse(current))
        module.parametrizations[tensor_name].append(parametrization)
        module.parametrizations[tensor_name].unsafe |= unsafe
        return module
    if tensor_name not in module._parameters and tensor_name not in module._buffers:
        raise ValueError(
            f"Module '{module}' does not have a parameter, a buffer, or a parametrized element "
            f"with name '{tensor_name}'"
        )
    functions = ParametrizationList([parametrization], getattr(module, tensor_name), unsafe)
    plain = type_before_parametrizations(module)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.parametrizations = ModuleDict()
    module.parametrizations[tensor_name] = functions
    _fit_class(module, plain)
    return module


def remove_parametrizations(module: Module, tensor_name: str, leave_parametrized: bool = True) -> Module:
    """Go back to a plain tensor, with the computed values, or unless `leave_parametrized` with the original's."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"Module {module} does not have a parametrization on {tensor_name}")
    functions, plain = module.parametrizations[tensor_name], type_before_parametrizations(module)
    if functions.is_tensor:
        tensor = functions.original
        if leave_parametrized:
            with no_grad():
                tensor.data = functions().data
    elif leave_parametrized:
        first, values = functions.original0, functions().data
        tensor = Parameter(values, first.requires_grad) if isinstance(first, Parameter) else values
    else:
        raise ValueError(
            "Cannot leave unparametrized (`leave_parametrized=False`) a tensor "
            "that is parametrized in terms of a sequence of tensors."
        )
    del module.parametrizations[tensor_name]
    if not is_parametrized(module):
        del module.parametrizations
    _fit_class(module, plain)
    _register(module, tensor_name, tensor)
    return module


def transfer_parametrizations_and_params(
    from_module: Module, to_module: Module, tensor_name: str | None = None
) -> Module:
    """Give `to_module` the parametrisations of one tensor, or of all. The two modules then share their originals."""
    if not is_parametrized(from_module):
        return to_module
    for name in list(from_module.parametrizations) if tensor_name is None else [tensor_name]:
        functions = from_module.parametrizations[name]
        if not hasattr(to_module, name):
            setattr(to_module, name, Parameter(getattr(from_module, name)))
        for function in functions:
            register_parametrization(to_module, name, function)
        for original in functions._names():
            setattr(to_module.parametrizations[name], original, getattr(functions, original))
    return to_module


_lazy.attach(globals())
