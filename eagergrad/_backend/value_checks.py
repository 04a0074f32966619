"""Errors that depend on values, such as an index out of range.

A kernel calls `require` while it is traced. Its conditions become one extra output, the flag,
which the host reads at once on CPU, and at the next read of an accelerator's value otherwise.
"""

from __future__ import annotations

import collections
import os
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.ad_checkpoint import checkpoint_name

from eagergrad._backend import devices
from eagergrad._backend.namespaces import switch

MARK = "eagergrad.holds"  # names each condition in a traced program
_MAX_PENDING = 256
# PyTorch's switch for finding the op behind an error on a GPU.
reads_at_once = os.environ.get("CUDA_LAUNCH_BLOCKING") == "1"


class Failure(NamedTuple):
    """What to raise when a condition does not hold."""

    error: type[Exception]
    message: str

    def about(self, culprit: int) -> Exception:
        return self.error(self.message.replace("{}", str(culprit)))


class Condition(NamedTuple):
    violated: jax.Array
    culprit: jax.Array
    failure: Failure


class _Collector(threading.local):
    conditions: list[Condition] | None = None


_collector = _Collector()
_pending: collections.deque[tuple[Any, Sequence[Failure]]] = collections.deque()


def require(holds: Any, error: type[Exception], message: str, culprit: Any = 0) -> None:
    """Inside a forward kernel: raise `error` unless all of `holds` is true.

    `{}` in the message becomes the element of the integer array `culprit` at the first violation.
    Call it at the kernel's top level, not inside `scan`, `cond` or `vmap`.
    """
    if _collector.conditions is None or 0 in getattr(holds, "shape", ()):
        return
    if switch.functions is not None:
        switch.functions["value_checks.require"](holds, Failure(error, message), culprit)
        return
    violations = ~jnp.ravel(checkpoint_name(jnp.asarray(holds), MARK))
    first = jax.lax.argmax(violations, 0, jnp.int32)
    value = jnp.broadcast_to(culprit, jnp.shape(holds)).ravel()[first].astype(jnp.int64)
    _collector.conditions.append(Condition(violations.any(), value, Failure(error, message)))


class collecting:
    """Gather the conditions of the kernel being traced; None ignores them, as a replayed forward should."""

    def __init__(self, conditions: list[Condition] | None) -> None:
        self._conditions = conditions

    def __enter__(self) -> None:
        self._previous, _collector.conditions = _collector.conditions, self._conditions

    def __exit__(self, *exception: object) -> None:
        _collector.conditions = self._previous


def to_flag(conditions: Sequence[Condition]) -> jax.Array:
    """[0, 0] if all hold; else the first violated condition's number, counted from 1, and its culprit."""
    flag = jnp.zeros(2, jnp.int64)
    for number, condition in reversed(list(enumerate(conditions, 1))):
        flag = jnp.where(condition.violated, jnp.stack([jnp.int64(number), condition.culprit]), flag)
    return flag


def first_set(flags: Sequence[tuple[jax.Array, Sequence[Failure]]]) -> jax.Array:
    """One flag for several kernels', which counts through all their failures in order."""
    merged, earlier = jnp.zeros(2, jnp.int64), 0
    for flag, failures in flags:
        merged = jnp.where((merged[0] == 0) & (flag[0] != 0), flag + np.array([earlier, 0]), merged)
        earlier += len(failures)
    return merged


def _read(flag: jax.Array) -> list[int]:
    local = flag if isinstance(flag, np.ndarray) or flag.is_fully_addressable else flag.addressable_data(0)
    return np.asarray(local).tolist()


def raise_if_set(flag: jax.Array, failures: Sequence[Failure]) -> None:
    """Wait for a flag, and raise what it reports."""
    number, culprit = _read(flag)
    if number:
        raise failures[number - 1].about(culprit)


def report(flag: jax.Array, failures: Sequence[Failure], device: devices.device) -> None:
    """Read a CPU's flag now. An accelerator's is kept until the next read, so that its queue never drains for it."""
    if device.type == "cpu" or reads_at_once:
        raise_if_set(flag, failures)
        return
    if flag.is_fully_addressable:
        flag.copy_to_host_async()  # else a read would make one round trip for each flag
    _pending.append((flag, failures))
    if len(_pending) > _MAX_PENDING:
        raise_if_set(*_pending.popleft())


def raise_pending() -> None:
    """Raise the earliest deferred error. Later ones are dropped: they are usually its consequences."""
    try:
        while _pending:
            raise_if_set(*_pending.popleft())
    finally:
        _pending.clear()


def raise_finished() -> None:
    """`raise_pending` for the kernels that are done, without waiting for the others."""
    while _pending:
        flag, failures = _pending.popleft()
        if not flag.is_ready():
            _pending.appendleft((flag, failures))
            return
        if _read(flag)[0]:
            _pending.clear()
            raise_if_set(flag, failures)
