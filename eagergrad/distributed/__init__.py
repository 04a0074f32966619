"""Collectives among processes, as in `torch.distributed`, on `jax.distributed` and XLA's collectives."""

import os as _os

from eagergrad import _lazy
from eagergrad._backend import devices as _devices
from eagergrad.distributed._channel import DistBackendError, DistError, DistNetworkError, DistStoreError
from eagergrad.distributed._collectives import *
from eagergrad.distributed._objects import *
from eagergrad.distributed._point_to_point import *
from eagergrad.distributed._process_group import ProcessGroup, Work
from eagergrad.distributed._programs import ReduceOp
from eagergrad.distributed._world import *
from eagergrad.distributed.constants import default_pg_timeout


def is_available() -> bool:
    """True: this package needs nothing beyond JAX."""
    return True


def is_gloo_available() -> bool:
    """True: XLA's collectives on CPUs are gloo's."""
    return True


def is_nccl_available() -> bool:
    """Whether JAX finds a GPU."""
    return bool(_devices.available("cuda"))


def is_backend_available(backend: str) -> bool:
    """Whether `init_process_group` can use this backend."""
    return backend.lower() == "gloo" or (backend.lower() == "nccl" and is_nccl_available())


def is_torchelastic_launched() -> bool:
    """Whether a launcher, such as `eagergrad run --nproc-per-node`, started this process."""
    return "TORCHELASTIC_RUN_ID" in _os.environ


def get_default_backend_for_device(device: _devices.DeviceLike) -> str:
    """The backend of a type of device: gloo for a CPU, and nccl for a GPU."""
    if (backend := Backend.default_device_backend_map.get(_devices.device(device).type)) is None:  # noqa: F405
        raise ValueError(f"Default backend not registered for device : {device}")
    return backend


_lazy.attach(globals(), dict.fromkeys(("DeviceMesh", "init_device_mesh"), "eagergrad.distributed.device_mesh"))
