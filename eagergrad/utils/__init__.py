"""Utilities, as in `torch.utils`. Each submodule loads on first use."""

import typing as _typing

from eagergrad import _lazy


def set_module(obj: _typing.Any, mod: str) -> None:
    """Set the module that an object prints as coming from."""
    if not isinstance(mod, str):
        raise TypeError("The mod argument should be a string")
    obj.__module__ = mod


_lazy.attach(globals(), {"swap_tensors": "eagergrad._tensor.swapping"})
