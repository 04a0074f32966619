"""XLA's threads do not survive a fork, and a child that waits for them hangs. So such a child only interprets."""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path

import jax

# False in a process that was forked after XLA had started.
has_xla = True


def check_xla(action: str) -> None:
    if not has_xla:
        raise RuntimeError(
            f"{action} needs XLA, which cannot run in a process that was forked after it had started. Use the 'spawn' "
            "start method: multiprocessing.get_context('spawn'), or multiprocessing_context='spawn' in a DataLoader."
        )


def lose_xla() -> None:
    global has_xla
    if has_xla:
        has_xla = False
        jax.monitoring.register_event_duration_secs_listener(_refuse_compilation)


def _refuse_compilation(event: str, duration_secs: float, **details: str | int) -> None:
    """The user's own JAX code has been lowered. Compiling it would wait for ever."""
    if event.endswith("jaxpr_to_mlir_module_duration"):
        check_xla("JAX code")


def is_xla_running() -> bool:
    """JAX has no public way to ask without starting it, and the user's own code may have. Its threads show it."""
    if sys.platform != "linux":
        return True
    for thread in Path("/proc/self/task").iterdir():
        with contextlib.suppress(OSError):  # it has just ended
            if (thread / "comm").read_text().startswith("tf_"):
                return True
    return False
