"""Time whole programs as a user meets them: a new process, from start to exit, with no kernel on disk."""

import json
import os
import pathlib
import statistics
import subprocess
import sys
import time

import numpy as np

from benchmarks.peers import EAGER, PYTORCH
from benchmarks.programs import PROGRAMS

_RATIO = "time over PyTorch's"


def _run(framework, name, device):
    """The seconds that it took, and its results."""
    command = [sys.executable, "-W", "ignore", "-m", "benchmarks.programs", framework, name, device]
    environment = os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"}
    began = time.perf_counter()
    output = subprocess.check_output(command, env=environment, cwd=pathlib.Path(__file__).parents[1])
    return time.perf_counter() - began, json.loads(output)


def _measure_one(name, device, rounds):
    times = []
    for _ in range(rounds):
        try:
            theirs, expected = _run("torch", name, device)
        except subprocess.CalledProcessError:
            return {PYTORCH: "it is not installed, or lacks the device", EAGER: _run("eagergrad", name, device)[0]}
        ours, found = _run("eagergrad", name, device)
        if not np.allclose(found, expected, rtol=2e-3):
            raise SystemExit(f"{name}: eagergrad gives {found}, but PyTorch gives {expected}")
        times.append((theirs, ours, ours / theirs))
    return dict(zip((PYTORCH, EAGER, _RATIO), map(statistics.median, zip(*times, strict=True)), strict=True))


def measure(device, rounds):
    table = {name: _measure_one(name, device, rounds) for name in PROGRAMS}
    if all(_RATIO in row for row in table.values()):
        table["geometric mean"] = {_RATIO: statistics.geometric_mean(row[_RATIO] for row in table.values())}
    return table
