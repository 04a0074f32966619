"""The headline: time per step, peak memory and the first three steps' time, on models of real sizes."""

import contextlib
import resource
import statistics
import time

import numpy as np

from benchmarks import peers
from benchmarks.peers import Missing, Process
from benchmarks.real_models import MODELS

_SAME_MALLOC = "PyTorch, same malloc"
_TUNING = {"mmap_threshold": 2**28, "trim_threshold": 2**30, "top_pad": 2**26, "arena_max": 1, "hugetlb": 1}
_TUNED = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{name}={value}" for name, value in _TUNING.items())}
_WARM_UP_STEPS, _WARM_UP_SECONDS, _ROUND_SECONDS = 3, 3.0, 0.5
_current = {}


def _start(peer, name, device):
    torch = peers.framework_of(peer)
    model, step = MODELS[name](torch, device)
    step = torch.compile(step) if peer.endswith("compile") and name != "decoding" else step
    _current.update(torch=torch, step=step, last=list(model.parameters())[-1])
    began = time.perf_counter()
    return [step().item() for _ in range(3)], time.perf_counter() - began


def _time(least_steps, least_seconds):
    count, began = 0, time.perf_counter()
    while count < least_steps or time.perf_counter() - began < least_seconds:
        _current["step"]()
        count += 1
    _current["last"].detach().sum().item()
    return (time.perf_counter() - began) / count


def _peak_megabytes(device):
    if device == "cpu":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10
    return _current["torch"].accelerator.max_memory_allocated() / 2**20


def _measure_one(name, names, device, rounds):
    with contextlib.ExitStack() as stack:
        processes, starts, missing = {}, {}, {}
        for peer in names:
            process = stack.enter_context(Process(**_TUNED if peer == _SAME_MALLOC else {}))
            try:
                starts[peer] = process(_start, peer, name, device)
                process(_time, _WARM_UP_STEPS, 0)
                process(_time, 1, _WARM_UP_SECONDS)
                processes[peer] = process
            except Missing as reason:
                missing[peer] = str(reason)
        for peer in processes:
            found, expected = starts[peer][0], next(iter(starts.values()))[0]
            # A deep network magnifies rounding from its second step on.
            if not np.allclose(found, expected, rtol=[1e-3 if device == "cpu" else 2e-2, 5e-2, 5e-2]):
                raise SystemExit(f"{name}: {peer} gives the losses {found}, but the first peer gives {expected}")
        turns = [{peer: each(_time, 2, _ROUND_SECONDS) for peer, each in processes.items()} for _ in range(rounds)]
        rows = (
            {peer: 1e3 * statistics.median(turn[peer] for turn in turns) for peer in processes},
            {peer: each(_peak_megabytes, device) for peer, each in processes.items()},
            {peer: starts[peer][1] for peer in processes},
        )
    print(f"timed {name}", flush=True)
    return [{peer: (row | missing)[peer] for peer in names} for row in rows]


def measure(models, chosen_peers, device, rounds):
    """Tables of milliseconds per step, peak megabytes, and seconds for the first three steps."""
    names = [peer for peer in chosen_peers if not peer.startswith("jax")]
    if device == "cpu" and peers.PYTORCH in names:
        names.insert(names.index(peers.PYTORCH) + 1, _SAME_MALLOC)
    rows = [_measure_one(model, names, device, rounds) for model in models]
    return [dict(zip(models, table, strict=True)) for table in zip(*rows, strict=True)]
