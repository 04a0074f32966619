# Written by `python -m eagergrad._stubs`. Do not edit.
"""Utilities, as in `torch.utils`. Each submodule loads on first use."""

import typing as _typing
from eagergrad import _lazy
def set_module(obj: _typing.Any, mod: str) -> None:
    """Set the module that an object prints as coming from."""

import typing as _typing

if _typing.TYPE_CHECKING:
    from . import (
        benchmark, checkpoint, cpp_extension, data, deterministic, dlpack, flop_counter, hooks, model_zoo,
        module_tracker, tensorboard, weak
    )
    from eagergrad._tensor.swapping import swap_tensors

__all__ = [
    'benchmark', 'checkpoint', 'cpp_extension', 'data', 'deterministic', 'dlpack', 'flop_counter', 'hooks', 'model_zoo',
    'module_tracker', 'set_module', 'swap_tensors', 'tensorboard', 'weak'
]
