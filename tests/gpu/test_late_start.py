"""Under the command line, an accelerator starts only once it is asked about. A second CPU client poses as one."""

import os
import subprocess
import sys
import textwrap

import pytest

PLUGIN = """
from jax._src import xla_bridge  # there is no public way to make a client

started = []


def initialize():
    xla_bridge.register_backend_factory("tpu", lambda: started.append(1) or xla_bridge.make_cpu_client(), priority=500)
"""
START = """
import sys, torch

def starts():
    return len(sys.modules["jax_plugins.posing"].started)

def is_cpu_the_default():
    return sys.modules["jax"].devices() == sys.modules["jax"].devices("cpu")
"""
PROGRAMS = {
    "the CPU first": """
        torch.manual_seed(0)
        step = torch.compile(lambda x: x * 2)
        x = step(torch.ones(2)) + 1
        assert not torch.backends.mps.is_available() and starts() == 0
        assert torch.accelerator.device_count() == 1 == starts() and not is_cpu_the_default()
        assert (step(x) - x).tolist() == [3, 3]
    """,
    "a process group after both": """
        x = torch.ones(2) + 1
        assert torch.accelerator.device_count() == 1
        before = sys.modules["jax"].devices("cpu")
        sys.modules["eagergrad._runtime.restart"].with_new_backends()
        assert sys.modules["jax"].devices("cpu") != before and (x + 1).tolist() == [3, 3]
    """,
    "an accelerator first": """
        assert not torch.cuda.is_available() and starts() == 1 and not is_cpu_the_default()
    """,
    "JAX code of its own": """
        import jax.numpy as jnp
        assert (torch.ones(2) + 1).tolist() == [2, 2] and starts() == 1 and not is_cpu_the_default()
    """,
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_that_uses(name, tmp_path):
    (tmp_path / "jax_plugins").mkdir()
    (tmp_path / "jax_plugins" / "posing.py").write_text(PLUGIN)
    (tmp_path / "program.py").write_text(START + textwrap.dedent(PROGRAMS[name]))
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    environment = os.environ | {"PYTHONPATH": path, "EAGERGRAD_JIT": "always", "XDG_CACHE_HOME": str(tmp_path)}
    environment.pop("JAX_PLATFORMS", None)
    command = [sys.executable, "-m", "eagergrad", "run", str(tmp_path / "program.py")]
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)
    assert finished.returncode == 0, finished.stderr
