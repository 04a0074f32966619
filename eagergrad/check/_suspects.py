"""Rank the lines of a port that may hold the slip behind a divergence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from eagergrad._backend.scopes import x64
from eagergrad.check._compare import Array
from eagergrad.check._jaxpr import has_custom_rule
from eagergrad.check._report import PortLine
from eagergrad.check._sites import Site
from eagergrad.check._values import Fingerprint, Matching, Value, reach

# A line's rank is that of its best value, lowest first, plus these.
_PER_CALLER = 1.5  # for each call between the line and the value
_RIGHT_ELSEWHERE = 1.2  # if the same op on that line also gave a right result
_PER_LINE = 0.3  # for each earlier line of the same group
_SHOWN = 6


class Suspects:
    def __init__(self, right: Iterable[Value]) -> None:
        self._right = {(value.sites[0], value.operation) for value in right if value.sites}
        self._ranks: dict[tuple[str, int], tuple[float, PortLine]] = {}

    def add(self, values: Iterable[Value], rank: float) -> None:
        """A group of values, the likeliest first."""
        lines: dict[Site, int] = {}
        for value in values:
            for depth, site in enumerate(value.sites):
                earlier = lines.setdefault(value.sites[0], len(lines))
                is_right_elsewhere = depth == 0 and (site, value.operation) in self._right
                penalty = _PER_LINE * earlier + _PER_CALLER * depth + _RIGHT_ELSEWHERE * is_right_elsewhere
                self.add_line(site, rank + penalty, value.layer)

    def add_line(self, site: Site, rank: float, layer: str | None) -> None:
        key = site.file, site.line  # a lambda shares its line with the function around it
        if key not in self._ranks or rank < self._ranks[key][0]:
            self._ranks[key] = rank, PortLine(site, layer)

    def lines(self) -> list[PortLine]:
        return [line for _, line in sorted(self._ranks.values(), key=lambda each: each[0])[:_SHOWN]]


def unproven_ancestry(matching: Matching, values: Iterable[Value]) -> list[Value]:
    """The values, and what they were computed from since the last anchors, in order."""
    found = reach(values, lambda value: (each for each in value.parents if each not in matching.cleared))
    return sorted(found, key=matching.graph.position.__getitem__)


def value_suspects(matching: Matching, region: Sequence[Value], first: Value, culprits: Sequence[Value]) -> Suspects:
    """`region` leads from values that are right to one that is wrong, and `first` is its first wrong activation."""
    suspects = Suspects(matching.cleared)
    unmatched = [value for value in region if matching.twin(value) is None]
    # A fingerprint cannot see a wrong reshape or transpose, nor tell one mask from another. Those show where used.
    rearranged = [v for v in region if matching.twin(v) is not None and v.fingerprint.is_distinctive]
    constants = [value for value in region if not value.from_leaf and value.size > 1 and value not in rearranged]
    for value in culprits:
        for depth, site in enumerate(value.sites[:2]):
            suspects.add_line(site, -1 + _PER_CALLER * depth, value.layer)
    suspects.add([first], 0)
    suspects.add((v for v in unmatched if not v.from_input and v.fingerprint.is_distinctive), 0.4)
    suspects.add(reversed(rearranged), 0.5)
    suspects.add((value for value in unmatched if value.from_input and value.from_leaf), 0.6)
    suspects.add(reversed(constants), 1.0)
    # If the port leaves an op out, it belongs on the last line that was right.
    last_right = [each for value in region for each in value.parents if each in matching.cleared and each.from_input]
    suspects.add(sorted(last_right, key=matching.graph.position.__getitem__, reverse=True), 0.2)
    return suspects


def gradient_suspects(
    matching: Matching, copies: Sequence[Value], expected: Array, agreeing: set[Value], tolerance: float
) -> Suspects:
    """`copies` of a right value get a wrong gradient, though the `agreeing` values after them get the right one."""
    graph, suspects, wanted = matching.graph, Suspects(()), Fingerprint(expected)

    def users(value: Value) -> list[Value]:
        return [each for each in graph.children[value] if each.from_leaf and not each.hidden]

    region = reach(copies, lambda value: () if graph.original[value] in agreeing else users(value))
    for value in region:
        size = 0.0 if value.gradient is None else Fingerprint(value.gradient).scale
        if value.operation == "stop_gradient" and size > 1e-9 * wanted.scale:  # softmax has a harmless one
            suspects.add([value], -1)
        elif has_custom_rule(value) and value is not copies[0]:
            own_rule = [site for site in value.call.backward_sites() if site not in value.sites]
            for number, site in enumerate(dict.fromkeys(own_rule)):
                suspects.add_line(site, -0.5 + _PER_LINE * number, value.layer)
            suspects.add([value], -0.1 if own_rule else 0.4)
    for copy in copies:
        for user in users(copy) if copy.gradient is not None else ():
            with x64(True):
                sent = sum(grad for operand, grad in user.call.pull_back() if operand is copy)
                if Fingerprint(copy.gradient - sent).distance(wanted) <= tolerance:  # right but for this use
                    suspects.add([user], -0.8)
    # Where no gradient should arrive at all, a stop_gradient belongs around the value itself.
    suspects.add(copies[:1], 0.6 if wanted.scale else -0.9)
    suspects.add((value for value in region if value is not copies[0]), 0.5)
    if not wanted.scale:
        suspects.add((each for each in copies[0].parents if each.tracked), 0.3)
    return suspects
