"""Define operators of your own, with kernels for each device and formulas for their gradients."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import eagergrad
from eagergrad import _lazy
from eagergrad._library import operators
from eagergrad._library.checking import opcheck
from eagergrad._library.inference import infer_schema
from eagergrad._library.operators import EXPLICIT, IMPLICIT, OpOverload, dispatch_key
from eagergrad._library.schemas import Schema

__all__ = [
    "CustomOpDef", "Library", "custom_op", "define", "impl", "impl_abstract", "infer_schema", "opcheck",
    "register_autocast", "register_autograd", "register_fake", "register_kernel", "register_vmap",
]  # fmt: skip

Kernel = Callable[..., Any]
DeviceTypes = str | Sequence[str] | None
_KEYS = re.compile(
    rf"{IMPLICIT}|{EXPLICIT}|Autograd|(Autograd|Autocast)?(CPU|CUDA|HPU|MPS|MTIA|Meta|PrivateUse1|TPU|XLA|XPU)"
)
_defining_namespaces: set[str] = set()


class Library:
    """Registrations in one namespace. `kind` is "DEF", "FRAGMENT" to add to a namespace, or "IMPL" for kernels only."""

    def __init__(self, ns: str, kind: str, dispatch_key: str = "") -> None:
        if kind not in ("DEF", "FRAGMENT", "IMPL"):
            raise ValueError(f"Unsupported kind: {kind}")
        if ns == "prim" and kind != "IMPL":
            raise ValueError(f"{ns} is a reserved namespace. Please try creating a library with another name.")
        if kind == "DEF" and ns in _defining_namespaces:
            raise RuntimeError(f"Only a single TORCH_LIBRARY can be used to register the namespace {ns}: use FRAGMENT")
        self.ns, self.kind, self.dispatch_key = ns, kind, dispatch_key
        self._undo = contextlib.ExitStack()
        if kind == "DEF":
            _defining_namespaces.add(ns)
            self._undo.callback(_defining_namespaces.discard, ns)

    def __repr__(self) -> str:
        return f"Library(kind={self.kind}, ns={self.ns}, dispatch_key={self.dispatch_key})>"

    def define(self, schema: str, alias_analysis: str = "", *, tags: Any = ()) -> str:
        """Declare an operator by a schema such as "scale(Tensor x, float by) -> Tensor", and return its name."""
        if alias_analysis not in ("", "FROM_SCHEMA", "CONSERVATIVE"):
            raise RuntimeError(f"Invalid alias_analysis type {alias_analysis}")
        if self.kind == "IMPL":
            raise RuntimeError("Cannot define an operator in an IMPL library: use DEF or FRAGMENT")
        _check_not_builtin(self.ns)
        op = operators.define(Schema(self.ns, schema), _as_sequence(tags))
        self._undo.callback(operators.undefine, op)
        return op._opname

    def impl(self, op_name: Any, fn: Kernel, dispatch_key: str = "", *, allow_override: bool = True) -> None:
        """Give an operator its kernel for a key such as "CPU". With no key, the tape records the ops inside it."""
        if not callable(fn):
            raise TypeError(f"Input function is required to be a callable but found type {type(fn)}")
        op = _operator(f"{self.ns}::{op_name}" if isinstance(op_name, str) and "::" not in op_name else op_name)
        key = dispatch_key or self.dispatch_key or IMPLICIT
        if not _KEYS.fullmatch(key):
            raise NotImplementedError(f"eagergrad lacks the dispatch key {key}: no call would reach this kernel")
        if key in op._kernels and not allow_override:
            raise RuntimeError(
                "This is not allowed since there's already a kernel registered from python overriding "
                f"{op._opname}'s behavior for {key} dispatch key and {op.namespace} namespace."
            )
        self._undo.callback(setattr, op, "_kernels", op._kernels)
        op._kernels = {**op._kernels, key: fn}

    def _destroy(self) -> None:
        self._undo.close()


@contextlib.contextmanager
def _scoped_library(*args: Any, **kwargs: Any) -> Iterator[Library]:
    library = Library(*args, **kwargs)
    try:
        yield library
    finally:
        library._destroy()


class CustomOpDef:
    """What `custom_op` returns: the operator, with this module's `register_` functions as methods."""

    def __init__(self, op: OpOverload, function: Kernel) -> None:
        functools.update_wrapper(self, function, updated=())
        self._opoverload, self._init_fn, self._qualname = op, function, op.name()

    def __repr__(self) -> str:
        return f"<CustomOpDef({self._qualname})>"

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._opoverload(*args, **kwargs)

    def register_kernel(self, device_types: DeviceTypes, fn: Kernel | None = None, /) -> Any:
        return register_kernel(self, device_types, fn)

    def register_fake(self, fn: Kernel, /) -> Kernel:
        return register_fake(self, fn)

    def register_autograd(self, backward: Kernel, /, *, setup_context: Kernel | None = None) -> None:
        register_autograd(self, backward, setup_context=setup_context)

    def register_vmap(self, func: Kernel | None = None) -> Any:
        return register_vmap(self, func)

    def register_autocast(self, device_type: str, cast_inputs: eagergrad.dtype) -> None:
        register_autocast(self, device_type, cast_inputs)

    @contextlib.contextmanager
    def set_kernel_enabled(self, device_type: str, enabled: bool = True) -> Iterator[None]:
        """In this block, use the kernel for this device, or pass over it to the default one."""
        op, key = self._opoverload, {dispatch_key(device_type)}
        before = op._disabled_keys
        op._disabled_keys = before - key if enabled else before | key
        try:
            yield
        finally:
            op._disabled_keys = before


def custom_op(
    name: str,
    fn: Kernel | None = None,
    /,
    *,
    mutates_args: Any,
    device_types: DeviceTypes = None,
    schema: str | None = None,
    tags: Any = None,
) -> Any:
    """Make an annotated function the operator "namespace::name", which the tape does not look inside.

    `mutates_args` names the arguments that it writes to. Give it gradients with `register_autograd`.
    """

    def decorate(function: Kernel) -> CustomOpDef:
        namespace, short_name = _split(name)
        parsed = Schema(namespace, short_name + (schema or infer_schema(function, mutates_args=mutates_args)))
        written = {each.name for each in parsed.arguments if each.is_write}
        if mutates_args != "unknown" and written != set(mutates_args):
            raise ValueError(f"The schema mutates {written}, which is different from mutates_args={mutates_args}")
        if any(each.kwarg_only and each.type.startswith("Tensor") for each in parsed.arguments):
            raise NotImplementedError(f"custom_op with kwarg-only Tensor args. Make them positional. Got: {parsed}")
        definition = CustomOpDef(operators.define(parsed, _as_sequence(tags), opaque=True), function)
        register_kernel(definition, device_types, function)
        return definition

    return decorate if fn is None else decorate(fn)


def define(qualname: Any, schema: str, *, lib: Library | None = None, tags: Any = ()) -> Any:
    """Declare the operator "namespace::name" by a schema without a name, such as "(Tensor x) -> Tensor"."""
    if isinstance(qualname, Library):  # the older form, which decorates the kernel
        return impl(qualname, qualname.define(schema))
    namespace, name = _split(qualname)
    if not schema.lstrip().startswith("("):
        raise ValueError(
            f'define(qualname, schema, ...): expected schema to look like "(Tensor x) -> Tensor": {schema}'
        )
    (lib or Library(namespace, "FRAGMENT")).define(name + schema, tags=tags)
    return None


def impl(qualname: Any, types: Any, func: Any = None, *, lib: Library | None = None) -> Any:
    """Give an operator a kernel for some device types or dispatch keys, or for "default". Also a decorator."""
    if isinstance(qualname, Library):  # the older form: `@impl(library, name, key)`
        return _registering(lambda kernel: qualname.impl(types, kernel, func or ""), None)

    def register(kernel: Kernel) -> None:
        for each in _as_sequence(types):
            key = each if _KEYS.fullmatch(each) else dispatch_key(each)
            (lib or Library(_split(qualname)[0], "IMPL")).impl(qualname, kernel, key)

    return _registering(register, func)


def register_kernel(op: Any, device_types: DeviceTypes, func: Kernel | None = None, /, *, lib: Any = None) -> Any:
    """Give an operator a kernel for these device types, or with None for all. Also a decorator."""
    target = _operator(op)

    def register(kernel: Kernel) -> None:
        keys = map(dispatch_key, _as_sequence(device_types or "default"))
        _assign(target, lib, _kernels=target._kernels | dict.fromkeys(keys, kernel))

    return _registering(register, func)


def register_fake(op: Any, func: Kernel | None = None, /, *, lib: Any = None, allow_override: bool = True) -> Any:
    """Say what an operator returns for meta tensors, which have shapes but no values. Also a decorator."""

    def register(kernel: Kernel) -> None:
        if isinstance(op, str) and operators.refused_extensions and operators.find(op) is None:
            return  # the operator is the extension's, so nothing can call it
        target = _operator(op)
        if target._fake is not None and not allow_override:
            raise RuntimeError(f"register_fake(...): the operator {target.name()} already has a fake impl registered")
        _assign(target, lib, _fake=kernel)

    return _registering(register, func)


impl_abstract = register_fake


def register_autograd(op: Any, backward: Kernel, /, *, setup_context: Kernel | None = None, lib: Any = None) -> None:
    """Give an operator `backward(ctx, *grads)`, for which `setup_context(ctx, inputs, output)` saves what it needs."""
    target = _operator(op)
    schema = target._schema
    if schema.is_mutable or not schema.returns or any(each.alias for each in schema.returns):
        raise RuntimeError(
            f"Cannot register autograd formula for non-functional operator {target} with schema {schema}"
        )
    if any(each.kwarg_only and each.type.startswith("Tensor") for each in schema.arguments):
        raise NotImplementedError(f"register_autograd with kwarg-only Tensor args. Make them positional. Got: {schema}")
    _assign(target, lib, _backward=backward, _setup_context=setup_context)


def register_vmap(op: Any, func: Kernel | None = None, /, *, lib: Any = None) -> Any:
    """Give an operator `func(info, in_dims, *args)`, which returns its outputs on a batch and their batch dims."""
    return _registering(lambda rule: _assign(_operator(op), lib, _vmap=rule), func)


def register_autocast(op: Any, device_type: str, cast_inputs: eagergrad.dtype, /, *, lib: Any = None) -> None:
    """Under autocast on this device, cast the operator's floating inputs to this dtype, and run it without autocast."""
    if device_type not in ("cpu", "cuda"):
        raise ValueError(f"Unknown device type: {device_type}")
    target = _operator(op)
    _assign(target, lib, _autocast={**target._autocast, device_type: cast_inputs})


def _assign(op: OpOverload, library: Library | None, **attributes: Any) -> None:
    for name, value in attributes.items():
        if library is not None:
            library._undo.callback(setattr, op, name, getattr(op, name))
        setattr(op, name, value)


def _registering(register: Callable[[Kernel], None], function: Kernel | None) -> Any:
    def decorate(kernel: Kernel) -> Kernel:
        register(kernel)
        return kernel

    return decorate if function is None else decorate(function)


def _operator(op: Any) -> Any:
    if isinstance(op, CustomOpDef):
        return op._opoverload
    if not isinstance(op, str | OpOverload):
        raise ValueError(f"got unexpected type for op: {type(op)}. Pass its name, or an overload such as op.default")
    name = op if isinstance(op, str) else op.name()
    _split(name)
    found = operators.find(name)
    if found is None:
        raise RuntimeError(f"operator {name} does not exist")
    return found


def _split(qualname: str) -> tuple[str, str]:
    parts = qualname.split("::")
    if len(parts) != 2:
        raise ValueError(f'Expected `qualname` to be of the form "namespace::name", but got {qualname}')
    _check_not_builtin(parts[0])
    return parts[0], parts[1]


def _check_not_builtin(namespace: str) -> None:
    if namespace == "aten":
        raise NotImplementedError("eagergrad lacks a way to change aten's operators: its functions do not call them")


def _as_sequence(value: Any) -> Sequence[Any]:
    return () if value is None else tuple(value) if isinstance(value, list | tuple | set) else (value,)


_lazy.attach(globals())
