"""`Tensor.to(sharding)`."""

from __future__ import annotations

from typing import Any

import jax

from eagergrad._autograd.function import Function
from eagergrad._backend import devices
from eagergrad._backend.scopes import x64
from eagergrad._core import host
from eagergrad._core.tensor import wrap


class Reshard(Function):
    """No kernel can do this, since one program runs on one set of devices."""

    @staticmethod
    def forward(ctx: Any, input: Any, sharding: Any, device: devices.device) -> Any:
        array = host.export(input)
        ctx.source, ctx.target = (devices.mesh_sharding(array), input.device), (sharding, device)
        with x64(True):
            if sharding is None:  # back to one device, unless other processes hold parts of it
                is_local = not isinstance(array, jax.core.Tracer) and array.is_fully_addressable
                return host.upload(host.download(input), device) if is_local else wrap(array, device)
            return wrap(jax.device_put(array, sharding), device)

    @staticmethod
    def backward(ctx: Any, grad: Any) -> Any:
        return Reshard.apply(grad, *ctx.source), None, None

    @staticmethod
    def jvp(ctx: Any, tangent: Any, *others: Any) -> Any:
        return Reshard.apply(tangent, *ctx.target)


def to_sharding(input: Any, sharding: jax.sharding.Sharding) -> Any:
    """A differentiable copy with this layout, or the tensor itself if it has it."""
    device, sharding = devices.of_sharding(sharding), devices.automatic(sharding)
    if not isinstance(sharding, jax.sharding.NamedSharding):
        return (
            input.to(device)
            if devices.mesh_sharding(input._storage.contents) is None
            else Reshard.apply(input, None, device)
        )
    try:
        sharding.check_compatible_aval(tuple(input.shape))
        sharding.shard_shape(tuple(input.shape))
    except ValueError as error:
        raise RuntimeError(f"to(): a tensor of size {list(input.shape)} cannot be sharded so. {error}") from None
    if input._spec.plain and devices.mesh_sharding(input._storage.contents) == sharding:
        return input
    return Reshard.apply(input, sharding, device)
