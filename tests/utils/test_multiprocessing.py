import copy
import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import time
from multiprocessing.reduction import ForkingPickler

import jax
import pytest
from side_by_side import matches_pytorch, outcome

import eagergrad as eg
from eagergrad._runtime.call import Call

pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def sent(value):
    return pickle.loads(ForkingPickler.dumps(value))


@matches_pytorch
def test_what_is_shared(torch):
    x = torch.arange(6.0).view(2, 3)
    row, plain = x[1], pickle.loads(pickle.dumps(x))
    yield x.is_shared(), x.share_memory_() is x, row.is_shared(), x.untyped_storage().is_shared()
    yield x.clone().is_shared(), copy.deepcopy(x).is_shared(), plain.is_shared()
    row.add_(1)
    yield x, torch.empty(0).share_memory_()
    yield [each.is_shared() for each in torch.nn.BatchNorm1d(2).share_memory().state_dict().values()]
    weight = sent(torch.nn.Parameter(torch.ones(2, dtype=torch.bfloat16)))
    yield weight, type(weight).__name__, weight.is_shared(), outcome(sent, weight * 2)
    view = sent(x.t()[1:])
    yield view, view.stride(), view.storage_offset(), view.data_ptr() == x.t()[1:].data_ptr()


def test_writes_pass_both_ways_through_a_plain_queue():
    context = multiprocessing.get_context("fork")
    there, back = context.Queue(), context.Queue()

    def child():
        column = there.get()
        column.add_(10)
        back.put(None)
        there.get()
        back.put(column.tolist())

    process = context.Process(target=child, daemon=True)
    process.start()
    x = eg.zeros(2, 2)
    there.put(x[:, 1])
    back.get(timeout=60)
    assert x.tolist() == [[0, 10], [0, 10]]
    x.mul_(2)
    there.put(None)
    assert back.get(timeout=60) == [20, 20]
    process.join()


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_is_released():
    gc.collect()
    before = len(os.listdir("/proc/self/fd"))
    tensors = [eg.ones(2).share_memory_() for _ in range(20)]
    del tensors
    assert len(os.listdir("/proc/self/fd")) <= before


def fail(index, how):
    if index == 0:
        time.sleep(60)
    elif how == "raise":
        raise ValueError("long " * 50_000 + "story")
    elif how == "exit":
        os._exit(3)
    else:
        signal.raise_signal(signal.SIGKILL)


@pytest.mark.parametrize(
    ("how", "message"), [("raise", "(?s)ValueError.*story"), ("exit", "exit code 3"), ("signal", "signal SIGKILL")]
)
def test_one_failure_ends_all(how, message):
    context = eg.multiprocessing.start_processes(fail, (how,), nprocs=2, join=False, start_method="fork")
    with pytest.raises(eg.multiprocessing.ProcessException, match=message) as caught:
        context.join()
    assert pickle.loads(pickle.dumps(caught.value)).error_index == 1
    assert not any(process.is_alive() for process in context.processes)


SCRIPT = """
import torch
import torch.multiprocessing as mp

def train(index, model):
    optimizer = torch.optim.SGD(model.parameters(), lr=1)
    model(torch.ones(2)).backward()
    optimizer.step()

if __name__ == "__main__":
    model = torch.nn.Linear(2, 1, bias=False)
    torch.nn.init.zeros_(model.weight)
    mp.spawn(train, (model.share_memory(),))
    print(hasattr(torch, "from_jax"), model.weight.tolist())
"""


def test_a_spawned_process_trains_the_parents_model(tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    command = [sys.executable, "-m", "eagergrad", "run", str(tmp_path / "train.py")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout == "True [[-1.0, -1.0]]\n", done.stderr


@pytest.mark.parametrize("start", [0, 1])
def test_a_write_leaves_the_elements_that_another_process_wrote_meanwhile(monkeypatch, tier, start):
    x, index, values, run = eg.zeros(4).share_memory_(), eg.tensor([2 - start]), eg.ones(1), Call.run
    memory = x.numpy()
    values.tolist()

    def interrupted(*arguments):
        results = jax.block_until_ready(run(*arguments))
        memory[3] = 7
        return results

    monkeypatch.setattr(Call, "run", interrupted)
    x[start:].index_copy_(0, index, values)
    assert memory.tolist() == [0, 0, 1, 7]
