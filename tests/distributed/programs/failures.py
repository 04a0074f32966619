"""Ranks from `spawn`, which join after they have used XLA, and then disagree, come late and leave."""

import datetime
import os
import sys
import time

import jax
import torch
import torch.distributed as dist
import torch.multiprocessing as mp
from _common import error_of, note, save


def wait_for(name):
    while not os.path.exists(os.path.join(os.environ["RESULTS"], name)):
        time.sleep(0.05)


def work(rank, port):
    model = torch.nn.Linear(2, 2, bias=False)
    torch.nn.init.constant_(model.weight, rank + 1)
    double = torch.compile(lambda x: x * 2, fullgraph=True)
    loss = double(model(torch.ones(2))).sum()
    kept = [torch.tensor([2**40]) + 1, torch.ones(2, device="cpu:1"), torch.from_jax(jax.numpy.arange(2.0))]
    kept[0].jax()
    array = jax.numpy.ones(2)
    dist.init_process_group("gloo", f"tcp://127.0.0.1:{port}", rank=rank, world_size=2)
    loss.backward()
    for each in (model.weight.grad, *kept):
        dist.all_reduce(each)
    note("kept", [model.weight.grad, *kept, str(kept[1].device), double(kept[2]), torch.from_jax(array) + kept[2]])
    dist.destroy_process_group()
    dist.init_process_group("gloo", f"file://{os.environ['RESULTS']}/meeting", rank=rank, world_size=2)

    x = torch.ones(2 + rank)
    note("shapes", [error_of(dist.all_reduce, x), x])
    note("dtypes", error_of(dist.all_reduce, torch.ones(2, dtype=torch.int32 if rank else torch.float32)))
    note("calls", error_of(dist.barrier) if rank else error_of(dist.broadcast, x, 0))
    note("async", error_of(dist.all_reduce(x, async_op=True).wait))
    note("models", error_of(torch.nn.parallel.DistributedDataParallel, torch.nn.Linear(2, 2 + rank)))
    note("compiled", [error_of(torch.compile(lambda x: dist.all_reduce(x.add_(1)), fullgraph=True), x), x])
    note("message", error_of(dist.recv if rank else dist.send, x, 1 - rank))
    dist.all_reduce(x[:2])
    note("still in step", x[:2])

    impatient = dist.new_group(timeout=datetime.timedelta(seconds=1))
    if rank == 0:
        note("late", [error_of(dist.all_reduce, x, group=impatient), error_of(dist.barrier), double(x)])
        save(rank)
    else:
        wait_for("0.json")
        save(rank)


if __name__ == "__main__":
    mp.spawn(work, (int(sys.argv[1]),), nprocs=2)
