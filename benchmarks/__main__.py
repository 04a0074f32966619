"""Measure eagergrad beside PyTorch and JAX, and write a table, JSON and a chart."""

import argparse
import dataclasses
import pathlib

from benchmarks import cold_start, costs, loading, peers, pretrained, problems, real_sizes, report, steps
from benchmarks.real_models import MODELS

PARTS = (
    "real",
    "steps",
    "programs",
    "pretrained",
    "overhead",
    "windows",
    "first-step",
    "shapes",
    "memory",
    "growth",
    "loader",
)


def _arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--device", choices=("cpu", "cuda", "tpu"), default="cpu")
    parser.add_argument("--size", choices=("small", "large"), help="default: small on a CPU, else large (bfloat16)")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peers", nargs="+", choices=peers.PEERS, default=peers.PEERS, help="for the steps")
    parser.add_argument("--workloads", nargs="+", choices=list(problems.SMALL), default=list(problems.SMALL))
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS), help="of real sizes")
    parser.add_argument("--rounds", type=int, default=7, help="turns that each peer takes (default: 7)")
    parser.add_argument("--shapes", type=int, default=200, help="steps of the loop of new shapes (default: 200)")
    parser.add_argument("--out", type=pathlib.Path, default=pathlib.Path("build/benchmarks"))
    arguments = parser.parse_args()
    if min(arguments.rounds, arguments.shapes) < 1:
        parser.error("--rounds and --shapes must be at least 1")
    return arguments


def _placed(sizes, device):
    return {name: dataclasses.replace(problem, device=device) for name, problem in sizes.items()}


def main():
    given = _arguments()
    device, size = given.device, given.size or ("small" if given.device == "cpu" else "large")
    about = report.environment(device) | {"size": size}
    # Ten times a large size would not fit in memory, so the parts that scale up start from the small ones.
    small = _placed(problems.SMALL, device)
    sized = small if size == "small" else _placed(problems.LARGE, device)
    chosen = {name: sized[name] for name in given.workloads}
    growing = {name: small[name] for name in ("mlp_small", "rnn_loop", "transformer") if name in chosen}

    tables, reference, relative = {}, None, {}
    if "real" in given.parts:
        times, peaks, starts = real_sizes.measure(given.models, given.peers, device, given.rounds)
        tables["Real sizes: milliseconds per step"] = times
        tables["Real sizes: time over the first peer's"] = report.ratios(times)[1]
        tables |= {"Real sizes: peak MB": peaks, "Real sizes: seconds for the first three steps": starts}
    if "steps" in given.parts:
        tables["Milliseconds per step"] = times = steps.measure(chosen, given.peers, given.rounds)
        reference, relative = report.ratios(times)
        if reference is not None:
            tables[f"Time over {reference}'s"] = relative
    others = {
        "programs": ("Seconds for a whole program", lambda: cold_start.measure(device, min(given.rounds, 3))),
        "pretrained": ("100 tokens of distilgpt2", lambda: pretrained.measure(device, min(given.rounds, 3))),
        "overhead": ("Microseconds per op", lambda: costs.overhead(device)),
        "windows": ("Microseconds per access", lambda: costs.windows(device)),
        "first-step": ("Seconds for the first three steps", lambda: costs.first_step(chosen)),
        "shapes": ("A new shape at every step", lambda: costs.changing_shapes(device, given.shapes)),
        "memory": ("Peak MB above start-up", lambda: costs.memory(small["transformer"])),
        "growth": ("Growth of the time per step", lambda: steps.growth(growing, given.rounds)),
        "loader": ("Loading items that take 5 ms of CPU", lambda: loading.measure(given.rounds)),
    }
    subtitle = report.write(given.out, about, tables)
    if reference is not None and len(given.peers) > 1:
        report.chart(reference, relative, subtitle, given.out / "chart.png")
    for part, (title, measure) in others.items():
        if part in given.parts:
            tables[title] = measure()
            report.write(given.out, about, tables)  # after each part, so that an interrupted run keeps them
            print(f"measured {part}", flush=True)
    print((given.out / "results.md").read_text())


if __name__ == "__main__":
    main()
