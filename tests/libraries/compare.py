"""Run each job in jobs/ on PyTorch and through `eagergrad run --rng pytorch`, and compare what they report."""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ON_PYTORCH, ON_EAGERGRAD = [HERE / "on_pytorch.py"], ["-m", "eagergrad", "run", "--rng", "pytorch"]


def commands(launcher, job):
    """Each process's arguments and variables. A job whose name ends in `_ranks` is launched as two, on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    if not job.stem.endswith("_ranks"):
        return [([*launcher, job], {})]
    if launcher is ON_EAGERGRAD:
        return [([*launcher, "--nproc-per-node", "2", job], {})]
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    shared |= {"GROUP_RANK": "0", "TORCHELASTIC_RUN_ID": "none", "OMP_NUM_THREADS": "1"}
    return [([*launcher, job], shared | {"RANK": rank, "LOCAL_RANK": rank}) for rank in "01"]


def results(launcher, job):
    """What the job reports, by name."""
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.jsonl")
        report.touch()
        environment = os.environ | {"LIBRARY_JOB_REPORT": str(report)}

        def run(command):
            arguments, variables = [sys.executable, *command[0]], environment | command[1]
            return subprocess.run(arguments, cwd=folder, env=variables, capture_output=True, text=True, timeout=1200)

        with ThreadPoolExecutor() as pool:
            errors = [each.stderr for each in pool.map(run, commands(launcher, job)) if each.returncode]
        if errors:
            raise RuntimeError(f"it fails on {'PyTorch' if launcher is ON_PYTORCH else 'eagergrad'}:\n{errors[0]}")
        return dict(map(json.loads, report.read_text().splitlines()))


def agree(ours, theirs):
    if isinstance(ours, str) or isinstance(theirs, str):
        return ours == theirs
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-3, atol=1e-4)


def problems(job):
    try:
        ours, theirs = results(ON_EAGERGRAD, job), results(ON_PYTORCH, job)
    except (RuntimeError, subprocess.TimeoutExpired) as error:
        return [str(error)]
    if not theirs or ours.keys() != theirs.keys():
        return [f"it reports {list(ours)}, and on PyTorch {list(theirs)}"]
    differing = [name for name in theirs if not agree(ours[name], theirs[name])]
    return [f"{name}: {ours[name]!s:.300}, and on PyTorch {theirs[name]!s:.300}" for name in differing]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="only the jobs whose names contain one of these")
    parser.add_argument("--processes", type=int, default=min(4, os.cpu_count()), help="how many jobs run at once")
    arguments = parser.parse_args()
    jobs = sorted(HERE.glob("jobs/[!_]*.py"))
    jobs = [job for job in jobs if any(name in job.stem for name in arguments.names or [""])]
    failed = 0
    with ThreadPoolExecutor(arguments.processes) as pool:
        for job, found in zip(jobs, pool.map(problems, jobs), strict=True):
            print(f"{job.stem}: {'FAILED' if found else 'matches'}", *found, sep="\n  ", flush=True)
            failed += bool(found)
    print(f"{len(jobs) - failed} passed, {failed} failed")
    return int(failed > 0 or not jobs)


if __name__ == "__main__":
    sys.exit(main())
