"""`eagergrad run --nproc-per-node N`: start this node's ranks with torchrun's variables, and end them together."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from typing import Any

import eagergrad

# The reading end of a pipe that only the launcher can write to, and that so closes however the launcher ends.
_LIFELINE = "EAGERGRAD_LAUNCHER_PIPE"
_USUAL_PORT = 29500
_POLL_SECONDS = 0.02
_SECONDS_TO_END = 5


def declare(parser: argparse.ArgumentParser) -> None:
    options = parser.add_argument_group("several processes, as with torchrun")

    def add(name: str, **details: Any) -> None:
        options.add_argument(*dict.fromkeys([f"--{name}", f"--{name.replace('-', '_')}"]), **details)

    add("nproc-per-node", metavar="N", help="start N ranks here; or one for each `gpu` or `cpu`; or `auto`")
    add("nnodes", type=int, metavar="N", help="the number of machines (default: 1)")
    add("node-rank", type=int, metavar="I", help="this machine's number, from 0")
    add("master-addr", metavar="HOST", help="the address of machine 0 (default: 127.0.0.1)")
    add("master-port", type=int, metavar="PORT", help=f"its port (default: a free one; {_USUAL_PORT} with --nnodes)")
    add("standalone", action="store_true", default=None, help="one machine, which is the default")


def is_wanted(arguments: argparse.Namespace) -> bool:
    names = ("nproc_per_node", "nnodes", "node_rank", "master_addr", "master_port", "standalone")
    return any(getattr(arguments, name) is not None for name in names)


def _process_count(arguments: argparse.Namespace) -> int:
    wanted = arguments.nproc_per_node or "1"
    accelerators = eagergrad.accelerator.device_count() if wanted in ("gpu", "auto") else 0
    counts = {"gpu": accelerators, "cpu": os.cpu_count(), "auto": accelerators or os.cpu_count()}
    count = int(wanted) if wanted.isdecimal() else counts.get(wanted)
    if not count:
        arguments.refuse(f"--nproc-per-node {wanted} gives no process: expected a number above 0, gpu, cpu or auto")
    return count or 0


def _environments(arguments: argparse.Namespace) -> list[dict[str, str]]:
    from eagergrad.distributed._rendezvous import free_port

    count, node, port = _process_count(arguments), arguments.node_rank or 0, arguments.master_port
    nodes = 1 if arguments.nnodes is None else arguments.nnodes
    if not 0 <= node < nodes:
        arguments.refuse(f"--node-rank must be at least 0 and below --nnodes, but they are {node} and {nodes}")
    if port is not None and not 0 < port < 2**16:
        arguments.refuse(f"--master-port must be from 1 to 65535, but is {port}")
    if nodes > 1 and arguments.standalone:
        arguments.refuse("--standalone means one node")
    shared = {
        "MASTER_ADDR": arguments.master_addr if nodes > 1 and arguments.master_addr else "127.0.0.1",
        "MASTER_PORT": port or (_USUAL_PORT if nodes > 1 else free_port()),
        "WORLD_SIZE": nodes * count,
        "LOCAL_WORLD_SIZE": count,
        "GROUP_RANK": node,
        "GROUP_WORLD_SIZE": nodes,
        "ROLE_NAME": "default",
        "ROLE_WORLD_SIZE": nodes * count,
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_RESTART_COUNT": 0,
        "TORCHELASTIC_MAX_RESTARTS": 0,
    }
    defaults = {"OMP_NUM_THREADS": "1"} if count > 1 else {}
    ranks = [{"LOCAL_RANK": i, "RANK": node * count + i, "ROLE_RANK": node * count + i} for i in range(count)]
    return [{**defaults, **os.environ, **{k: str(v) for k, v in (shared | own).items()}} for own in ranks]


def launch(arguments: argparse.Namespace, run_arguments: Sequence[str]) -> int:
    """Run `eagergrad run` with these arguments in each rank. The status is that of the first to fail."""
    environments, signals = _environments(arguments), []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) is not signal.SIG_IGN or number is signal.SIGINT:  # as under nohup
            signal.signal(number, lambda number, frame: signals.append(number))
    lifeline, _ = os.pipe()
    ranks: dict[str, subprocess.Popen[bytes]] = {}
    try:
        for environment in environments:
            # In a session of its own, a rank gets each signal once, and can be ended with all that it has started.
            ranks[environment["RANK"]] = subprocess.Popen(
                [sys.executable, "-m", "eagergrad", "run", *run_arguments],
                env=environment | {_LIFELINE: str(lifeline)},
                pass_fds=[lifeline],
                start_new_session=True,
            )
        while not signals:
            codes = {rank: process.poll() for rank, process in ranks.items()}
            if failures := {rank: code for rank, code in codes.items() if code}:
                break
            if None not in codes.values():
                return 0
            time.sleep(_POLL_SECONDS)
    finally:
        if any(process.poll() != 0 for process in ranks.values()):
            _end(list(ranks.values()), signals[0] if signals else signal.SIGTERM)
    if signals:
        return 128 + signals[0]
    for rank, code in failures.items():
        how = f"exited with status {code}" if code > 0 else f"was ended by signal {-code} ({signal.strsignal(-code)})"
        print(f"eagergrad run: rank {rank} (pid {ranks[rank].pid}) {how}", file=sys.stderr)
    code = min(failures.values())  # a signal is more likely the cause than its effect
    return code if code > 0 else 128 - code


def _end(processes: Sequence[subprocess.Popen[bytes]], number: int) -> None:
    for each in (number, signal.SIGKILL):
        for process in processes:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, each)
        deadline = time.monotonic() + _SECONDS_TO_END
        while any(process.poll() is None for process in processes) and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)


def set_up_rank() -> None:
    """If a launcher started this process: print whole lines as they come, and do not outlive the launcher."""

    def watch(lifeline: int) -> None:
        os.read(lifeline, 1)
        os.killpg(0, signal.SIGKILL)

    if _LIFELINE in os.environ:
        for stream in (sys.stdout, sys.stderr):  # so that the ranks do not cut into each other's lines
            stream.reconfigure(line_buffering=True, write_through=False)  # type: ignore[union-attr]
        threading.Thread(target=watch, args=(int(os.environ.pop(_LIFELINE)),), daemon=True).start()
