"""`Tensor`'s methods and properties look for overrides only once the process has met one.

Users keep these objects in tables, often before that, so they are changed in place. Each method begins as a twin of
the function that defines it, with the same code and so the same speed, and is later given code that checks first.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import CodeType, FunctionType
from typing import Any

from eagergrad._core.tensor import TensorBase
from eagergrad._overrides import protocol
from eagergrad._overrides.protocol import plain_types

# These choose a class themselves, or are made of calls that handlers see.
_NOT_OVERRIDABLE = frozenset({"as_subclass", "__copy__", "__delitem__", "__iter__", "__reduce_ex__"})
_PRIVATE_OVERRIDABLE = frozenset(
    {"_backward_hooks", "_base", "_coalesced_", "_grad", "_indices", "_is_view", "_nnz", "_values", "_version"}
)
# As in PyTorch, handlers are told of the method behind these operators.
_METHOD_OF_OPERATOR = {
    **{f"__{name}__": name for name in ("abs", "add", "ge", "gt", "le", "lt", "matmul", "mul", "ne", "neg", "sub")},
    **{"__radd__": "add", "__rmul__": "mul", "__truediv__": "div", "__div__": "div", "__mod__": "remainder"},
    **{"__iadd__": "add_", "__isub__": "sub_", "__imul__": "mul_", "__itruediv__": "div_", "__idiv__": "div_"},
    **{"__imod__": "remainder_", "__pos__": "positive", "__pow__": "pow", "__ipow__": "pow_"},
    **{"__rand__": "bitwise_and", "__ror__": "bitwise_or", "__rxor__": "bitwise_xor", "__ifloordiv__": "floor_divide_"},
}
# A function can only be given code with as many free variables as it has, and it keeps its globals. So the code is
# compiled for each such count, and finds what it needs among its keyword defaults.
_CHECKING_SOURCE = """
def enclosing({cells}):
    def method(*args, _body, _route, _plain, _is_plain_sequence, _type, **kwargs):
        if False:
            [{cells}]
        for each in args:
            if _type(each) not in _plain and not _is_plain_sequence(each):
                return _route(args, kwargs)
        if not kwargs:
            return _body(*args)
        for each in kwargs.values():
            if _type(each) not in _plain and not _is_plain_sequence(each):
                return _route(args, kwargs)
        return _body(*args, **kwargs)
"""

members: dict[str, Any] = {}  # the overridable methods and properties


def publish_methods(cls: type) -> None:
    inherited: dict[str, Any] = {}
    for base in reversed(cls.__mro__[:-1]):
        inherited.update(vars(base))
    for name, member in inherited.items():
        if name[0] == "_" and name[-2:] != "__" and name not in _PRIVATE_OVERRIDABLE:
            continue
        if type(member) is FunctionType and name not in _NOT_OVERRIDABLE:
            members[name] = _twin(member, name)
            setattr(cls, name, members[name])
        elif type(member) is property and name != "__class__":
            members[name] = member
    protocol.declare_plain(cls)
    protocol.on_first_override.append(functools.partial(_start_checking, cls))


def body_of(name: str) -> Any:
    """The function that defines a method, which never looks for overrides."""
    return members[name].__wrapped__


def unknown_operand(body: Callable[..., Any], tensor: Any, other: Any) -> Any:
    """What an operator gives for an operand that it does not know, which may be the process's first override."""
    if not protocol.on_first_override or not protocol.overriders((other,), depth=0):
        return NotImplemented
    protocol.notice_override()
    return next(each for each in members.values() if getattr(each, "__wrapped__", None) is body)(tensor, other)


def _twin(body: Any, name: str) -> Any:
    twin: Any = FunctionType(body.__code__, body.__globals__, name, body.__defaults__, body.__closure__)
    twin.__kwdefaults__, twin.__doc__, twin.__wrapped__ = body.__kwdefaults__, body.__doc__, body
    twin.__module__, twin.__qualname__ = "eagergrad", "Tensor." + name
    return twin


def _start_checking(cls: type) -> None:
    for member in {id(each): each for each in members.values()}.values():
        if type(member) is property:
            _check_property(member, cls)
        else:
            _check_method(member, cls)
    cls.__doc__ = cls.__doc__  # any assignment makes Python forget the getters that it has cached


def _check_method(method: Any, cls: type) -> None:
    body, name = method.__wrapped__, method.__name__
    is_operator = name.startswith("__") and (name in _METHOD_OF_OPERATOR or body.__code__.co_argcount == 2)
    route = functools.partial(_route_operator if is_operator else protocol.route, method, body)
    needs = {"_body": body, "_route": route, "_plain": plain_types, "_type": type}
    needs["_is_plain_sequence"] = protocol.is_plain_sequence
    method.__kwdefaults__ = {**(method.__kwdefaults__ or {}), **needs}
    method.__code__ = _checking_code(len(body.__code__.co_freevars))


@functools.cache
def _checking_code(cell_count: int) -> CodeType:
    source = _CHECKING_SOURCE.format(cells=", ".join(f"cell{number}" for number in range(cell_count)))
    code = compile(source, "<eagergrad's check for overrides>", "exec")
    for _ in ("enclosing", "method"):
        code = next(each for each in code.co_consts if isinstance(each, CodeType))
    return code


def _route_operator(method: Any, body: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    found = protocol.overriders(args)
    if not found and not protocol.is_mode_enabled():
        return body(*args, **kwargs)
    name = method.__name__
    # Only the operator itself knows what to do with an operand such as an array.
    if name in _METHOD_OF_OPERATOR and all(map(_is_operand, args)):
        method = members[_METHOD_OF_OPERATOR[name]]
    is_arithmetic = name in _METHOD_OF_OPERATOR or name == "__eq__" or name.replace("__", "__r", 1) in members
    # If nobody answers, Python asks the other operand.
    return (protocol.ask if is_arithmetic else protocol.answer)(method, found, args, kwargs)


def _is_operand(value: Any) -> bool:
    return isinstance(value, TensorBase | int | float | complex) or protocol.overrides(type(value))


def _check_property(member: Any, cls: type) -> None:
    getter, setter, deleter = member.fget, member.fset, member.fdel

    def routed(accessor: str, body: Callable[..., Any], tensor: Any, *value: Any) -> Any:
        if not isinstance(tensor, cls):  # the lower layers' own kinds of tensor share some properties
            return body(tensor, *value)
        found = protocol.overriders((tensor,))
        if found or protocol.is_mode_enabled():
            return protocol.answer(getattr(member, accessor), found, (tensor, *value), {})
        return body(tensor, *value)

    def get(tensor: Any) -> Any:
        return getter(tensor) if type(tensor) in plain_types else routed("__get__", getter, tensor)

    def set(tensor: Any, value: Any) -> None:
        setter(tensor, value) if type(tensor) in plain_types else routed("__set__", setter, tensor, value)

    member.__init__(get, setter and set, deleter and functools.partial(routed, "__delete__", deleter), member.__doc__)
