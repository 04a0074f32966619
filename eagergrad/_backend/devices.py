"""PyTorch's device names, mapped to JAX's devices."""

from __future__ import annotations

import contextlib
import functools
import re
import threading
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.sharding import NamedSharding

_INSTALL_HINT = {
    "cuda": 'pip install "jax[cuda13]", or for an AMD GPU install JAX\'s ROCm plugin',
    "tpu": 'pip install "jax[tpu]"',
    "xpu": "install JAX's oneAPI plugin",
}
# Where JAX's names differ. As in PyTorch, an AMD GPU is a "cuda" device.
_BACKENDS = {"cuda": ("cuda", "rocm"), "xpu": ("oneapi",)}
# Scripts name devices that they only probe for, so those names must parse.
_KNOWN_TYPES = ("cpu", "cuda", "tpu", "mps", "xpu", "meta", "xla")


class device:
    """A device type ("cpu", "cuda", "tpu" or "meta") and an optional index.

    Inside `with device(...)`, this thread's factories put their tensors there unless they are given a device.
    """

    __module__ = "eagergrad"
    __slots__ = ("index", "type")
    type: str
    index: int | None

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        if isinstance(type, int):
            index = type
            type = accelerator_type() or "cuda"
        parts = re.fullmatch(r"([a-z]+)(?::(0|[1-9]\d*))?", str(type))
        if parts is None:
            raise RuntimeError(f"Invalid device string: '{type}'")
        if parts[1] not in _KNOWN_TYPES:
            raise RuntimeError(f"Expected one of cpu, cuda, tpu device type at start of device string: {type}")
        if parts[2] is not None and index is not None:
            raise RuntimeError(f"type (string) must not include an index because index was passed explicitly: {type}")
        if index is not None and index < 0:
            raise RuntimeError("Device index must not be negative")
        self.type = parts[1]
        self.index = index if parts[2] is None else int(parts[2])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        return f"device(type='{self.type}'" + (")" if self.index is None else f", index={self.index})")

    def __reduce__(self) -> tuple[Any, ...]:
        return device, (str(self),)

    def __enter__(self) -> device:
        _blocks.devices += (self,)
        return self

    def __exit__(self, *exception: object) -> None:
        _blocks.devices = _blocks.devices[:-1]


class _Blocks(threading.local):
    devices: tuple[device, ...] = ()  # of the open `with` blocks, the innermost last
    current: dict[str, int] = {}  # noqa: RUF012 (it is replaced, never changed) The current indices other than 0.


DeviceLike = device | str | int
_canonical = functools.cache(device)
CPU = _canonical("cpu", None)
META = _canonical("meta", None)  # its tensors have a spec and no values
_default = CPU  # without an index, it follows the current device
_blocks = _Blocks()
# Told the type before JAX is asked for devices. With it, the command line starts only the backends that are needed.
before_lookup: Callable[[str], None] | None = None


def available(device_type: str) -> list[Any]:
    """This process's JAX devices of one type; none if JAX lacks the backend."""
    if device_type != "cpu" and device_type not in _INSTALL_HINT:
        return []
    if (notify := before_lookup) is not None:
        notify(device_type)
    for backend in _BACKENDS.get(device_type, (device_type,)):
        # JAX fails an assertion when JAX_PLATFORMS names only a GPU that the machine does not have.
        with contextlib.suppress(RuntimeError, AssertionError):
            return jax.local_devices(backend=backend)
    return []


def _unavailable(named: device) -> RuntimeError:
    if named.type != "cpu" and named.type not in _INSTALL_HINT:
        return RuntimeError(f"Device '{named}' is not available: eagergrad lacks it")
    try:
        jax.local_devices()
    except (RuntimeError, AssertionError) as error:
        platforms = jax.config.values["jax_platforms"]
        cause = str(error) or f"This machine has none of JAX_PLATFORMS={platforms}: unset it, or add cpu to it."
        return RuntimeError(f"Device '{named}' is not available: JAX could not start its backends. {cause}")
    platforms, backends = jax.config.values["jax_platforms"], _BACKENDS.get(named.type, (named.type,))
    excluded = f"JAX_PLATFORMS={platforms} leaves it out"
    if named.type == "cpu":
        return RuntimeError(
            f"Device '{named}' is not available: JAX has no CPU backend, because {excluded}. "
            f"Tensors are made on the CPU by default, so set JAX_PLATFORMS={platforms},cpu"
        )
    reason = excluded if platforms and not set(backends) & set(platforms.split(",")) else "JAX finds no such device"
    return RuntimeError(f"Device '{named}' is not available: {reason}. To use one: {_INSTALL_HINT[named.type]}")


def accelerators() -> tuple[device, ...]:
    """Those that have been started. Only under the command line can there be others."""
    return _accelerators() if before_lookup is None else ()


@functools.cache
def _accelerators() -> tuple[device, ...]:
    name = accelerator_type()
    return () if name is None else tuple(_canonical(name, index) for index in range(len(available(name))))


def accelerator_type() -> str | None:
    return next((name for name in _INSTALL_HINT if available(name)), None)


def resolve(wanted: DeviceLike | None) -> device:
    """The one object that stands for an existing device, so that `is` compares the devices of tensors.

    A name without an index stands for this thread's current device of that type.
    """
    if wanted is None:
        wanted = _blocks.devices[-1] if _blocks.devices else _default
        if wanted is CPU:
            return CPU
    if _blocks.current and (named := device(wanted)).index is None:
        wanted = device(named.type, _blocks.current.get(named.type))
    return _resolve(wanted)


def set_current(resolved: device) -> None:
    """Make an accelerator the one that its type's name stands for, in this thread."""
    indices = {**_blocks.current, resolved.type: resolved.index}
    _blocks.current = {name: index for name, index in indices.items() if index}


def current_indices() -> tuple[tuple[str, int], ...]:
    """What `set_current` has changed in this thread."""
    return tuple(_blocks.current.items())


@functools.cache
def _resolve(wanted: DeviceLike) -> device:
    named = device(wanted)
    if named.type == "cpu" and not named.index:
        return CPU  # without asking JAX, whose settings must stay open after `import eagergrad`
    if named.type == "meta":
        return META
    index, count = named.index or 0, len(available(named.type))
    if count == 0:
        raise _unavailable(named)
    if index >= count:
        raise RuntimeError(f"invalid device ordinal: asked for '{named}', but JAX finds {count} of type {named.type}")
    return _canonical(named.type, index)


def get_default_device() -> device:
    """Where factories put tensors when they are given no device."""
    return resolve(None)


def chosen() -> device | None:
    """The default device if the user chose one, which then overrides the device of a factory's data."""
    return resolve(None) if _blocks.devices or _default is not CPU else None


def legacy_default() -> device:
    """Where `Tensor(2, 3)` puts its values, and the device that printing leaves unsaid. No `with` block changes it."""
    return CPU if _default is CPU or _default is META else resolve(_default)


def set_default_device(device: DeviceLike | None) -> None:
    """Choose where factories put tensors; None restores the CPU."""
    global _default
    _default = CPU if device is None else _as_default(device)


def _as_default(wanted: DeviceLike) -> device:
    resolved, named = resolve(wanted), device(wanted)
    return resolved if resolved.index is None else named


@functools.cache
def to_jax(resolved: device) -> Any:
    present = available(resolved.type)
    if not present:  # the CPU is resolved without asking JAX
        raise _unavailable(resolved)
    return present[resolved.index or 0]


@functools.cache
def placement(resolved: device) -> Any:
    """The JAX device to commit arrays to, or None for JAX's default device.

    Arrays on the default device stay uncommitted, so they mix freely with sharded arrays and tracers.
    """
    target = to_jax(resolved)
    return None if target == jax.local_devices()[0] else target


def _type_of(found: Any) -> str:
    if found.platform == "gpu":  # of any maker
        return "cuda" if available("cuda") else "xpu"
    return found.platform


def _of_jax_device(found: Any, index: int | None = None) -> device:
    device_type = _type_of(found)
    if index is None:  # by number, since a process group replaces the devices that older arrays are on
        present = available(device_type)
        index = present.index(found) if found in present else found.local_hardware_id
    return resolve(f"{device_type}:{index}")


def of_array(array: jax.Array) -> device:
    """Where an array lives. A sharded one counts as on the first device of its type.

    A tracer lives nowhere yet: it counts as on the default device if one was chosen, and else on JAX's.
    """
    if isinstance(array, jax.core.Tracer):
        return legacy_default() if legacy_default() is not CPU else _of_jax_device(jax.local_devices()[0])
    return of_sharding(array.sharding)


def of_sharding(sharding: Any) -> device:
    holders = sharding.device_set
    return _of_jax_device(next(iter(holders)), 0 if len(holders) > 1 else None)


# The meshes that tensors have been on, each with the user's own.
_meshes: dict[Any, Any] = {}


def automatic(sharding: Any) -> Any:
    """The same layout, with XLA left to choose those of results: on explicit axes, JAX would ask each kernel."""
    if not isinstance(sharding, NamedSharding):
        return sharding
    mesh: Any = sharding.mesh
    ours = jax.sharding.Mesh(mesh.devices, mesh.axis_names, (jax.sharding.AxisType.Auto,) * len(mesh.axis_names))
    _meshes[ours] = mesh
    return NamedSharding(ours, sharding.spec, memory_kind=sharding.memory_kind)


def mesh_sharding(array: jax.Array) -> Any:
    """How a real array is laid out over a mesh, or None."""
    is_on_mesh = not isinstance(array, jax.core.Tracer | np.ndarray) and isinstance(array.sharding, NamedSharding)
    return array.sharding if is_on_mesh else None


def _relabelled(array: jax.Array, sharding: Any) -> jax.Array:
    if sharding == array.sharding:
        return array
    with jax.enable_x64(True):
        shards = [shard.data for shard in array.addressable_shards]
        return jax.make_array_from_single_device_arrays(array.shape, sharding, shards, dtype=array.dtype)


def from_users_mesh(array: jax.Array) -> jax.Array:
    """The same buffers, as kernels need them."""
    sharding = mesh_sharding(array)
    return array if sharding is None else _relabelled(array, automatic(sharding))


def to_users_mesh(array: jax.Array) -> jax.Array:
    """The same buffers, on the mesh that the user gave."""
    sharding = mesh_sharding(array)
    if sharding is None or sharding.mesh not in _meshes:
        return array
    return _relabelled(array, NamedSharding(_meshes[sharding.mesh], sharding.spec, memory_kind=sharding.memory_kind))


def laid_out(array: jax.Array, sharding: Any) -> jax.Array:
    """The array itself if it is a tracer or has this sharding, or if that is None. Else it may share its buffers."""
    if sharding is None or isinstance(array, jax.core.Tracer) or array.sharding.is_equivalent_to(sharding, array.ndim):
        return array
    with jax.enable_x64(True):
        if array.is_fully_addressable and not sharding.is_fully_addressable:  # `device_put` would gather it to compare
            return jax.make_array_from_callback(array.shape, sharding, array.__getitem__)
        return jax.device_put(array, sharding)
