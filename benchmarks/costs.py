"""What a step's time hides: dispatch, compilation and memory. Every figure comes from a fresh process."""

import contextlib
import dataclasses
import resource
import statistics
import sys
import tempfile
import time
import warnings

import numpy as np

from benchmarks import peers
from benchmarks.peers import COMPILED, EAGER, PYTORCH, Missing, Process

_CHAIN = 1000


def each_peer(names, function, *arguments, **environment):
    row = {}
    for peer in names:
        with Process(**environment) as process:
            try:
                row[peer] = process(function, peer, *arguments)
            except Missing as reason:
                row[peer] = str(reason)
    return row


def rows_of(by_peer):
    """From a dict of figures for each peer, to a dict of peers for each figure."""
    labels = dict.fromkeys(label for row in by_peer.values() if isinstance(row, dict) for label in row)
    return {
        label: {peer: row.get(label) if isinstance(row, dict) else row for peer, row in by_peer.items()}
        for label in labels or ["all"]
    }


def _alternating(names, function, device):
    """`rows_of` of a quick measurement, which the peers take turns to repeat."""
    rounds = {peer: [] for peer in names}
    with contextlib.ExitStack() as stack:
        processes = {peer: stack.enter_context(Process()) for peer in names}
        for peer, process in [*processes.items()] * 7:
            try:
                rounds[peer].append(process(function, peer, device))
            except Missing as reason:
                rounds[peer].append(str(reason))

    def median(found):
        reasons = [each for each in found if isinstance(each, str)]
        return reasons[0] if reasons else {key: statistics.median(each[key] for each in found) for key in found[0]}

    return rows_of({peer: median(found) for peer, found in rounds.items()})


def _microseconds(run, count, prepare=lambda: None):
    times = []
    for _ in range(30):  # all but the last few are for eagergrad to compile and fuse what recurs
        prepared = prepare()
        began = time.perf_counter()
        run(prepared)
        times.append(time.perf_counter() - began)
    return 1e6 * statistics.median(times[-3:]) / count


def _chain(multiply, x, factor):
    for _ in range(_CHAIN):
        x = multiply(x, factor)
    return x


def _overheads(peer, device):
    if peer == peers.JIT:
        import jax

        multiply, x = jax.jit(lambda a, b: a * b), jax.device_put(np.ones(8, np.float32), jax.devices(device)[0])
        return {"op": _microseconds(lambda _: _chain(multiply, x, x).block_until_ready(), _CHAIN)}
    torch = peers.framework_of(peer)
    x, leaf = torch.ones(8, device=device), torch.ones(8, device=device, requires_grad=True)

    def recorded():
        return _chain(torch.mul, leaf, x).sum()

    return {
        "op": _microseconds(lambda _: _chain(torch.mul, x, x)[0].item(), _CHAIN),
        "recorded op": _microseconds(lambda _: recorded().item(), _CHAIN),
        "backward node": _microseconds(lambda loss: (loss.backward(), leaf.grad[0].item()), _CHAIN, recorded),
    }


def overhead(device):
    """Microseconds for each multiplication in a chain, on 8 elements."""
    return _alternating((PYTORCH, EAGER, peers.JIT), _overheads, device)


def _window_costs(peer, device):
    torch, costs = peers.framework_of(peer), {}
    for rows in (40, 4000):
        x, row = torch.zeros(rows, 4000, device=device), torch.ones(4000, device=device)

        def add_rows(_, x=x, row=row):
            for index in range(40):
                x[index] += row
                x[0, 0].item()

        costs[f"x[i] += row, {rows} rows"] = _microseconds(add_rows, 40)
        costs[f"x[i].sum(), {rows} rows"] = _microseconds(lambda _, x=x: [x[i].sum().item() for i in range(40)], 40)
        costs[f"x[:, j] = 1, {rows} rows"] = _microseconds(
            lambda _, x=x: [x[:, j].fill_(1)[0].item() for j in range(40)], 40
        )
    return dict(sorted(costs.items()))


def windows(device):
    """Microseconds for an awaited access to part of a matrix with 4000 columns."""
    return _alternating((PYTORCH, EAGER), _window_costs, device)


def _first_steps(peer, problem):
    step, wait = peers.trainer(peer, problem)
    began = time.perf_counter()
    for _ in range(3):  # a compiled step may run eagerly first, while its optimiser makes its state
        step()
    wait()
    return time.perf_counter() - began


def _cold_and_cached(peer, problem):
    with tempfile.TemporaryDirectory() as folder:
        cache = {
            "JAX_COMPILATION_CACHE_DIR": folder,
            "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
            "JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES": "-1",
        }
        return {label: each_peer((peer,), _first_steps, problem, **cache)[peer] for label in (peer, f"{peer}, cached")}


def first_step(problems):
    """Seconds for the first three steps; for a compiled step, also with what an earlier process left on disk."""
    return {
        name: each_peer((PYTORCH, EAGER), _first_steps, problem) | _cold_and_cached(COMPILED, problem)
        for name, problem in problems.items()
    }


def _peak_megabytes(peer, device):
    if device == "cpu":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    if peer == PYTORCH:
        return peers.framework_of(peer).cuda.max_memory_allocated() / 2**20
    import jax

    return jax.devices(device)[0].memory_stats()["peak_bytes_in_use"] / 2**20


def _start_up(peer, device):
    """The peak so far, once the framework has loaded what it loads on first use."""
    torch = peers.framework_of(peer)
    parameter = torch.nn.Parameter(torch.ones(2, device=device))
    parameter.sum().backward()
    torch.optim.SGD([parameter], lr=0.1).step()
    return _peak_megabytes(peer, device)


def _changing_shapes(peer, device, count):
    warnings.simplefilter("ignore")
    torch, before, began = peers.framework_of(peer), _start_up(peer, device), time.perf_counter()
    for size in range(1, count + 1):
        x = torch.tensor(np.ones((size, 8), np.float32), device=device, requires_grad=True)
        x.norm().backward()
        x.grad.tolist()
    elapsed, grown = time.perf_counter() - began, _peak_megabytes(peer, device) - before
    return {"ms per step": 1e3 * elapsed / count, f"MB grown after {count} shapes": grown}


def changing_shapes(device, count):
    """A norm and its gradient, on a new shape at every step."""
    return rows_of(each_peer((PYTORCH, EAGER), _changing_shapes, device, count))


def _training_peak(peer, problem):
    before = _start_up(peer, problem.device)
    step, _ = peers.trainer(peer, problem)
    for _ in range(5):
        step().item()
    return _peak_megabytes(peer, problem.device) - before


def memory(transformer):
    """Peak megabytes above start-up, reading the loss at each step."""
    plain = transformer.times(batch=10)
    problems = {"transformer, 10x batch": plain, "checkpointed": dataclasses.replace(plain, checkpointed=True)}
    return {name: each_peer((PYTORCH, EAGER), _training_peak, problem) for name, problem in problems.items()}
