"""Run a traced function on NumPy, equation by equation."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from jax.extend.core import Literal

from eagergrad._runtime import policy
from eagergrad._runtime.interpreter import factorisations, primitives, shapes
from eagergrad._runtime.interpreter.elementwise import Array
from eagergrad._runtime.interpreter.meter import Meter, Unsupported

# The parameter that holds the body, for each primitive that only wraps one.
_CALLS = {"jit": "jaxpr", "custom_jvp_call": "call_jaxpr", "closed_call": "call_jaxpr", "remat2": "jaxpr"}


class Equation(NamedTuple):
    source: Any  # JAX's equation
    reads: list[int]
    writes: list[int]


class Graph:
    """A jaxpr with its calls inlined. Every array has a slot, and the inputs have the first ones."""

    def __init__(self, closed: Any, skips_cpu_branches: bool = False) -> None:
        self._skips_cpu_branches = skips_cpu_branches  # of `lax.platform_dependent`
        self.input_count = len(closed.jaxpr.invars)
        self.constants: list[Any] = [None] * self.input_count  # by slot
        self.equations: list[Equation] = []
        self.outputs = self._inline(closed, range(self.input_count))

    def _new_slot(self, constant: Any = None) -> int:
        self.constants.append(constant)
        return len(self.constants) - 1

    def _inline(self, closed: Any, inputs: Iterable[int]) -> list[int]:
        jaxpr = getattr(closed, "jaxpr", closed)
        slots = dict(zip(jaxpr.invars, inputs, strict=True))
        slots.update(zip(jaxpr.constvars, map(self._new_slot, getattr(closed, "consts", ())), strict=True))

        def slot_of(atom: Any) -> int:
            return self._new_slot(np.asarray(atom.val, atom.aval.dtype)) if isinstance(atom, Literal) else slots[atom]  # type: ignore[attr-defined]

        for equation in jaxpr.eqns:
            reads, body = list(map(slot_of, equation.invars)), _CALLS.get(equation.primitive.name)
            if body is not None:
                writes = self._inline(equation.params[body], reads)
            elif self._skips_cpu_branches and equation.params.get("branches_platforms") == (("cpu",), None):
                writes = self._inline(equation.params["branches"][1], reads[1:])
            else:
                writes = [self._new_slot() for _ in equation.outvars]
                self.equations.append(Equation(equation, reads, writes))
            slots.update(zip(equation.outvars, writes, strict=True))
        return list(map(slot_of, jaxpr.outvars))

    def needed_for(self, outputs: Iterable[int]) -> tuple[list[tuple[Equation, list[int]]], set[int]]:
        """The equations that these slots depend on, each with the slots that it reads last; and every slot read."""
        live, needed = set(outputs), []
        for equation in reversed(self.equations):
            if not live.isdisjoint(equation.writes):
                needed.append((equation, list(set(equation.reads) - live)))
                live.update(equation.reads)
        return needed[::-1], live


class Routine:
    """The part of a graph that gives `outputs`, as a function of all its inputs. `meter` has the cost of one run."""

    def __init__(self, graph: Graph, outputs: Sequence[int] | None = None) -> None:
        self._outputs = graph.outputs if outputs is None else outputs
        needed, live = graph.needed_for(self._outputs)
        self.inputs = [slot for slot in range(graph.input_count) if slot in live]  # those that it reads
        self.sources = [equation.source for equation, _ in needed]
        self.meter = Meter()
        self._constants = [
            np.asarray(constant) if constant is not None and slot in live else None
            for slot, constant in enumerate(graph.constants[graph.input_count :], graph.input_count)
        ]
        self._steps = [
            (self._bind(source), reads, None if source.primitive.multiple_results else writes[0], writes, last_reads)
            for (source, reads, writes), last_reads in needed
        ]

    def __call__(self, *inputs: Array) -> list[Array]:
        slots = [*inputs, *self._constants]
        for function, reads, only_write, writes, last_reads in self._steps:
            if only_write is not None:
                slots[only_write] = function(*[slots[slot] for slot in reads])
            else:
                slots[writes[0] : writes[-1] + 1] = function(*[slots[slot] for slot in reads])
            for slot in last_reads:
                slots[slot] = None
        return [slots[slot] for slot in self._outputs]

    def as_one_step(self) -> Callable[..., Array]:
        """The function of a routine with one output, without the loop if it has only one step."""
        if len(self._steps) == 1:
            function, reads, write = self._steps[0][:3]
            if reads == list(range(len(reads))) == self.inputs and [write] == self._outputs == [len(reads)]:
                return function
        return lambda *inputs: self(*inputs)[0]

    def _bind(self, equation: Any) -> Callable[..., Any]:
        name, types = equation.primitive.name, [each.aval for each in (*equation.invars, *equation.outvars)]
        if not all(isinstance(getattr(each, "dtype", None), np.dtype) for each in types):
            raise Unsupported("random keys")
        self.meter.steps += 1
        if name in _CONTROL_FLOW:
            return _CONTROL_FLOW[name](self.meter, equation)
        if name == "dot_general":
            inner = math.prod(types[0].shape[dim] for dim in equation.params["dimension_numbers"][0][0])
            self.meter.multiplications += types[-1].size * inner
        elif name == "conv_general_dilated":
            outputs = types[1].shape[equation.params["dimension_numbers"].rhs_spec[0]]
            self.meter.multiplications += types[-1].size * types[1].size // max(outputs, 1)
            self.meter.elements += types[-1].size * types[1].size // max(outputs, 1) ** 2
        elif name in factorisations.FACTORISATIONS:  # a step for each matrix
            matrices = math.prod(types[0].shape[:-2])
            self.meter.steps += matrices
            self.meter.repeated_steps += matrices
        elif name not in shapes.VIEWS:
            read = types[-1:] if name == "gather" else types
            self.meter.elements += max(each.size for each in read) * policy.SLOW_PRIMITIVES.get(name, 1)
        return primitives.bind(name, equation.params, types[0].dtype)


def _body(meter: Meter, closed: Any, rounds: int) -> Routine:
    routine = Routine(Graph(closed))
    meter.steps += routine.meter.steps * rounds
    meter.repeated_steps += routine.meter.steps * (rounds - 1) + routine.meter.repeated_steps
    meter.elements += routine.meter.elements * rounds
    meter.multiplications += routine.meter.multiplications * rounds
    return routine


def _cond(meter: Meter, equation: Any) -> Callable[..., Any]:
    branches = [_body(meter, branch, 1) for branch in equation.params["branches"]]
    return lambda index, *operands: branches[min(max(int(index), 0), len(branches) - 1)](*operands)


def _platform_index(meter: Meter, equation: Any) -> Callable[..., Any]:
    choices = equation.params["platforms"]
    index = np.int32(next(number for number, names in enumerate(choices) if names is None or "cpu" in names))
    return lambda: index


def _while(meter: Meter, equation: Any) -> Callable[..., Any]:
    params = equation.params
    holds, advance = (_body(meter, params[key], policy.ROUNDS_OF_A_WHILE_LOOP) for key in ("cond_jaxpr", "body_jaxpr"))
    if params["cond_jaxpr"].out_avals[0].shape:
        raise Unsupported("a batched loop")
    first, second = params["cond_nconsts"], params["cond_nconsts"] + params["body_nconsts"]

    def loop(*operands: Array) -> Sequence[Array]:
        state: Sequence[Array] = operands[second:]
        while holds(*operands[:first], *state)[0]:
            state = advance(*operands[first:second], *state)
        return state

    return loop


def _scan(meter: Meter, equation: Any) -> Callable[..., Any]:
    params = equation.params
    length = params["length"]
    if "num_carry" in params:
        fixed, carried = params["num_consts"], params["num_carry"]
    else:  # JAX 0.12
        fixed, carried, _ = map(len, params["ft_in"].unpack())
    advance, stacked = _body(meter, params["jaxpr"], length), [each.aval for each in equation.outvars[carried:]]

    def loop(*operands: Array) -> list[Array]:
        state, rows = operands[fixed : fixed + carried], operands[fixed + carried :]
        outputs = [np.empty(each.shape, each.dtype) for each in stacked]
        for time in reversed(range(length)) if params["reverse"] else range(length):
            results = advance(*operands[:fixed], *state, *[each[time] for each in rows])
            state = tuple(results[:carried])
            for output, result in zip(outputs, results[carried:], strict=True):
                output[time] = result
        return [*state, *outputs]

    return loop


_CONTROL_FLOW = {"cond": _cond, "platform_index": _platform_index, "scan": _scan, "while": _while}
