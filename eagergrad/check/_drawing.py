"""A picture of the tape, in Graphviz's language."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping

from eagergrad._autograd.node import Edge, Node
from eagergrad._autograd.view_nodes import AsStridedBackward0, CopySlices
from eagergrad._autograd.views import MultiViewNode, ViewNode
from eagergrad.check._examination import Examination
from eagergrad.check._recorder import Origin, op_of, unwrapped
from eagergrad.check._replay import type_at

_COLOURS = {"fault": "#ff8a80", "explained": "#ffe082", "diverges": "#ffab40"}


def _quoted(*lines: str) -> str:
    return json.dumps("\n".join(filter(None, lines)), ensure_ascii=False)


def _type(edge: Edge) -> str:
    type = type_at(edge)
    return _quoted(f" {type.dtype._name}{list(type.shape)}")


def _divergence_mark(examination: Examination) -> str:
    divergence = examination.divergence
    assert divergence is not None
    return f"FIRST DIVERGENCE ({divergence.kind})" + "".join(
        f"\nport: {each.site}" for each in divergence.port_lines[:1]
    )


def _diverging_node(examination: Examination) -> Node | None:
    """The node of the op at which the port diverges. An op that requires no grad has none."""
    divergence, origins = examination.divergence, examination.run.recorder.origins
    if divergence is None:
        return None
    nodes = [node for node in examination.nodes if origins.get(node) == (divergence.site, divergence.module)]
    named = (node for node in nodes if getattr(op_of(unwrapped(node)), "name", None) == divergence.operation)
    return next(named, nodes[0] if nodes else None)


def _look(node: Node, examination: Examination, leaves: Mapping[Node, str], diverging: Node | None) -> str:
    if not node._edges:
        return f'label={_quoted(leaves.get(node, "leaf"))}, shape=ellipse, fillcolor="#bbdefb"'
    verdict = examination.verdicts.get(node)
    kind: str = verdict.kind if verdict else ""
    is_view = isinstance(node, ViewNode | MultiViewNode | AsStridedBackward0 | CopySlices)
    role = "written through a view" if isinstance(node, CopySlices) else "view" if is_view else ""
    site = examination.run.recorder.origins.get(node, Origin()).site
    mark = "WRONG GRADIENT" if kind == "fault" else ""
    if node is diverging:
        kind, mark = "diverges", _divergence_mark(examination)
    text = _quoted(unwrapped(node).name(), role, str(site or ""), mark)
    return f'label={text}, fillcolor="{_COLOURS.get(kind, "white")}"' + ', style="filled,dashed"' * is_view


def _cluster(number: int, title: str, examination: Examination) -> Iterator[str]:
    names = {node: f"n{number}_{index}" for index, node in enumerate(examination.nodes)}
    leaves = {edge[0]: name for name, edge in examination.run.inputs.items() if edge is not None}
    yield f"subgraph cluster_{number} {{"
    yield f"  label={_quoted(title)};"
    diverging = _diverging_node(examination)
    if examination.divergence is not None and diverging is None:
        mark = _quoted(
            examination.divergence.operation, str(examination.divergence.site or ""), _divergence_mark(examination)
        )
        yield f'  divergence{number} [label={mark}, shape=note, fillcolor="{_COLOURS["diverges"]}"];'
    for node, name in names.items():
        yield f"  {name} [{_look(node, examination, leaves, diverging)}];"
        yield from (f"  {names[edge[0]]} -> {name} [label={_type(edge)}];" for edge in node._edges if edge is not None)
    for index, (output, edge) in enumerate(examination.run.roots.items()):
        if edge is not None:
            yield f'  out{number}_{index} [label={_quoted(output)}, shape=ellipse, fillcolor="#c8e6c9"];'
            yield f"  {names[edge[0]]} -> out{number}_{index} [label={_type(edge)}];"
    yield "}"


def dot(examinations: Mapping[str, Examination]) -> str:
    """One box per check, whose arrows follow the forward pass."""
    lines = [
        "node [shape=box, style=filled, fontname=Helvetica, fontsize=11];",
        "edge [fontname=Helvetica, fontsize=9];",
    ]
    for number, (title, examination) in enumerate(examinations.items()):
        lines += _cluster(number, title, examination)
    return "digraph tape {\n" + "".join(f"  {line}\n" for line in lines) + "}\n"
