"""The `autocast` context, and decorators that carry it through a custom `Function`."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Mapping
from typing import Any, Self

from eagergrad import _lazy
from eagergrad._autograd.modes import Mode
from eagergrad._backend import devices, dtypes
from eagergrad._ops.autocast import casting, weights
from eagergrad.amp import _state

__all__ = ["autocast", "custom_bwd", "custom_fwd", "is_autocast_available"]

# Whether autocast is on, its dtype, whether it caches, and whether any region is open.
_Region = tuple[bool, dtypes.dtype, bool, bool]


def is_autocast_available(device_type: str) -> bool:
    """Whether `autocast` accepts this type of device."""
    return devices.device(device_type).type in _state.DEFAULT_DTYPES


def _check_type(device_type: object) -> None:
    if not isinstance(device_type, str):
        raise ValueError(f"Expected `device_type` of type `str`, got: `{type(device_type)}`")


class autocast(Mode):
    """Run matrix products in half precision and losses in float32, on one type of device, in this thread.

    `dtype` is bfloat16 or float16. With `cache_enabled`, the default, a weight is cast once until it changes.
    """

    def __init__(
        self,
        device_type: str,
        dtype: dtypes.dtype | None = None,
        enabled: bool = True,
        cache_enabled: bool | None = None,
    ) -> None:
        super().__init__()
        _check_type(device_type)
        self.device = _state.checked_type(device_type)
        self.fast_dtype = _state.get_autocast_dtype(self.device) if dtype is None else dtypes.checked(dtype)
        self._cache_enabled = _state.is_autocast_cache_enabled() if cache_enabled is None else cache_enabled
        # On an accelerator, float32 is how scripts ask for no mixed precision.
        supported = dtypes.HALVES if self.device == "cpu" else (*dtypes.HALVES, dtypes.float32)
        problem = None
        if enabled and not devices.available(self.device):
            problem = f"{self.device.upper()} is not available"
        elif enabled and self.fast_dtype not in supported:
            problem = f"In {self.device.upper()} autocast, but the target dtype is not supported"
        if problem is not None:
            warnings.warn(f"{problem}. Disabling autocast.", stacklevel=2)
        self._enabled = bool(enabled) and problem is None

    def __enter__(self) -> Self:  # type: ignore[override]
        super().__enter__()
        return self

    def _get(self) -> _Region:
        name, cache = self.device, weights.cache
        return _state.is_autocast_enabled(name), _state.get_autocast_dtype(name), cache.is_enabled, cache.is_in_region

    def _set(self, value: _Region) -> None:
        enabled, dtype, cache_enabled, weights.cache.is_in_region = value
        _state.set_autocast_dtype(self.device, dtype)
        _state.set_autocast_enabled(self.device, enabled)
        _state.set_autocast_cache_enabled(cache_enabled)
        if not weights.cache.is_in_region:
            _state.clear_autocast_cache()

    def _wanted(self) -> _Region:
        return self._enabled, self.fast_dtype, self._cache_enabled, True


def _cast(value: Any, device_type: str, dtype: dtypes.dtype) -> Any:
    from eagergrad.utils._pytree import tree_map  # few programs get here

    def cast(leaf: Any) -> Any:
        if isinstance(leaf, Mapping):  # of a class that is not registered
            return tree_map(cast, dict(leaf))
        return leaf.to(dtype) if casting.is_castable(leaf) and leaf.device.type == device_type else leaf

    return tree_map(cast, value)


def custom_fwd(
    fwd: Callable[..., Any] | None = None, *, device_type: str, cast_inputs: dtypes.dtype | None = None
) -> Callable[..., Any]:
    """Decorate a Function's `forward`. In an autocast region, `cast_inputs` casts its inputs and turns autocast off."""
    _check_type(device_type)
    if fwd is None:
        return functools.partial(custom_fwd, device_type=device_type, cast_inputs=cast_inputs)

    @functools.wraps(fwd)
    def forward(ctx: Any, /, *args: Any, **kwargs: Any) -> Any:
        enabled = _state.is_autocast_enabled(device_type)
        ctx._dtype, ctx._fwd_used_autocast = _state.get_autocast_dtype(device_type), enabled and cast_inputs is None
        if not enabled or cast_inputs is None:
            return fwd(ctx, *args, **kwargs)
        with autocast(device_type, enabled=False):
            args, kwargs = _cast((args, kwargs), device_type, cast_inputs)
            return fwd(ctx, *args, **kwargs)

    return forward


def custom_bwd(bwd: Callable[..., Any] | None = None, *, device_type: str) -> Callable[..., Any]:
    """Decorate a Function's `backward`, so that it runs in the autocast state that its `custom_fwd` ran in."""
    _check_type(device_type)
    if bwd is None:
        return functools.partial(custom_bwd, device_type=device_type)

    @functools.wraps(bwd)
    def backward(ctx: Any, /, *args: Any, **kwargs: Any) -> Any:
        with autocast(device_type, ctx._dtype, ctx._fwd_used_autocast):
            return bwd(ctx, *args, **kwargs)

    return backward


_lazy.attach(globals())
