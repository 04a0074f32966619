"""Time per training step: the peers take turns, and must agree on the losses."""

import contextlib
import statistics
import time

import numpy as np

from benchmarks import peers
from benchmarks.peers import Missing, Process

_ROUND_SECONDS = 0.15
_WARM_UP_STEPS = 60  # by then eagergrad has compiled and fused a loop of fixed shapes
_current = {}


def _start(peer, problem):
    _current.clear()
    _current["step"], _current["wait"] = peers.trainer(peer, problem)
    return [float(_current["step"]()) for _ in range(5)]


def _time(count):
    step, wait = _current["step"], _current["wait"]
    wait()
    began = time.perf_counter()
    for _ in range(count):
        step()
    wait()
    return (time.perf_counter() - began) / count


def _check_agreement(name, problem, losses):
    (reference, expected), *others = losses.items()
    for peer, found in others:
        if not np.allclose(found, expected, rtol=1e-3 if problem.dtype == "float32" else 3e-2):
            raise SystemExit(f"{name}: {peer} gives the losses {found}, but {reference} gives {expected}")


def measure(problems, names, rounds):
    """For each problem and peer: the median milliseconds per step, or why there is no figure."""
    with contextlib.ExitStack() as stack:
        processes = {peer: stack.enter_context(Process()) for peer in names}
        return {name: _measure_one(name, problem, processes, rounds) for name, problem in problems.items()}


def _measure_one(name, problem, processes, rounds):
    row, losses = dict.fromkeys(processes), {}
    for peer, process in processes.items():
        try:
            losses[peer] = process(_start, peer, problem)
        except Missing as reason:
            row[peer] = str(reason)
    if losses:
        _check_agreement(name, problem, losses)
    if peers.EAGER in losses:
        processes[peers.EAGER](_time, _WARM_UP_STEPS)
    counts = {peer: max(2, int(_ROUND_SECONDS / processes[peer](_time, 2))) for peer in losses}
    times = [{peer: processes[peer](_time, count) for peer, count in counts.items()} for _ in range(rounds)]
    print(f"timed {name}", flush=True)
    return row | {peer: 1e3 * statistics.median(each[peer] for each in times) for peer in counts}


def growth(problems, rounds):
    """How many times longer a step takes at ten times the depth, and at ten times the batch."""
    variants = {}
    for name, problem in problems.items():
        variants |= {name: problem, (name, "depth"): problem.times(depth=10), (name, "batch"): problem.times(batch=10)}
    times = measure(variants, (peers.PYTORCH, peers.EAGER), rounds)
    return {
        f"{key[0]}, 10x {key[1]}": {
            peer: figure if isinstance(figure, str) else figure / times[key[0]][peer] for peer, figure in row.items()
        }
        for key, row in times.items()
        if isinstance(key, tuple)
    }
