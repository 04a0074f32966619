import os

# Tests compile thousands of tiny kernels, and run each once: optimising them only costs time.
os.environ["XLA_FLAGS"] = f"--xla_backend_optimization_level=0 {os.environ.get('XLA_FLAGS', '')}"

import contextlib

import jax
import pytest
import torch

jax.config.update("jax_num_cpu_devices", 4)
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--every-sample", action="store_true", help="run the costly op checks on all samples of a row")


@pytest.fixture
def every_sample(request):
    return request.config.getoption("--every-sample")


@pytest.fixture
def compilations():
    """`with compilations() as seen:` lists the programs that JAX lowers inside the block."""

    @contextlib.contextmanager
    def watch():
        seen = []

        def listener(event, duration, **details):
            if event.endswith("jaxpr_to_mlir_module_duration"):
                seen.append(details.get("fun_name", event))

        jax.monitoring.register_event_duration_secs_listener(listener)
        try:
            yield seen
        finally:
            jax.monitoring.unregister_event_duration_listener(listener)

    return watch
