"""What `compile` needs of collectives, and of the objects that make them.

Ranks trace at different times, and one may run eagerly while another runs a program. So nothing is sent while a step
is traced. The program calls back to the host for each collective, which there takes the same path as an eager one.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad._backend.scopes import x64
from eagergrad._backend.value_checks import Failure
from eagergrad._core.trace import local

# An exception cannot leave a program without costing it the arrays that it was donated. It waits here instead.
_errors: list[Exception] = []
partitioned_ops = types.SimpleNamespace(may_be_running=False)


class Pinned:
    """`compile` knows such an object by its identity, and by the attributes that `_watched` names."""

    _watched: tuple[str, ...] = ()

    def _assign(self, **attributes: Any) -> None:
        """Set watched attributes, in a way that a compiled step repeats on every call."""
        note = getattr(local.scope, "note_assignment", None)
        for name, value in attributes.items():
            if note is not None:
                note(self, name, value)
            setattr(self, name, value)


class _CollectiveFailure(Failure):
    def about(self, culprit: int) -> Exception:
        return _errors.pop() if _errors else super().about(culprit)


def refuse(what: str) -> None:
    if local.scope is not None:
        raise RuntimeError(f"{what} cannot be part of a traced program")


def finish_programs() -> None:
    """Let the collectives of programs in flight go first."""
    jax.effects_barrier()
    if partitioned_ops.may_be_running:
        partitioned_ops.may_be_running = False
        for platform in {"cpu", jax.default_backend()}:
            jax.block_until_ready([array for array in jax.live_arrays(platform) if not array.is_fully_addressable])
    if _errors:
        raise _errors.pop()


def _as_words(array: Any) -> Any:
    """The thread of a callback is in JAX's 32-bit mode, which would narrow wider elements."""
    return array.reshape(-1).view(np.uint32) if array.dtype.itemsize >= 8 else array


def _from_words(words: Any, like: Any) -> Any:
    return words.view(like.dtype).reshape(like.shape)


def call_from_program(
    run: Callable[[list[Any]], Sequence[Any]], arrays: Sequence[Any], result_types: Sequence[Any]
) -> list[jax.Array]:
    """The traced results of `run(arrays)`. If it raises, the step fails as on a value check, and changes nothing."""
    from jax.experimental import io_callback

    operands = [jax.ShapeDtypeStruct(array.shape, array.dtype) for array in arrays]

    def on_host(*words: Any) -> tuple[Any, list[Any]]:
        if not _errors:
            try:
                results = run([_from_words(np.asarray(each), like) for each, like in zip(words, operands, strict=True)])
                return np.int32(0), [_as_words(np.asarray(each)) for each in results]
            except Exception as error:
                _errors.append(error)
        return np.int32(1), [np.zeros(each.shape, each.dtype) for each in word_types]

    with x64(True):
        word_types = [jax.eval_shape(_as_words, each) for each in result_types]
        returned = jax.ShapeDtypeStruct((), np.int32), word_types
        failed, words = io_callback(on_host, returned, *map(_as_words, arrays), ordered=True)
        assert local.scope is not None
        local.scope.flagged(jnp.full(2, failed, jnp.int64), [_CollectiveFailure(RuntimeError, "A collective failed")])
        return list(map(_from_words, words, result_types))
