"""What a pickle says, found without importing, calling or hashing anything in it."""

from __future__ import annotations

import pickletools
from typing import Any, NamedTuple

_TUPLES = ("EMPTY_TUPLE", "TUPLE", "TUPLE1", "TUPLE2", "TUPLE3")


class Global(NamedTuple):
    module: str
    name: str


class Outline(NamedTuple):
    """Values are numbers, strings, tuples, lists and `Global`s. Any other object shows as None."""

    value: Any
    persistent_ids: list[Any]


def read(file: Any) -> Outline:
    """Follow one pickle to its end. A malformed one raises ValueError."""
    stack: list[Any] = []
    marks: list[int] = []
    memo: dict[Any, Any] = {}
    persistent_ids: list[Any] = []
    try:
        for opcode, argument, _ in pickletools.genops(file):
            if opcode.name == "MARK":
                marks.append(len(stack))
            elif opcode.name in ("PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"):
                memo[len(memo) if argument is None else argument] = stack[-1]
            elif opcode.name in ("GET", "BINGET", "LONG_BINGET"):
                stack.append(memo[argument])
            else:
                operands = _pop_operands(opcode, stack, marks)
                if opcode.name == "BINPERSID":
                    persistent_ids += operands
                if opcode.stack_after:
                    stack += [_result(opcode.name, argument, operands)] * len(opcode.stack_after)
        return Outline(operands[0], persistent_ids)  # the operand of STOP
    except LookupError:
        raise ValueError("an instruction lacks its operands") from None


def _pop_operands(opcode: pickletools.OpcodeInfo, stack: list[Any], marks: list[int]) -> list[Any]:
    taken = opcode.stack_before
    if opcode.name == "POP" and marks and marks[-1] == len(stack):
        start = marks.pop()
    elif pickletools.markobject in taken:
        start = marks.pop() - taken.index(pickletools.markobject)
    else:
        start = len(stack) - len(taken)
    if start < 0:
        raise IndexError(start)
    operands = stack[start:]
    del stack[start:]
    return operands


def _result(instruction: str, argument: Any, operands: list[Any]) -> Any:
    if instruction in _TUPLES:
        return tuple(operands)
    if instruction in ("EMPTY_LIST", "LIST"):
        return operands
    if instruction in ("APPEND", "APPENDS") and type(operands[0]) is list:
        operands[0] += operands[1:]
        return operands[0]
    if instruction == "GLOBAL":
        return Global(*argument.split(" ", 1))
    if instruction == "STACK_GLOBAL":
        return Global(*operands)
    return operands[0] if instruction == "DUP" else argument
