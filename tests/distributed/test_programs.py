"""Whole programs on several ranks, beside PyTorch's gloo backend. Each is launched once, and checks many things."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from eagergrad.distributed._rendezvous import free_port

PROGRAMS = Path(__file__).with_name("programs")
RUN = [sys.executable, "-m", "eagergrad", "run"]


def start(command, folder, **variables):
    folder.mkdir(exist_ok=True)
    variables = {"RESULTS": str(folder), "XDG_CACHE_HOME": str(folder), **variables}
    command = list(map(str, command))
    return subprocess.Popen(
        command, env=os.environ | variables, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )


def results(processes, folder):
    """What each rank found."""
    try:
        for process in processes:
            errors = process.communicate(timeout=500)[1]
            assert process.returncode == 0, errors
    finally:
        for process in processes:
            process.terminate()
    return [json.loads(path.read_text()) for path in sorted(folder.glob("*.json"))]


def on_pytorch(program, count, folder):
    shared = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port()), "WORLD_SIZE": str(count)}
    command = [sys.executable, PROGRAMS / program]
    return results([start(command, folder, RANK=str(rank), **shared) for rank in range(count)], folder)


def assert_close(ours, theirs, name=""):
    if isinstance(theirs, dict):
        assert ours.keys() >= theirs.keys(), name
        for key in theirs:
            assert_close(ours[key], theirs[key], f"{name}/{key}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), name
        for pair in zip(ours, theirs, strict=True):
            assert_close(*pair, name)
    elif isinstance(theirs, float):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, err_msg=name)
    else:
        assert ours == theirs, name


def test_collectives_give_pytorchs_results(tmp_path):
    ours = results([start([*RUN, "--nproc-per-node", 3, PROGRAMS / "collectives.py"], tmp_path)], tmp_path)
    assert len(ours) == 3
    assert_close(ours, on_pytorch("collectives.py", 3, tmp_path / "pytorch"))


def test_two_nodes_train_as_one_process_does(tmp_path):
    options = ["--nnodes", 2, "--nproc_per_node", 1, "--master-addr", "127.0.0.1", "--master-port", free_port()]
    nodes = [start([*RUN, *options, "--node-rank", node, PROGRAMS / "training.py"], tmp_path) for node in range(2)]
    ours = results(nodes, tmp_path)
    assert len(ours) == 2
    for found in ours:
        for name, expected in {
            "ddp": "one process",
            "compiled step": "one process",
            "compiled module": "one process",
            "sync batch norm": "one process with batch norm",
            "compiled sync batch norm": "one process with batch norm",
            "uneven batch": "whole batch",
            "fully_shard": "one process with adam",
            "full state": "its weights",
        }.items():
            assert_close(found[name], found[expected], name)
        assert 0.45 < found["share of the state"] < 0.55
        assert "lacks saving a DTensor" in found["saving shards"] and "Inplace update" in found["writing to a shard"]
    assert_close(ours, on_pytorch("training.py", 2, tmp_path / "pytorch"))


def test_spawned_ranks_keep_their_tensors_and_report_disagreements(tmp_path):
    process = start([*RUN, PROGRAMS / "failures.py", free_port()], tmp_path, JAX_NUM_CPU_DEVICES="2")
    ours = results([process], tmp_path)
    assert len(ours) == 2
    for rank, found in enumerate(ours):
        assert found["kept"] == [[[4, 4], [4, 4]], [2**41 + 2], [2, 2], [0, 2], "cpu:1", [0, 4], [1, 3]]
        for message, values in (found["shapes"], found["compiled"]):
            assert "rank 0: all_reduce(float32[2]" in message and "rank 1: all_reduce(float32[3]" in message
            assert values == [1] * (2 + rank)
        assert all("DistBackendError: Detected mismatch" in found[name] for name in ("dtypes", "calls", "async"))
        assert "DDP expects same model across all ranks" in found["models"]
        assert found["still in step"] == [2, 2]
    assert "expected 3 elements" in ours[1]["message"] and "has 2 elements" in ours[1]["message"]
    late, later, local = ours[0]["late"]
    assert "Timed out waiting 1000ms for all_reduce" in late and "earlier collective failed" in later
    assert local == [4, 4]


ENDLESS = """
import os, sys, time, torch, torch.distributed as dist
if sys.argv[1] == "talk":
    dist.init_process_group()
    dist.barrier()
if sys.argv[1] == "raise" and os.environ["RANK"] == "1":
    raise ValueError("the cause")
sys.stdout.write(f"{os.environ['RANK']} {os.getpid()}\\n")
while True:
    dist.barrier() if sys.argv[1] == "talk" else time.sleep(1)
"""


def endless(folder, mode, *options):
    (folder / "endless.py").write_text(ENDLESS)
    return start([*RUN, *(options or ["--nproc-per-node", 2]), folder / "endless.py", mode], folder)


def next_pids(launcher, count):
    return [int(line.split()[1]) for line in sorted(launcher.stdout.readline() for _ in range(count))]


def listening_addresses(pid):
    sockets = {os.readlink(each) for each in Path(f"/proc/{pid}/fd").iterdir()}
    tables = [path for path in (Path("/proc/net/tcp"), Path("/proc/net/tcp6")) if path.exists()]
    rows = [line.split() for table in tables for line in table.read_text().splitlines()[1:]]
    return [row[1].split(":")[0] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]


def test_killing_a_rank_ends_the_other_even_on_another_node(tmp_path):
    options = ["--nnodes", 2, "--master-port", free_port(), "--node-rank"]
    nodes = [endless(tmp_path, "talk", *options, node) for node in range(2)]
    try:
        (victim,), _ = (next_pids(node, 1) for node in nodes)
        if sys.platform == "linux":
            assert not any(set(address) == {"0"} for address in listening_addresses(victim))  # on every interface
        os.kill(victim, signal.SIGKILL)
        errors = [node.communicate(timeout=10)[1] for node in nodes]
    finally:
        for node in nodes:
            node.kill()
    assert nodes[0].returncode == 128 + signal.SIGKILL and f"rank 0 (pid {victim}) was ended by signal 9" in errors[0]
    assert nodes[1].returncode == 1 and "barrier failed, as it does when a rank has ended" in errors[1]


def test_a_failing_rank_ends_the_others_and_shows_its_error(tmp_path):
    launcher = endless(tmp_path, "raise")
    errors = launcher.communicate(timeout=100)[1]  # which also waits for the ranks, since they hold its pipes
    assert launcher.returncode == 1 and "ValueError: the cause" in errors and "eagergrad run: rank 1 " in errors


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_ranks_end_with_their_launcher(tmp_path, number, status):
    launcher = endless(tmp_path, "sleep")
    next_pids(launcher, 2)
    launcher.send_signal(number)
    launcher.communicate(timeout=10)
    assert launcher.returncode == status
