"""An operator's call as one node on the tape. A `Function` takes no lists of tensors, so they are spread out."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from eagergrad import Tensor
from eagergrad._autograd.function import Function

Lengths = list[int | None]  # of each value that is a list of tensors


def tensors_in(values: Iterable[Any]) -> list[Any]:
    return [each for each in _spread(values)[0] if isinstance(each, Tensor)]


def _spread(values: Iterable[Any]) -> tuple[list[Any], Lengths]:
    flat: list[Any] = []
    lengths: Lengths = []
    for value in values:
        holds_tensors = isinstance(value, list) and any(isinstance(each, Tensor) for each in value)
        flat += value if holds_tensors else [value]
        lengths.append(len(value) if holds_tensors else None)
    return flat, lengths


def _gathered(flat: Iterable[Any], lengths: Lengths) -> tuple[Any, ...]:
    items = iter(flat)
    return tuple(next(items) if length is None else list(itertools.islice(items, length)) for length in lengths)


def _spread_like(values: Sequence[Any], lengths: Lengths) -> tuple[Any, ...]:
    """One None stands for a whole list of them. Values beyond `lengths` are left for the tape to refuse."""
    flat: list[Any] = []
    for value, length in itertools.zip_longest(values, lengths[: len(values)]):
        flat += [value] if length is None else [None] * length if value is None else value
    return tuple(flat)


class _Call:
    """All of one call that is not a tensor. It is the Function's last argument."""

    def __init__(self, op: Any, kernel: Callable[..., Any], inputs: Lengths, kwargs: dict[str, Any]) -> None:
        self.op, self.kernel, self.inputs, self.kwargs = op, kernel, inputs, kwargs

    def result(self, flat: Sequence[Any], lengths: Lengths) -> Any:
        outputs = _gathered(flat, lengths)
        return outputs if len(self.op._schema.returns) > 1 else outputs[0]


def _spread_result(result: Any) -> tuple[Any, ...]:
    """The Function's outputs. The last says how to gather the others."""
    flat, lengths = _spread(result if isinstance(result, tuple) else (result,))
    return *flat, lengths


def _forward(*arguments: Any) -> tuple[Any, ...]:
    *flat, call = arguments
    return _spread_result(call.kernel(*_gathered(flat, call.inputs), **call.kwargs))


def _setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
    call = ctx._call = inputs[-1]
    ctx._output_lengths = output[-1]
    if call.op._setup_context is not None and any(ctx.needs_input_grad):
        keywords = {"keyword_only_inputs": call.kwargs} if call.kwargs else {}
        given, result = _gathered(inputs, call.inputs), call.result(output, output[-1])
        _as_declared(ctx, lambda: call.op._setup_context(ctx=ctx, inputs=given, output=result, **keywords))


def _backward(ctx: Any, *grads: Any) -> tuple[Any, ...]:
    call = ctx._call
    if call.op._backward is None:
        raise RuntimeError(
            f"Trying to backward through {call.op} but no autograd formula was registered. "
            "Please use register_autograd to add one."
        )
    returned = _as_declared(ctx, lambda: call.op._backward(ctx, *_gathered(grads, ctx._output_lengths)))
    return *_spread_like(returned if isinstance(returned, tuple) else (returned,), call.inputs), None


def _as_declared(ctx: Any, run: Callable[[], Any]) -> Any:
    """The user's code sees `needs_input_grad` laid out as the operator's arguments are."""
    flat = ctx.needs_input_grad
    ctx.needs_input_grad = _gathered(flat, ctx._call.inputs)
    try:
        return run()
    finally:
        ctx.needs_input_grad = flat


def _vmap(info: Any, in_dims: Sequence[Any], *arguments: Any) -> tuple[Any, Any]:
    *flat, call = arguments
    result, dims = call.op._vmap(info, _gathered(in_dims, call.inputs), *_gathered(flat, call.inputs), **call.kwargs)
    outputs = _spread_result(result)
    if not isinstance(dims, tuple | list):
        return outputs, (*[dims] * (len(outputs) - 1), None)
    return outputs, (*_spread_like(dims if isinstance(result, tuple) else (dims,), outputs[-1]), None)


@functools.cache
def _function_class(name: str, has_vmap_rule: bool) -> Any:
    methods: dict[str, Any] = {"forward": _forward, "setup_context": _setup_context, "backward": _backward}
    methods |= {"vmap": _vmap} if has_vmap_rule else {}
    members = {key: staticmethod(method) for key, method in methods.items()}
    members |= {"generate_vmap_rule": not has_vmap_rule, "__module__": __name__}  # type: ignore[dict-item]
    return type(f"GeneratedBackwardFor_{name.replace('.', '_')}", (Function,), members)


def record(op: Any, kernel: Callable[..., Any], args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    flat, lengths = _spread(args)
    call = _Call(op, kernel, lengths, kwargs)
    outputs = _function_class(str(op), op._vmap is not None).apply(*flat, call)
    return call.result(outputs, outputs[-1])
