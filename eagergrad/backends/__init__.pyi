# Written by `python -m eagergrad._stubs`. Do not edit.
"""PyTorch's switches for its kernel libraries. XLA chooses the kernels here, so most are only performance hints."""

from eagergrad import _lazy
from eagergrad.backends import _flags

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import cpu, cuda, cudnn, mha, mkl, mkldnn, mps, openmp, opt_einsum

__all__ = ['_flags', 'cpu', 'cuda', 'cudnn', 'mha', 'mkl', 'mkldnn', 'mps', 'openmp', 'opt_einsum']
