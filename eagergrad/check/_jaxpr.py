"""Evaluate a JAX function one equation at a time, in float64, keeping each value with its source lines.

This is the checker's only use of `jax.extend`.
"""

from __future__ import annotations

import functools
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from eagergrad._backend.scopes import x64
from eagergrad.check._sites import Site, port_sites, watching_port_lines
from eagergrad.check._values import Graph, Value

_CALLS = ("jit", "pjit", "closed_call", "core_call", "remat", "remat2", "checkpoint")
_CUSTOM_RULES = ("custom_jvp_call", "custom_vjp_call")
_TRANSFORMS = re.compile(r"\w+\(|\)")  # as in "vmap(Encoder)/Dense_0"
_DTYPE_PARAMETERS = ("dtype", "new_dtype", "preferred_element_type")
# These keep their declared types, since what they compute depends on the width.
_WIDTH_MATTERS = ("bitcast_convert_type", "reduce_precision", "nextafter", "fft")


class Step(NamedTuple):
    """One evaluated equation."""

    function: Callable[..., list[Any]]
    operands: Sequence[Value]
    arguments: Sequence[Any]
    results: Sequence[Value]

    def pull_back(self) -> list[tuple[Value, Any]]:
        """What each operand receives of the results' gradients."""
        sending = [number for number, result in enumerate(self.results) if result.gradient is not None]
        if not sending or not self._differentiable():
            return []
        grads = self._vjp([self.results[number].gradient for number in sending], sending)
        return [(self.operands[position], grad) for position, grad in zip(self._differentiable(), grads, strict=True)]

    def backward_sites(self) -> list[Site]:
        """The user's lines that compute this step's derivative, as those of a `custom_vjp` do."""
        sending = [number for number, result in enumerate(self.results) if _is_inexact(result.array)]
        # JAX attributes what a `custom_vjp` rule computes to the forward call, so that rule has to be watched.
        with x64(True), jax.disable_jit(), watching_port_lines() as run:
            seeds = [self.results[number].array for number in sending]
            traced = jax.make_jaxpr(functools.partial(self._vjp, sending=sending))(seeds)
        return run[::-1] or [site for equation in reversed(traced.jaxpr.eqns) for site in _sites(equation)[:1]]

    def _differentiable(self) -> list[int]:
        return [p for p, operand in enumerate(self.operands) if operand.from_leaf and _is_inexact(operand.array)]

    def _vjp(self, seeds: Sequence[Any], sending: Sequence[int]) -> Any:
        positions = self._differentiable()

        def forward(*primals: Any) -> list[Any]:
            given = dict(zip(positions, primals, strict=True))
            results = self.function(*(given.get(position, each) for position, each in enumerate(self.arguments)))
            return [results[number] for number in sending]

        return jax.vjp(forward, *(self.arguments[position] for position in positions))[1](list(seeds))


def _is_inexact(array: Any) -> bool:
    return jax.dtypes.issubdtype(array.dtype, jnp.inexact)


def _wide_dtype(dtype: Any) -> Any:
    if dtype is None or not jax.dtypes.issubdtype(dtype, jnp.inexact):
        return dtype
    return np.dtype(np.complex128 if jnp.issubdtype(dtype, jnp.complexfloating) else np.float64)


def _cast(array: Any, dtype: Any) -> Any:
    return array.astype(dtype) if _is_inexact(array) and array.dtype != dtype else array


def _widened(array: Any) -> Any:
    array = array if isinstance(array, jax.Array) else np.asarray(array)
    return _cast(array, _wide_dtype(array.dtype))


def _sites(equation: Any) -> list[Site]:
    traceback = equation.source_info.traceback
    return [] if traceback is None else port_sites(traceback.frames)


def _bodies(equation: Any) -> Iterator[Any]:
    for parameter in equation.params.values():
        for each in parameter if isinstance(parameter, tuple) else (parameter,):
            if hasattr(getattr(each, "jaxpr", each), "eqns"):
                yield each


def _function_of(equation: Any) -> Callable[..., list[Any]]:
    """The equation as a function of float64 arrays. One with a body of its own computes in its declared types."""
    primitive, parameters = equation.primitive, dict(equation.params)
    is_typed = primitive.name in _WIDTH_MATTERS or any(_bodies(equation))
    if not is_typed:
        parameters |= {name: _wide_dtype(parameters[name]) for name in _DTYPE_PARAMETERS if name in parameters}

    def function(*arguments: Any) -> list[Any]:
        if is_typed:
            arguments = tuple(_cast(each, var.aval.dtype) for each, var in zip(arguments, equation.invars, strict=True))
        with equation.ctx.manager:
            results = primitive.bind(*arguments, **primitive.get_bind_params(parameters))
        return [_widened(each) for each in (results if primitive.multiple_results else [results])]

    return function


class Evaluation:
    """A traced function's values. `arguments` are values whose arrays have the types to trace with."""

    def __init__(self, function: Callable[[Any], Mapping[str, Any]], arguments: dict[str, Value], wide: bool) -> None:
        with x64(wide), jax.disable_jit():  # which inlines `jit` and unrolls `scan`
            arrays = {name: value.array for name, value in arguments.items()}
            traced, shapes = jax.make_jaxpr(function, return_shape=True)(arrays)
        self._values: list[Value] = []
        self._arrays: dict[Value, Any] = {}
        self._steps: list[Step] = []
        with x64(True):
            operands = [self._keep(arguments[name]) for name in sorted(arguments)]
            outputs = self._evaluate(traced, operands, None, hidden=False)
        self.graph = Graph(self._values, dict(zip(sorted(shapes), outputs, strict=True)))

    def _keep(self, value: Value) -> Value:
        array = self._arrays[value] = _widened(value.array)
        is_numeric = jax.dtypes.issubdtype(array.dtype, jnp.number) or array.dtype == np.bool_  # not a random key
        value.array = np.asarray(array) if is_numeric else np.zeros((), bool)
        self._values.append(value)
        return value

    def _evaluate(self, body: Any, operands: Sequence[Value], caller: Value | None, hidden: bool) -> list[Value]:
        """`caller` has the lines and the layer of the equation whose body this is."""
        jaxpr = getattr(body, "jaxpr", body)
        constants = [self._keep(Value(each, "constant")) for each in getattr(body, "consts", ())]
        known = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *operands], strict=True))

        def read(var: Any, place: Value) -> Value:
            if not isinstance(var, Literal):
                return known[var]
            aval: Any = var.aval
            return self._keep(Value(np.asarray(var.val, aval.dtype), "constant", (), place.sites, place.layer))

        caller = caller or Value(None, "")
        for equation in jaxpr.eqns:
            scopes = _TRANSFORMS.sub("", str(equation.source_info.name_stack)).split("/")
            layer = "/".join(filter(None, [caller.layer, *scopes]))
            sites = list(dict.fromkeys([*_sites(equation), *caller.sites]))
            place = Value(None, equation.primitive.name, (), sites, layer or None)
            results = self._apply(equation, [read(var, place) for var in equation.invars], place, hidden)
            known.update(zip(equation.outvars, results, strict=True))
        return [read(var, caller) for var in jaxpr.outvars]

    def _apply(self, equation: Any, operands: list[Value], place: Value, hidden: bool) -> list[Value]:
        name = place.operation
        if name in _CALLS:
            return self._evaluate(next(_bodies(equation)), operands, place, hidden)
        if name == "cond":
            return self._evaluate(equation.params["branches"][int(operands[0].array)], operands[1:], place, hidden)
        function, arguments = _function_of(equation), [self._arrays[operand] for operand in operands]
        if name in _CUSTOM_RULES:  # its values come from its body, and its gradients from its rule
            inner = self._evaluate(next(_bodies(equation)), operands, place, hidden=True)
            computed = [(self._arrays[each], [each, *operands]) for each in inner]
        else:
            computed = [(array, operands) for array in function(*arguments)]
        is_tracked = name != "stop_gradient" and any(operand.tracked for operand in operands)
        results: list[Value] = []
        step = Step(function, operands, arguments, results)
        for array, parents in computed:
            result = self._keep(Value(array, name, parents, place.sites, place.layer, hidden=hidden, call=step))
            result.from_leaf &= _is_inexact(result.array)
            result.tracked = is_tracked and result.from_leaf
            results.append(result)
        if not hidden:
            self._steps.append(step)
        return results

    def differentiate(self, cotangents: Mapping[str, Any]) -> None:
        """Give each value its gradient, in JAX's convention."""

        def add(value: Value, gradient: Any) -> None:
            value.gradient = np.asarray(gradient) if value.gradient is None else value.gradient + np.asarray(gradient)

        for name, cotangent in cotangents.items():
            output = self.graph.outputs[name]
            add(
                output,
                (cotangent.conj() if np.iscomplexobj(output.array) else cotangent.real).astype(output.array.dtype),
            )
        with x64(True):
            for step in reversed(self._steps):
                for operand, gradient in step.pull_back():
                    add(operand, gradient)


def files_behind(function: Callable[[Any], Any], argument: Any) -> set[str]:
    """The source files whose code computes the function, libraries included."""
    files, pending = set[str](), [jax.make_jaxpr(function)(argument)]
    for body in pending:
        for equation in getattr(body, "jaxpr", body).eqns:
            pending += _bodies(equation)
            files.update(frame.file_name for frame in getattr(equation.source_info.traceback, "frames", ()))
    return files


def has_custom_rule(value: Value) -> bool:
    return value.operation in _CUSTOM_RULES
