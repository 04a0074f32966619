"""The `_saved_*` attributes that PyTorch's commonest nodes have under other names or in other forms than ours.

They are read from what a node keeps anyway, so recording pays nothing for them. Importing this module adds them.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable
from typing import Any

from eagergrad._autograd.node import node_class
from eagergrad._autograd.op_node import OpNode
from eagergrad._autograd.views import MultiViewNode, ViewNode

Reader = Callable[[Any], Any]


def _operand_type(node: OpNode, name: str) -> Any:
    """Several ops may share a class of node, as `linear` does with `addmm`, without having the same operands."""
    op, signature, *_ = node._recipe.backward
    for position, operand in enumerate(signature.operands):
        if op.operand_name(position) == name:
            return operand
    raise AttributeError(f"the '{type(node).__name__}' of {op.name} does not keep this argument")


def _renamed(ours: str) -> Reader:
    def read(node: OpNode) -> Any:
        _operand_type(node, ours)
        return getattr(node, f"_saved_{ours}") if ours in node._recipe.saved_names else None  # no gradient needs it

    return read


def _sizes_of(name: str) -> Reader:
    return lambda node: tuple(_operand_type(node, name).shape)


def _first_sizes(node: OpNode) -> tuple[int, ...]:
    first: Any = node._recipe.backward.signature.operands[0]
    return tuple(first.shape)


def _dims(node: OpNode) -> tuple[int, ...] | None:
    dim = dict(node._recipe.backward.signature.options).get("dim")
    return dim if dim is None or isinstance(dim, tuple) else (dim,)


def _source_sizes(node: ViewNode) -> tuple[int, ...]:
    return tuple(node._call[1].shape)


def _view_argument(name: str) -> Reader:
    def read(node: ViewNode) -> Any:
        view, _, arguments = node._call
        _, *names = inspect.signature(view.transform).parameters
        if name not in names:
            raise AttributeError(f"this '{type(node).__name__}' has no attribute '_saved_{name}'")
        return arguments[names.index(name)]

    return read


def _give(parent: Any, nodes: str, **readers: Reader) -> None:
    for node in nodes.split():
        for name, reader in readers.items():
            setattr(node_class(node, parent), f"_saved_{name}", property(reader))


_give(OpNode, "MmBackward0 BmmBackward0 AddmmBackward0", mat2=_renamed("b"))
_give(OpNode, "MmBackward0", self_sym_sizes=_sizes_of("a"), mat2_sym_sizes=_sizes_of("b"))
_give(OpNode, "AddmmBackward0", mat1=_renamed("a"))
_give(OpNode, "PowBackward0 PowBackward1 PowBackward2", exponent=_renamed("b"))
_give(OpNode, "ClampBackward1", min=_renamed("low"), max=_renamed("high"))
_give(OpNode, "LeakyReluBackward0", negative_slope=_renamed("slope"))
_give(OpNode, "ConvolutionBackward0", input=_renamed("x"))
_give(OpNode, "SumBackward1 MeanBackward1 VarBackward0", dim=_dims)
_give(
    OpNode,
    "SumBackward0 SumBackward1 MeanBackward0 MeanBackward1 MaxBackward0 MinBackward0",
    self_sym_sizes=_first_sizes,
)
_give(OpNode, "IndexBackward0 IndexSelectBackward0 RepeatBackward0", self_sym_sizes=_first_sizes)
_give(OpNode, "MeanBackward0 MeanBackward1", self_sym_numel=lambda node: math.prod(_first_sizes(node)))
_give(ViewNode, "ViewBackward0 ExpandBackward0 SelectBackward0 SliceBackward0", self_sym_sizes=_source_sizes)
_give(ViewNode, "TransposeBackward0", dim0=_view_argument("dim0"), dim1=_view_argument("dim1"))
_give(ViewNode, "PermuteBackward0", dims=_view_argument("dims"))
_give(ViewNode, "UnsqueezeBackward0", dim=_view_argument("dim"))
_give(MultiViewNode, "SplitBackward0", self_sym_sizes=_source_sizes, dim=_view_argument("dim"))
