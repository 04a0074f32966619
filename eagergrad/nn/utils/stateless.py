"""The older home of `func.functional_call`."""

from __future__ import annotations

import warnings
from typing import Any

from eagergrad import _lazy, func

__all__ = ["functional_call"]


def functional_call(
    module: Any,
    parameters_and_buffers: dict[str, Any],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """The deprecated spelling of `func.functional_call`."""
    message = "`torch.nn.utils.stateless.functional_call` is deprecated. Please use `torch.func.functional_call`."
    warnings.warn(message, FutureWarning, stacklevel=2)
    return func.functional_call(module, parameters_and_buffers, args, kwargs, tie_weights=tie_weights, strict=strict)


_lazy.attach(globals())
