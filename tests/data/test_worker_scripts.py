"""Whole programs with workers: how they start, and how they end."""

import contextlib
import os
import pathlib
import signal
import subprocess
import sys

import pytest

import eagergrad as eg

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="scripts without a guard need fork")


@pytest.fixture
def start(tmp_path):
    """Runs a script in a process group of its own. Its workers share its pipes, so `communicate` waits for them too."""
    started = []

    def start(source):
        (tmp_path / "script.py").write_text(source)
        environment = {
            name: value for name, value in os.environ.items() if name not in ("JAX_PLATFORMS", "EAGERGRAD_JIT")
        }
        environment |= {"PYTHONPATH": str(pathlib.Path(eg.__file__).parents[1]), "XDG_CACHE_HOME": str(tmp_path)}
        command = [sys.executable, "-m", "eagergrad", "run", str(tmp_path / "script.py")]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        inherited = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        started.append(subprocess.Popen(command, env=environment, text=True, start_new_session=True, **pipes))
        signal.signal(signal.SIGINT, inherited)
        return started[-1]

    yield start
    for process in started:
        with process, contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


UNGUARDED = """
import jax, numpy as np, torch
from eagergrad._runtime.forks import is_xla_running
from torch.utils.data import DataLoader, default_collate

def collate(samples):
    images = default_collate([torch.from_numpy(each).permute(2, 0, 1).float().div(255) for each in samples])
    images = torch.nn.functional.interpolate(images.flip(-1) + torch.randn(1), (4, 4), mode="bilinear")
    return images.numpy().shape, images, is_xla_running(), jax.config.jax_platforms

for shape, _, *state in DataLoader(np.zeros((4, 8, 8, 3), np.uint8), 2, num_workers=1, collate_fn=collate):
    print(shape, *state, is_xla_running(), jax.config.jax_platforms)
"""


def test_ordinary_work_starts_no_backend(start):
    assert start(UNGUARDED).communicate(timeout=60) == ("(2, 3, 4, 4) False cpu False None\n" * 2, "")


GUARDED = """
import jax, torch

PLATFORMS_AT_IMPORT = jax.config.jax_platforms

class Broken(Exception):
    pass

def invert(matrix):
    if not matrix.any():
        raise Broken
    return torch.__name__, PLATFORMS_AT_IMPORT, torch.linalg.inv(matrix).item()

if __name__ == "__main__":
    rows = torch.tensor([[[4.0]], [[0.0]]])
    loader = torch.utils.data.DataLoader(rows, None, num_workers=1, collate_fn=invert, multiprocessing_context=METHOD)
    try:
        for batch in loader:
            print(*batch)
    except Broken:
        print("caught")
"""


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_a_fresh_interpreter_is_redirected_and_kept_to_the_cpu(start, method):
    output = start(GUARDED.replace("METHOD", repr(method))).communicate(timeout=60)
    assert output == ("eagergrad cpu 0.25\ncaught\n", "")


STUCK = """
import sys, threading, torch

torch.utils.data._workers.GRACE_SECONDS = 0.2
fetch = lambda index: threading.Event().wait() if index > 1 else index
batches = iter(torch.utils.data.DataLoader(range(9), None, collate_fn=fetch, num_workers=2, persistent_workers=True))
print(next(batches), next(batches), flush=True)
"""


def test_exit_ends_stuck_workers(start):
    process = start(STUCK)
    assert (process.communicate(timeout=60), process.returncode) == (("0 1\n", ""), 0)


def test_ctrl_c_ends_the_trainer_and_its_workers(start):
    process = start(STUCK + "next(batches)")
    assert process.stdout.readline() == "0 1\n"
    os.killpg(process.pid, signal.SIGINT)
    assert process.communicate(timeout=60)[1].count("KeyboardInterrupt") == 1


def test_workers_end_when_the_trainer_is_killed(start):
    process = start(STUCK + "next(batches)")
    assert process.stdout.readline() == "0 1\n"
    process.kill()
    assert process.communicate(timeout=60) == ("", "")


INTERRUPTED_FORK = """
import multiprocessing, os, signal, torch

os.register_at_fork(after_in_parent=lambda: signal.raise_signal(signal.SIGINT))
try:
    list(torch.utils.data.DataLoader(range(4), num_workers=2))
except KeyboardInterrupt:
    print("interrupted", multiprocessing.active_children())
"""


def test_ctrl_c_during_a_fork_is_not_lost(start):
    assert start(INTERRUPTED_FORK).communicate(timeout=60) == ("interrupted []\n", "")
