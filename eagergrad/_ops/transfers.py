"""Copies between devices. JAX makes them in the background, so only one that the host will read has to wait."""

from __future__ import annotations

from typing import Any

import numpy as np

from eagergrad._autograd import primitives
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import state
from eagergrad._backend import devices, dtypes, value_checks
from eagergrad._core import host, layouts
from eagergrad._core.geometry import Shape


def moved(source: Any, dtype: dtypes.dtype, device: devices.device, strides: Shape | None, non_blocking: bool) -> Any:
    """A differentiable copy on another device."""
    if dtype is source.dtype and _needs_no_kernel(source, device) and strides == source._spec.strides:
        is_immutable = source._spec.plain and not source._storage.value.flags  # so JAX may read it later
        return host.upload(np.asarray(host.logical_array(source)) if is_immutable else host.download(source), device)
    result = primitives.CONVERT(_alone(source, device), dtype=dtype, device=device, strides=strides)
    _raise_deferred_errors(source.device, device, non_blocking)
    return result


def to_device(source: Any, device: devices.device) -> Any:
    """The tensor itself if it is there already."""
    if source.device is device:
        return source
    return moved(source, source.dtype, device, layouts.preserved_strides(source._spec), False)


def copy_into(target: Any, source: Any, non_blocking: bool) -> Any:
    """`copy_` from another device."""
    result = primitives.COPY(target, _alone(source, target.device), device=target.device, out=IN_PLACE)
    _raise_deferred_errors(source.device, target.device, non_blocking)
    return result


def _needs_no_kernel(source: Any, device: devices.device) -> bool:
    """A batch or a weight is only uploaded. That compiles nothing, and does not queue behind the device's kernels."""
    is_observed = state.interceptors or (state.grad_enabled and requires_grad(source))
    if is_observed or device.type in ("cpu", "meta") or not host.is_on_host(source):
        return False
    return source._spec.strides == layouts.format_strides(source.shape, layouts.memory_format.contiguous_format)


def _alone(source: Any, device: devices.device) -> Any:
    """A kernel is sent its operand's whole storage, so a slice of a dataset is first copied out where it lies."""
    spec = source._spec
    if spec.sparse or devices.META in (device, spec.device) or spec.stored.nbytes <= spec.type.nbytes:
        return source
    return primitives.clone(source)


def _raise_deferred_errors(source: devices.device, target: devices.device, non_blocking: bool) -> None:
    """PyTorch waits here too. Afterwards NumPy can read the copy, and nothing would raise."""
    if target.type == "cpu" and source.type != "cpu" and not non_blocking:
        value_checks.raise_pending()
