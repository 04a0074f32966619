"""The objects behind `ops.namespace.name.overload`, and how a call finds its kernel."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any

import eagergrad
from eagergrad._autograd import inplace
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import is_recording, no_grad, state
from eagergrad._library import recording
from eagergrad._library.recording import tensors_in
from eagergrad._library.schemas import Schema
from eagergrad._overrides import protocol

IMPLICIT, EXPLICIT = "CompositeImplicitAutograd", "CompositeExplicitAutograd"


class _Running(threading.local):
    kernels: tuple[Any, ...] = ()  # the Autograd and Autocast kernels that are running, which may call their op again


_running = _Running()


def dispatch_key(device_type: str) -> str:
    return {"default": EXPLICIT, "meta": "Meta"}.get(device_type) or device_type.upper()


class OpOverload:
    """One schema, with its kernels by dispatch key. The tape never looks inside an `opaque` operator."""

    def __init__(self, schema: Schema, packet: OpOverloadPacket, tags: Sequence[Any], opaque: bool) -> None:
        self._schema, self.overloadpacket, self.tags, self._opaque = schema, packet, list(tags), opaque
        self.namespace, _, self._opname = schema.name.partition("::")
        self._overloadname = schema.overload_name or "default"
        self.__name__ = f"{self._opname}.{self._overloadname}"
        self._kernels: dict[str, Callable[..., Any]] = {}
        self._disabled_keys: set[str] = set()
        self._autocast: dict[str, Any] = {}
        self._fake = self._backward = self._setup_context = self._vmap = None

    def name(self) -> str:
        return self._schema.name + (self._schema.overload_name and f".{self._overloadname}")

    def __str__(self) -> str:
        return f"{self.namespace}.{self.__name__}"

    def __repr__(self) -> str:
        return f"<OpOverload(op='{self.namespace}.{self._opname}', overload='{self._overloadname}')>"

    def __deepcopy__(self, memo: Any) -> OpOverload:
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return protocol.route(self, self._bind_and_run, args, kwargs)

    def _bind_and_run(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._run(*self._schema.bind(args, kwargs))

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tensors = tensors_in((*args, *kwargs.values()))
        device = self._device_type(tensors, args, kwargs)
        key = dispatch_key(device)
        if device in self._autocast and eagergrad.is_autocast_enabled(device):
            with eagergrad.autocast(device, enabled=False):
                return self._run(tuple(_cast(each, device, self._autocast[device]) for each in args), kwargs)
        casts = f"Autocast{key}" in self._kernels and eagergrad.is_autocast_enabled(device)
        for outer in (f"Autocast{key}",) * casts + (f"Autograd{key}", "Autograd"):
            if outer in self._kernels and (self, outer) not in _running.kernels:
                return self._run_outer(outer, args, kwargs)
        kernel = functools.partial(self._run_kernel, self._kernel(key))
        if self._opaque or self._backward or self._vmap:
            if state.interceptors or self._vmap or (is_recording() and any(map(requires_grad, tensors))):
                return recording.record(self, kernel, args, kwargs)
            with no_grad():
                return kernel(*args, **kwargs)
        return kernel(*args, **kwargs)

    def _device_type(self, tensors: Sequence[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> str:
        named = [each for each in (*args, *kwargs.values()) if isinstance(each, eagergrad.device)]
        types = {each.type for each in [tensor.device for tensor in tensors] or named}
        return "meta" if "meta" in types else min(types - {"cpu"}, default="cpu")

    def _kernel(self, key: str) -> Callable[..., Any]:
        if key == "Meta" and self._fake is not None:
            return self._fake
        if key == "Meta" and self._opaque and key not in self._kernels:
            if not self._schema.returns:
                return lambda *args, **kwargs: None
            raise RuntimeError(f"There was no fake impl registered for {self}. Add one with register_fake.")
        for candidate in (key, EXPLICIT, IMPLICIT):
            if candidate in self._kernels and candidate not in self._disabled_keys:
                return self._kernels[candidate]
        raise NotImplementedError(
            f"Could not run '{self.name()}' with arguments from the '{key}' backend. "
            f"It has kernels for: {sorted(self._kernels)}."
        )

    def _run_outer(self, key: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        before = _running.kernels
        _running.kernels += ((self, key),)
        try:
            return self._kernels[key](*args, **kwargs)
        finally:
            _running.kernels = before

    def _run_kernel(self, kernel: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        before, _running.kernels = _running.kernels, ()
        try:
            result = self._schema.checked_result(kernel(*args, **kwargs))
        finally:
            _running.kernels = before
        if self._opaque:
            given = (*args, *kwargs.values())
            self._check_no_aliases(tensors_in(given), tensors_in(result if isinstance(result, tuple) else (result,)))
            # The kernel may have written through NumPy, which no version counter sees.
            for argument, value in zip(self._schema.arguments, given, strict=True):
                for tensor in tensors_in((value,)) if argument.is_write else ():
                    inplace.bump_version(tensor, self.name())
        return result

    def _check_no_aliases(self, inputs: Sequence[Any], outputs: Sequence[Any]) -> None:
        storages = {tensor._storage for tensor in inputs}
        for output in outputs:
            if output._storage in storages and not any(each.alias for each in self._schema.returns):
                raise RuntimeError(
                    f"{self.name()}: The output of this custom operator (1) must not also be an input to this custom "
                    "operator and (2) may not alias any inputs to this custom operator or other returns. Clone it."
                )
            storages.add(output._storage)


def _cast(value: Any, device: str, dtype: Any) -> Any:
    if isinstance(value, list):
        return [_cast(each, device, dtype) for each in value]
    is_eligible = isinstance(value, eagergrad.Tensor) and value.is_floating_point() and value.device.type == device
    return value.to(dtype) if is_eligible and value.dtype is not eagergrad.float64 else value


class OpOverloadPacket:
    """The overloads of one name, as attributes. A call goes to the first whose schema fits."""

    def __init__(self, namespace: str, name: str) -> None:
        self._qualified_op_name, self.__name__ = f"{namespace}::{name}", name
        self._overloads: dict[str, Any] = {}

    def overloads(self) -> list[str]:
        return list(self._overloads)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self._overloads:
            raise AttributeError(f"The underlying op of '{self}' has no overload name '{name}'")
        return self._overloads[name]

    def __str__(self) -> str:
        return self._qualified_op_name.replace("::", ".")

    def __repr__(self) -> str:
        return f"<OpOverloadPacket(op='{self}')>"

    def __deepcopy__(self, memo: Any) -> OpOverloadPacket:
        return self

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return protocol.route(self, self._bind_and_run, args, kwargs)

    def _bind_and_run(self, /, *args: Any, **kwargs: Any) -> Any:
        problems = []
        for overload in self._overloads.values():
            try:
                bound = overload._schema.bind(args, kwargs)
            except RuntimeError as error:
                problems.append(str(error))
            else:
                return overload._run(*bound)
        raise RuntimeError("\n".join(problems) or f"operator {self._qualified_op_name} does not exist")


class OpNamespace:
    """Its attributes are the packets that have been defined in it."""

    def __init__(self, name: str) -> None:
        self.__name__ = name

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"'_OpNamespace' '{vars(self).get('__name__')}' object has no attribute '{name}'")

    def __iter__(self) -> Iterator[str]:
        return (name for name in vars(self) if name != "__name__")


_namespaces: dict[str, OpNamespace] = {}
refused_extensions: list[str] = []  # whose operators a library may go on to describe


def namespace(name: str) -> OpNamespace:
    return _namespaces.setdefault(name, OpNamespace(name))


def define(schema: Schema, tags: Sequence[Any] = (), *, opaque: bool = False) -> OpOverload:
    space, _, name = schema.name.partition("::")
    packet = vars(namespace(space)).setdefault(name, OpOverloadPacket(space, name))
    op = OpOverload(schema, packet, tags, opaque)
    earlier = packet._overloads.get(op._overloadname)
    if earlier is not None and not (opaque and earlier._opaque):  # a notebook's cell may define a `custom_op` again
        raise RuntimeError(
            f"Tried to register an operator ({schema}) with the same name and overload name multiple times."
        )
    packet._overloads[op._overloadname] = op
    return op


def undefine(op: OpOverload) -> None:
    del op.overloadpacket._overloads[op._overloadname]
    if not op.overloadpacket._overloads:
        delattr(namespace(op.namespace), op._opname)


def find(qualname: str) -> OpOverload | None:
    """The operator with a name such as "library::name.overload"."""
    space, _, rest = qualname.partition("::")
    name, _, overload = rest.partition(".")
    packet = vars(namespace(space)).get(name)
    return packet and packet._overloads.get(overload or "default")


def named_among(names: Set[str]) -> list[OpOverloadPacket]:
    """The operators that code which mentions these names could call."""
    return [getattr(space, name) for space in _namespaces.values() for name in space if name in names]
