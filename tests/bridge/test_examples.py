"""The examples of docs/jax.md and docs/devices.md."""

import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import jax
import pytest

import eagergrad

ROOT = Path(eagergrad.__path__[0]).parent
DATA_PARALLEL = str(ROOT / "docs/examples/data_parallel.py")
# JAX has no public way to choose gloo's address, which is otherwise that of the host's name.
ON_LOOPBACK = """
import functools, runpy, sys
from jax._src.lib import _jax

_jax.make_gloo_tcp_collectives = functools.partial(_jax.make_gloo_tcp_collectives, hostname="127.0.0.1")
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_optax_trains_a_module(capsys):
    runpy.run_path(str(ROOT / "docs/examples/optax_training.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) > 0.9


@pytest.fixture(scope="module")
def train():
    return runpy.run_path(DATA_PARALLEL)["train"]


@pytest.fixture(scope="module")
def on_one_device(train):
    losses = train(jax.devices()[:1], compiled=False)
    assert losses[-1] < 0.8 * losses[0]
    return pytest.approx(losses, rel=1e-5)


@pytest.mark.parametrize("compiled", [False, True])
def test_four_devices_give_the_losses_of_one(train, on_one_device, compiled):
    assert jax.device_count() == 4 and train(jax.devices(), compiled=compiled) == on_one_device


def test_two_processes_give_the_losses_of_one_device(on_one_device):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
    environment |= {"PYTHONPATH": str(ROOT), "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "1"}
    command = [sys.executable, "-c", ON_LOOPBACK, DATA_PARALLEL, "--coordinator", address, "--processes", "2"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    processes = [subprocess.Popen([*command, "--process-id", rank], env=environment, **pipes) for rank in "01"]
    try:
        outputs = [process.communicate(timeout=240)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [0, 0], outputs
    assert "devices 2, processes 2" in outputs[0]
    assert [float(line.split()[-1]) for line in outputs[0].splitlines() if line.startswith("step")] == on_one_device
