"""Which of JAX's backends each device name stands for. The accelerators are mocks."""

import os
import subprocess
import sys
import types
from pathlib import Path

import jax
import pytest

import eagergrad as eg
from eagergrad._backend import devices


class Gpu:
    platform, compute_capability = "gpu", "gfx90a"


@pytest.fixture
def backends(monkeypatch):
    """Call it with the devices of each backend that JAX is to have."""

    def forget():
        for cached in (devices._resolve, devices.to_jax, devices.placement):
            cached.cache_clear()

    def install(platforms=None, **present):
        def local_devices(backend=None):
            if backend not in (None, *present):
                raise RuntimeError(f"Unknown backend {backend}")
            return present[backend or next(iter(present))]

        config = types.SimpleNamespace(values={"jax_platforms": platforms})
        monkeypatch.setattr(devices, "jax", types.SimpleNamespace(local_devices=local_devices, config=config))
        forget()

    yield install
    forget()


@pytest.mark.parametrize(("backend", "name"), [("cuda", "cuda"), ("rocm", "cuda"), ("oneapi", "xpu")])
def test_each_makers_gpu_has_pytorchs_name(backends, backend, name):
    gpus = [Gpu(), Gpu()]
    backends(**{backend: gpus}, cpu=jax.local_devices())
    assert (getattr(eg, name).device_count(), eg.cuda.is_available()) == (2, name == "cuda")
    assert eg.accelerator.current_accelerator() == eg.device(name)
    assert devices.to_jax(devices.resolve(f"{name}:1")) is gpus[1]
    assert devices.of_sharding(types.SimpleNamespace(device_set={gpus[1]})) == eg.device(name, 1)


@pytest.mark.parametrize(("reported", "expected"), [("8.6", (8, 6)), ("gfx90a", (9, 0)), ("gfx1100", (11, 0))])
def test_the_capability_of_either_makers_gpu(backends, reported, expected):
    backends(rocm=[types.SimpleNamespace(compute_capability=reported)])
    assert eg.cuda.get_device_capability() == expected


def test_a_missing_cpu_backend_is_explained(backends):
    backends("cuda", cuda=[Gpu()])
    with pytest.raises(RuntimeError, match=r"no CPU backend.*set JAX_PLATFORMS=cuda,cpu"):
        eg.tensor([1.0]).jax()


@pytest.mark.parametrize(("platforms", "reason"), [(None, "finds no such device"), ("cpu", "JAX_PLATFORMS=cpu leaves")])
def test_a_missing_gpu_is_explained(backends, platforms, reason):
    backends(platforms, cpu=jax.local_devices())
    with pytest.raises(RuntimeError, match=rf"{reason}.*jax\[cuda13\]"):
        eg.ones(1, device="cuda")


def test_a_process_whose_only_backend_cannot_start():
    finished = subprocess.run(
        [sys.executable, "-c", "import eagergrad; assert not eagergrad.cuda.is_available(); eagergrad.ones(2).jax()"],
        cwd=Path(eg.__path__[0]).parent,
        env=os.environ | {"JAX_PLATFORMS": "cuda", "CUDA_VISIBLE_DEVICES": ""},
        capture_output=True,
        text=True,
        timeout=120,
    )
    error = finished.stderr.splitlines()[-1]
    assert error.startswith("RuntimeError: Device 'cpu' is not available") and "JAX_PLATFORMS" in error
