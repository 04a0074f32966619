"""`eagergrad --version`."""

import os
import subprocess
import sys
from types import SimpleNamespace

import jax
import pytest

import eagergrad
from eagergrad._backend import devices
from eagergrad._cli import main


def shown(**environment):
    command = [sys.executable, "-m", "eagergrad", "--version"]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True, check=True)
    return run.stdout.splitlines()


def test_it_names_both_versions_and_the_devices():
    own, others, found = shown(JAX_PLATFORMS="cpu", JAX_NUM_CPU_DEVICES="3", XLA_FLAGS="")
    assert own == f"eagergrad {eagergrad.__version__}"
    assert others.startswith(f"jax {jax.__version__}, ")
    assert found == "devices: 3 x cpu"


def test_it_says_why_jax_cannot_start():
    own, _, found = shown(JAX_PLATFORMS="no_such_platform")
    assert own == f"eagergrad {eagergrad.__version__}"
    assert found.startswith("devices: none") and "no_such_platform" in found


def test_accelerators_are_listed_by_model(monkeypatch, capsys):
    machine = {"cuda": [SimpleNamespace(device_kind="Model X")] * 2, "cpu": [SimpleNamespace(device_kind="cpu")]}
    monkeypatch.setattr(devices, "available", lambda kind: machine.get(kind, []))
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out.endswith("devices: 2 x cuda (Model X), 1 x cpu\n")
