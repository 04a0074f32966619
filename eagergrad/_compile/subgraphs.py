"""Cut a traced tape at those of its results that other results were computed from.

With `features, logits = model(x)`, the gradient of the logits has to pass through the features on the outer
tape, or `grad`, hooks and `retain_grad` would miss it there. So each subgraph between results gets its own node.
Every traced node lies in one subgraph, and so runs once.
"""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from eagergrad._autograd.node import Edge, Node


class Subgraph(NamedTuple):
    """`outputs` are results, and values that a later subgraph uses. `inputs` are sources, and earlier outputs."""

    nodes: list[Node]
    outputs: list[Edge]
    inputs: list[Edge]


def split(results: Sequence[Edge], sources: Sequence[Edge]) -> list[Subgraph]:
    """The subgraphs, in the order of the forward pass."""
    depths = _depths(results, {node for node, _ in sources})
    subgraphs = [Subgraph([], [], []) for _ in range(max(depths.values()) + 1)]
    crossed: dict[Edge, None] = dict.fromkeys(results)
    for node, depth in depths.items():
        leaving = [edge for edge in node._edges if edge is not None and depths.get(edge[0]) != depth]
        subgraphs[depth].nodes.append(node)
        subgraphs[depth].inputs.extend(leaving)
        crossed.update((edge, None) for edge in leaving if edge[0] in depths)
    for edge in crossed:
        subgraphs[depths[edge[0]]].outputs.append(edge)
    return [each._replace(inputs=list(dict.fromkeys(each.inputs))) for each in reversed(subgraphs)]


def _depths(results: Sequence[Edge], leaves: set[Node]) -> dict[Node, int]:
    """For each node but the `leaves`, the most results on a path to it. Each depth is a subgraph."""

    def inner_edges(node: Node) -> list[Edge]:
        return [edge for edge in node._edges if edge is not None and edge[0] not in leaves]

    depths = {node: 0 for node, _ in results}
    senders: collections.Counter[Node] = collections.Counter()
    pending = list(depths)
    while pending:
        for node, _ in inner_edges(pending.pop()):
            senders[node] += 1
            if node not in depths:
                depths[node] = 0
                pending.append(node)
    is_result = set(results).__contains__
    ready = [node for node in depths if not senders[node]]
    while ready:
        sender = ready.pop()
        for edge in inner_edges(sender):
            node = edge[0]
            depths[node] = max(depths[node], depths[sender] + is_result(edge))
            senders[node] -= 1
            if not senders[node]:
                ready.append(node)
    return depths


@contextlib.contextmanager
def isolated(subgraph: Subgraph) -> Iterator[list[Edge]]:
    """Point the subgraph's input edges at empty nodes, where a backward pass stops. Yields the new edges, in order."""
    ends: dict[Edge | None, Edge] = {
        (node, number): (Node((), (node._input_metadata[number],)), 0) for node, number in subgraph.inputs
    }
    original = [node._edges for node in subgraph.nodes]
    try:
        for node in subgraph.nodes:
            node._edges = [ends.get(edge, edge) for edge in node._edges]
        yield list(ends.values())
    finally:
        for node, edges in zip(subgraph.nodes, original, strict=True):
            node._edges = edges
