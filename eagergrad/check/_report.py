"""What a check found, as data and as text."""

from __future__ import annotations

import dataclasses
import math
import textwrap
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from eagergrad.check._sites import Site

TAPE, NODES, JAX, DIFFERENCES, PYTORCH, PORT = "tape", "each node", "jax.vjp", "finite differences", "PyTorch", "port"
Status = Literal["agrees", "explained", "differs", "skipped"]

_WIDTH = 116
_SHOWN = 5
_PORT_LINES_SHOWN = 3
_QUANTITIES = ("", "gradient of ", "second-order gradient of ")


def _text(value: Any) -> str:
    return f"{value:.8g}" if isinstance(value, float | complex) else str(value)


def _plain(value: Any) -> Any:
    """JSON has no complex numbers, NaN or infinities."""
    if isinstance(value, complex):
        return {"real": _plain(value.real), "imag": _plain(value.imag)}
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _place(site: Site | None) -> dict[str, Any] | None:
    return site and {**site._asdict(), "code": site.code}


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def listed(names: list[str]) -> str:
    rest = f" and {len(names) - _SHOWN} more" if len(names) > _SHOWN else ""
    return ", ".join(names[:_SHOWN]) + rest


@dataclasses.dataclass(frozen=True)
class Outcome:
    """How one reference compares with the tape."""

    reference: str
    status: Status
    detail: str


@dataclasses.dataclass(frozen=True)
class Mismatch:
    """The worst element of an output (order 0) or of a gradient. Without an index, `values` are shapes."""

    tensor: str
    order: int
    index: tuple[int, ...] | None
    values: dict[str, Any]  # by reference
    sides: list[list[str]]  # the references that agree with each other; the tape's side comes first
    pattern: str | None = None

    @property
    def quantity(self) -> str:
        return _QUANTITIES[self.order] + self.tensor

    def lines(self) -> Iterator[str]:
        where = "shape" if self.index is None else f"worst element {list(self.index)}" if self.index else "value"
        yield f"{self.quantity}, {where}:"
        for side in self.sides:
            yield f"  {_text(self.values[side[0]]):>16}  {', '.join(side)}"
        if self.pattern:
            yield f"  The tape's {self.pattern}."

    def as_dict(self) -> dict[str, Any]:
        return dataclasses.asdict(self) | {"values": {name: _plain(value) for name, value in self.values.items()}}


@dataclasses.dataclass(frozen=True)
class Fault:
    """A node whose backward is not the derivative of its forward."""

    node: str
    site: Site | None  # the user's call
    module: str | None
    backward: Site | None  # where the formula is written
    mismatch: Mismatch | None  # None if its gradient does not even fit, as `advice` then says
    advice: str | None = None

    def lines(self) -> Iterator[str]:
        yield self.node + (f", in module {self.module}" if self.module else "")
        if self.site is not None:
            yield f"  called at {self.site}: {self.site.code}"
        if self.backward is not None:
            yield f"  backward at {self.backward}"
        yield from (f"  {line}" for line in (self.mismatch.lines() if self.mismatch else ()))
        if self.advice:
            yield f"  {self.advice}"

    def as_dict(self) -> dict[str, Any]:
        places = {"site": _place(self.site), "backward": _place(self.backward)}
        return {**vars(self), **places, "mismatch": self.mismatch and self.mismatch.as_dict()}


class PortLine(NamedTuple):
    site: Site
    layer: str | None  # JAX's name for it


@dataclasses.dataclass(frozen=True)
class Divergence:
    """Where a port first leaves the function. `site` and `module` are the function's, and `port_lines` the port's."""

    kind: str  # "value", "gradient" or "state"
    operation: str  # the op that computed the value, or the name of an input or parameter
    site: Site | None
    module: str | None
    port_lines: list[PortLine]  # the likeliest first
    difference: float
    scale: float  # the largest element on the function's side
    cause: str | None  # only one that a rerun has confirmed

    def lines(self) -> Iterator[str]:
        subject = f"the result of {self.operation}" if self.site else self.operation
        what = {"value": subject, "gradient": f"the gradient of {subject}", "state": "the update of a buffer"}
        yield f"First divergence ({self.kind}): {what[self.kind]}" + (f", in module {self.module}" * bool(self.module))
        if self.site is not None:
            yield f"  PyTorch  {self.site}: {self.site.code}"
        for number, (site, layer) in enumerate(self.port_lines[:_PORT_LINES_SHOWN]):
            yield f"  {'or' if number else 'port':<9}{site}{f' (in {layer})' * bool(layer)}: {site.code}"
        yield f"  size     {self.difference:.2g}, where PyTorch's largest element is {self.scale:.2g}"
        if self.cause is not None:
            yield _wrapped("    cause    ", self.cause).removeprefix("  ")

    def as_dict(self) -> dict[str, Any]:
        lines = [{**(_place(site) or {}), "layer": layer} for site, layer in self.port_lines]
        return {**vars(self), "site": _place(self.site), "port_lines": lines, "difference": _plain(self.difference)}


@dataclasses.dataclass(repr=False)
class Report:
    """What `gradients` found. `print` it to read it. It is true if `ok`."""

    outcomes: list[Outcome]
    faults: list[Fault]  # in the order of the backward pass
    mismatches: list[Mismatch]
    notes: list[str]
    divergence: Divergence | None = None
    weight_map: Any = None  # if the port is a Flax or Equinox model

    @property
    def status(self) -> Literal["ok", "mismatch", "error"]:
        """It is "error" if no reference could run, or a port was given and could not be compared."""
        if any(outcome.status == "differs" for outcome in self.outcomes):
            return "mismatch"
        return "error" if self._why_unchecked() else "ok"

    def _why_unchecked(self) -> str | None:
        skipped = [outcome.reference for outcome in self.outcomes if outcome.status == "skipped"]
        if PORT in skipped:
            return "the port could not be compared"
        return "no reference could run" if len(skipped) == len(self.outcomes) else None

    @property
    def ok(self) -> bool:
        """Whether some reference ran, the port among them if there is one, and none differs."""
        return self.status == "ok"

    def __bool__(self) -> bool:
        return self.ok

    def as_dict(self) -> dict[str, Any]:
        """The report in JSON's types."""
        return {
            "status": self.status,
            "ok": self.ok,
            "references": {each.reference: {"status": each.status, "detail": each.detail} for each in self.outcomes},
            "divergence": self.divergence and self.divergence.as_dict(),
            "weight_map": self.weight_map and self.weight_map.as_dict(),
            "faults": [fault.as_dict() for fault in self.faults],
            "mismatches": [mismatch.as_dict() for mismatch in self.mismatches],
            "notes": self.notes,
        }

    def _lines(self) -> Iterator[str]:
        yield {"ok": "ok", "mismatch": "MISMATCH", "error": f"NOT CHECKED: {self._why_unchecked()}"}[self.status]
        if self.divergence is not None:
            yield from (f"  {line}" for line in self.divergence.lines())
            yield ""
        for outcome in self.outcomes:
            status = outcome.status.upper() if outcome.status == "differs" else outcome.status
            yield _wrapped(f"  {outcome.reference:<20}{status:<11}", outcome.detail)
        for number, fault in enumerate(self.faults[:_SHOWN]):
            title, *details = fault.lines()
            yield f"\n  {'Also wrong' if number else 'First node that goes wrong'}: {title}"
            yield from (f"  {line}" for line in details)
        for number, mismatch in enumerate(self.mismatches[:_SHOWN]):
            yield from [""] * (number == 0)
            yield from (f"  {line}" for line in mismatch.lines())
        if len(self.mismatches) > _SHOWN:
            yield f"  ... and {len(self.mismatches) - _SHOWN} more"
        if self.weight_map is not None:
            yield "\n" + textwrap.indent(str(self.weight_map), "  ")
        yield from [""] * bool(self.notes)
        yield from (_wrapped("  Note: ", note) for note in self.notes)

    def __repr__(self) -> str:
        return "\n".join(self._lines())


def _wrapped(head: str, text: str) -> str:
    indents = {"initial_indent": head, "subsequent_indent": " " * len(head)}
    return textwrap.fill(text, _WIDTH, **indents, break_long_words=False, break_on_hyphens=False)  # type: ignore[arg-type]
