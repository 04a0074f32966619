"""The kernels that take the float8 dtypes. As in PyTorch, those are for storing values, and most arithmetic refuses."""

from __future__ import annotations

from eagergrad._core.signature import float8_rules
from eagergrad._core.spec import TensorType

_MOVING = """as_strided_scatter block_diag cat circular_pad clone constant_pad_nd copy diag diag_embed diagonal_scatter
    embedding eye fill fill_diagonal flip full index index_put index_select masked_select read relayout repeat
    repeat_interleave reshape resize_ roll select_scatter slice_scatter splice stack take to where zero"""
_COMPUTING = "abs addmm all any count_nonzero eq equal isnan linear matmul ne outer tensordot"

float8_rules.update(dict.fromkeys(f"{_MOVING} {_COMPUTING}".split(), lambda operands: True))
float8_rules["mul"] = lambda operands: all(isinstance(each, TensorType) and each.shape for each in operands)
