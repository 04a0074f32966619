"""Time and peak memory of causal attention, forward and backward, beside PyTorch. Each figure has a fresh process."""

import argparse
import contextlib
import importlib
import time

from benchmarks import costs, peers, report
from benchmarks.peers import EAGER, PYTORCH

_WIDTH = 64
# Peers that force a kernel, by the name of its `SDPBackend`.
_FORCED = {"eagergrad, blockwise": "EFFICIENT_ATTENTION", "eagergrad, whole matrix": "MATH"}


def _costs(peer, device, heads, length, seconds):
    torch, start_up = peers.framework_of(peer), costs._start_up(peer, device)
    attention = importlib.import_module(f"{torch.__name__}.nn.attention")
    dtype = torch.float32 if device == "cpu" else torch.bfloat16
    inputs = [torch.randn(1, heads, length, _WIDTH, device=device, dtype=dtype, requires_grad=True) for _ in range(3)]
    forced = getattr(attention.SDPBackend, _FORCED[peer]) if peer in _FORCED else None
    times = []
    with contextlib.nullcontext() if forced is None else attention.sdpa_kernel(forced):
        while len(times) < 2 or sum(times[1:]) < seconds:
            began = time.perf_counter()
            out = torch.nn.functional.scaled_dot_product_attention(*inputs, is_causal=True)
            sum(grad[0, 0, 0, 0] for grad in torch.autograd.grad(out.sum(), inputs)).item()
            times.append(time.perf_counter() - began)
    peak = costs._peak_megabytes(peer, device)
    return {
        "ms, first step": 1e3 * times[0],
        "ms, best later step": 1e3 * min(times[1:]),
        "peak MB": peak,
        "peak MB above start-up": peak - start_up,
    }


def measure(device="cpu", heads=4, length=16384, seconds=1.0, names=(PYTORCH, EAGER)):
    """The figures of each peer, and eagergrad's over PyTorch's. The target for peak memory is 2."""
    table = costs.rows_of(costs.each_peer(names, _costs, device, heads, length, seconds))
    for row in table.values():
        if all(isinstance(row.get(peer), float) for peer in (PYTORCH, EAGER)) and row[PYTORCH]:
            row["ratio"] = row[EAGER] / row[PYTORCH]
    return table


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.long_attention", description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda", "tpu"), default="cpu")
    parser.add_argument("--heads", type=int, default=4, help=f"each of width {_WIDTH} (default: 4)")
    parser.add_argument("--lengths", type=int, nargs="+", default=[16384], help="in tokens (default: 16384)")
    parser.add_argument("--seconds", type=float, default=1.0, help="to spend after each first step (default: 1)")
    parser.add_argument("--kernels", action="store_true", help="also force each kernel, to see where one pays")
    given = parser.parse_args()
    if min(given.heads, *given.lengths) < 1:
        parser.error("--heads and --lengths must be at least 1")
    names = (PYTORCH, EAGER, *(_FORCED if given.kernels else ()))
    for length in given.lengths:
        table = measure(given.device, given.heads, length, given.seconds, names)
        print(report.markdown(f"Causal attention over {length} tokens, with {given.heads} heads", table), flush=True)


if __name__ == "__main__":
    main()
