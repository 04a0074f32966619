"""Why a port diverges. A cause is stated only if the function, changed that way and rerun, gives the port's numbers."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import eagergrad
from eagergrad._autograd.leaves import DETACH
from eagergrad._autograd.modes import enable_grad
from eagergrad._autograd.op import Op
from eagergrad._ops.nn.activations import GELUS
from eagergrad.check import _replay
from eagergrad.check._compare import Tolerance
from eagergrad.check._nodes import label
from eagergrad.check._passes import Results, Unavailable
from eagergrad.check._recorder import Call, Rewriter
from eagergrad.check._sites import Site, at, locate
from eagergrad.check._tape import Run
from eagergrad.check._tape_values import results_of_call, tape_graph
from eagergrad.check._values import Fingerprint, Graph, Value

_MOST_RERUNS = 40, 6  # of one op, and of the whole function
_VARIANCES = ("var", "std", "var_mean", "std_mean")


def _other_conventions(call: Call) -> Iterator[tuple[Call, str]]:
    if call.target is GELUS["none"]:
        reason = "PyTorch's GELU is exact, but jax.nn.gelu is the tanh approximation unless you pass approximate=False"
        yield dataclasses.replace(call, target=GELUS["tanh"]), reason
    if call.target is GELUS["tanh"]:
        yield dataclasses.replace(call, target=GELUS["none"]), "this GELU is the tanh form, and the port's is exact"
    if call.target.name in _VARIANCES:
        biased = "PyTorch's variance is unbiased, but jnp.var and jnp.std are biased unless you pass ddof=1"
        yield dataclasses.replace(call, options={**call.options, "correction": 0.0}), biased
        unbiased = "this variance is biased, and the port's is unbiased"
        yield dataclasses.replace(call, options={**call.options, "correction": 1.0}), unbiased


def _other_numbers(call: Call, number: float) -> Iterator[tuple[Call, str]]:
    """The call with one of the port's numbers in place of one of its own, such as an epsilon or a scale."""
    for position, old in enumerate(call.operands):
        if isinstance(old, float) and old != number:
            operands = [*call.operands[:position], number, *call.operands[position + 1 :]]
            yield dataclasses.replace(call, operands=operands), f"the port has {number:.6g} in place of {old:.6g}"
    for name, old in call.options.items():
        if isinstance(old, float) and old != number:
            changed = dataclasses.replace(call, options={**call.options, name: number})
            yield changed, f"the port's {name} is {number:.6g}, and the function's {old:.6g}"


def of_value(
    ours: Sequence[Value], theirs: Sequence[Value], numbers: Sequence[Value], tolerance: float
) -> tuple[str | None, list[Value]]:
    """Rerun the first ops that diverge in other ways. Also returns those of the port's `numbers` that are to blame."""
    by_number: dict[float, list[Value]] = {}
    for each in numbers:
        if each.array.dtype.kind == "f" and (number := float(each.array.item())):
            by_number.setdefault(number, []).append(each)
    by_number = by_number | {1 / number: values for number, values in by_number.items() if 1 / number not in by_number}

    def changes() -> Iterator[tuple[Value, Call, str, list[Value]]]:
        for value in ours:
            if value.call is not None and isinstance(value.call.target, Op):
                yield from ((value, *change, []) for change in _other_conventions(value.call))
                for number, blamed in by_number.items():
                    yield from ((value, *change, blamed) for change in _other_numbers(value.call, number))

    for value, call, reason, blamed in itertools.islice(changes(), _MOST_RERUNS[0]):
        try:
            result = Fingerprint(results_of_call(call)[0])
        except (RuntimeError, ValueError):  # the op refuses that number
            continue
        if result.is_distinctive and any(result.distance(each.fingerprint) <= tolerance for each in theirs):
            return f"{_place(value)}: {reason}. Rerun that way, it gives the port's value.", blamed
    return None, []


def _place(value: Value) -> str:
    return value.operation + at(value.sites[0] if value.sites else None)


def _split_ties(op: Op, x: Any, **options: Any) -> Any:
    picked, indices = op(x, **options)
    return getattr(x, f"a{op.name}")(options["dim"], keepdim=True).reshape(picked.shape), indices


# Kinks at which our kernel follows PyTorch even under `jax.vjp`, each with the op as JAX code usually has it.
_TIE = "on a tie PyTorch gives the gradient to the first index, and JAX splits it", _split_ties
_KINKS: dict[str, tuple[str, Callable[..., Any]]] = {
    "relu": (
        "the derivative at 0 is 0, where jnp.maximum(x, 0) has 0.5",
        lambda op, x, **_: x.maximum(eagergrad.zeros_like(x)),
    ),
    "leaky_relu": (
        "the derivative at 0 is the slope, where JAX has 1",
        lambda op, x, *rest, **options: x.where(x >= 0, op(x, *rest, **options)),
    ),
    "hardtanh": ("the derivative on a bound is 0, where JAX has 1", lambda op, x, low, high, **_: x.clamp(low, high)),
    "max": _TIE,
    "min": _TIE,
}


class _JaxKink(Rewriter):
    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if isinstance(op, Op) and op.name == self.name and options.get("out") is None:
            return _KINKS[op.name][1](op, *operands, **options)
        return op(*operands, **options)


class _Uncut(Rewriter):
    """Lets gradients through `detach` at one line, or through every `no_grad` block."""

    def __init__(self, site: Site | None, how: str) -> None:
        self.site, self.how = site, how

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if op is DETACH:
            return operands[0] if self.how == "detach" and locate({})[0] == self.site else op(*operands, **options)
        if self.how == "no_grad" and options.get("out") is None:
            with enable_grad():
                return op(*operands, **options)
        return op(*operands, **options)


def of_gradient(run: Run, tape: Graph, ours: Value, theirs: Fingerprint, tolerance: float) -> str | None:
    """Rerun the function without a cut, or with JAX's side of a kink, and look at the same value's gradient."""
    users = [user for copy in tape.copies[tape.original[ours]] for user in tape.children[copy]]
    changes: list[tuple[Rewriter, str]] = [
        (_JaxKink(user.operation), f"{_place(user)} sits on a kink: {_KINKS[user.operation][0]}")
        for user in users
        if user.operation in _KINKS
    ]
    nearby = {site for value in (ours, *users) for site in value.sites}
    for cut in sorted(dict.fromkeys(run.recorder.cuts), key=lambda cut: cut.site not in nearby):
        reason = f"the function stops gradients by {cut}, so the port needs jax.lax.stop_gradient"
        changes.append((_Uncut(cut.site, cut.how), reason))
    for change, reason in changes[: _MOST_RERUNS[1]]:
        try:
            gradient = tape_graph(run, 1, change).values[tape.position[ours]].gradient
        except (RuntimeError, ValueError, KeyError, IndexError):  # the function does not run that way
            continue
        if gradient is not None and Fingerprint(gradient).distance(theirs) <= tolerance:
            return f"{reason}. Rerun as the port has it, the function gives the port's gradient."
    return None


def of_declared_kinks(run: Run, theirs: Results, tolerance: Tolerance) -> str | None:
    """An op that declares a kink takes JAX's side of it under `jax.vjp`, which is then the rerun."""
    kinks = ((node, _replay.kink_of(node, run.recorder)) for node in list(run.recorder.calls))
    try:
        node, kink = next(((node, kink) for node, kink in kinks if kink is not None), (None, None))
        if node is None or tolerance.differences(_replay.reference(run)[1], theirs[1]):
            return None
    except Unavailable:
        return None
    return f"{label(node, run.recorder)} sits on a kink: {kink}. With JAX's side of it, the gradients are the port's."
