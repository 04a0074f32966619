"""Tables, JSON and a chart. A table maps rows to columns to a figure, or to the reason why there is none."""

import contextlib
import importlib.metadata
import json
import os
import pathlib
import platform
import statistics

from benchmarks.peers import Missing, Process


def _accelerator(device):
    import jax

    return jax.devices(device)[0].device_kind


def environment(device):
    cpuinfo = pathlib.Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    model = next((line.partition(":")[2].strip() for line in lines if line.startswith("model name")), None)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    found = {"device": device, "cpu": f"{model or platform.machine()}, {cores} cores"}
    if device != "cpu":
        with Process() as process:
            try:
                found["accelerator"] = process(_accelerator, device)
            except Missing as reason:
                raise SystemExit(f"JAX has no {device} device here: {reason}") from None
    found["python"] = platform.python_version()
    for package in ("eagergrad", "jax", "torch"):
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            found[package] = importlib.metadata.version(package)
    return found


def ratios(times):
    """Each time over that of the first peer that ran everything, and each complete column's geometric mean."""
    columns = list(next(iter(times.values())))
    complete = [peer for peer in columns if all(isinstance(row[peer], float) for row in times.values())]
    if not complete:
        return None, {}
    table = {
        name: {peer: time / row[complete[0]] if isinstance(time, float) else time for peer, time in row.items()}
        for name, row in times.items()
    }
    means = {peer: statistics.geometric_mean(row[peer] for row in table.values()) for peer in complete}
    return complete[0], table | {"geometric mean": means}


def _cell(figure):
    if isinstance(figure, float):
        return f"{figure:.0f}" if figure >= 100 else f"{figure:.1f}" if figure >= 10 else f"{figure:.2f}"
    return "" if figure is None else "missing"


def markdown(title, table):
    columns = list(dict.fromkeys(column for row in table.values() for column in row))
    lines = [f"### {title}", "", f"| | {' | '.join(columns)} |", "|---" + "|--:" * len(columns) + "|"]
    lines += [f"| {name} | {' | '.join(_cell(row.get(c)) for c in columns)} |" for name, row in table.items()]
    reasons = {f"- {c} is missing: {why}" for row in table.values() for c, why in row.items() if isinstance(why, str)}
    return "\n".join([*lines, "", *sorted(reasons)]).rstrip() + "\n"


def chart(reference, table, subtitle, path):
    try:
        from matplotlib.figure import Figure
    except ImportError:
        print("No chart: matplotlib is not installed.")
        return
    axes = Figure(figsize=(9, 4.2), layout="constrained").subplots()
    shown = [peer for peer in next(iter(table.values())) if peer != reference]
    for number, peer in enumerate(shown):
        bars = [(at, row[peer]) for at, row in enumerate(table.values()) if isinstance(row.get(peer), float)]
        places = [at + (number - (len(shown) - 1) / 2) * 0.8 / len(shown) for at, _ in bars]
        axes.bar(places, [ratio - 1 for _, ratio in bars], 0.8 / len(shown), bottom=1, label=peer)
    axes.axhline(1, color="black", linewidth=0.8)
    axes.set_yscale("log")
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_xticks(range(len(table)), list(table), fontsize=8)
    axes.set_ylabel(f"time per step over {reference}'s (lower is faster)")
    axes.set_title(subtitle, fontsize=8)
    axes.legend(fontsize=8, ncols=len(shown))
    axes.figure.savefig(path, dpi=110)


def write(folder, about, tables):
    folder.mkdir(parents=True, exist_ok=True)
    subtitle = ", ".join(f"{name} {value}" for name, value in about.items())
    text = "\n".join([f"{subtitle}\n", *(markdown(title, table) for title, table in tables.items())])
    (folder / "results.md").write_text(text)
    (folder / "results.json").write_text(json.dumps({"environment": about, "tables": tables}, indent=1))
    return subtitle
