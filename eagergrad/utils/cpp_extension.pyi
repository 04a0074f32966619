# Written by `python -m eagergrad._stubs`. Do not edit.

import typing as _typing

if _typing.TYPE_CHECKING:
    from eagergrad._compat.answers import NONE as CUDA_HOME, NONE as ROCM_HOME

__all__ = ['CUDA_HOME', 'ROCM_HOME']
