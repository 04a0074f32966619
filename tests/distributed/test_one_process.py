"""What needs no second process: bad arguments, a group of one, and `DataParallel`."""

import copy
import datetime
import socket

import numpy as np
import pytest
import torch

import eagergrad as eg
import eagergrad.distributed as dist
from eagergrad._cli import main
from eagergrad.distributed._rendezvous import free_port


@pytest.fixture
def alone():
    dist.init_process_group(init_method="tcp://127.0.0.1:0", rank=0, world_size=1)
    yield
    dist.destroy_process_group()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--nproc-per-node", "0"], "gives no process"),
        (["--nproc-per-node", "many"], "gives no process"),
        (["--nnodes", "2", "--node-rank", "2"], "below --nnodes"),
        (["--master-port", "70000"], "from 1 to 65535"),
        (["--nnodes", "2", "--standalone"], "one node"),
    ],
)
def test_the_launcher_refuses_bad_options(options, message, capsys):
    with pytest.raises(SystemExit):
        main(["run", *options, __file__])
    assert message in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({}, ValueError, "environment variable RANK expected"),
        ({"backend": "mpi"}, ValueError, "Invalid backend: 'mpi'"),
        ({"timeout": 5}, TypeError, "datetime.timedelta"),
        ({"init_method": "udp://127.0.0.1:1"}, RuntimeError, "No rendezvous handler"),
        ({"init_method": "tcp://127.0.0.1:1"}, ValueError, "rank parameter missing"),
        ({"init_method": "tcp://127.0.0.1?rank=0&world_size=1"}, ValueError, "port number missing"),
        ({"rank": 2, "world_size": 2}, ValueError, "Invalid rank 2"),
    ],
)
def test_init_process_group_refuses_bad_arguments(arguments, error, message, monkeypatch):
    monkeypatch.delenv("RANK", raising=False)
    with pytest.raises(error, match=message):
        dist.init_process_group(**arguments)
    assert not dist.is_initialized()


def test_a_taken_port_and_an_absent_rank_0_are_errors():
    brief = {"world_size": 2, "timeout": datetime.timedelta(seconds=0.1)}
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(dist.DistNetworkError, match="cannot listen"):
        dist.init_process_group("gloo", f"tcp://127.0.0.1:{taken.getsockname()[1]}", rank=0, **brief)
    with pytest.raises(dist.DistStoreError, match="waiting for rank 0"):
        dist.init_process_group("gloo", f"tcp://127.0.0.1:{free_port()}", rank=1, **brief)


def test_a_group_of_one_changes_no_value(alone):
    x, model = eg.tensor([-0.0, float("nan")]), eg.nn.parallel.DistributedDataParallel(eg.nn.Linear(2, 1))
    dist.broadcast(x, 0)
    eg.compile(lambda x: dist.all_reduce(x), fullgraph=True)(x)
    model(eg.ones(2)).backward()
    assert str(x.tolist()) == "[-0.0, nan]" and model.module.weight.grad.tolist() == [[1, 1]]
    assert list(model.state_dict()) == ["module.weight", "module.bias"]
    group = dist.new_group()
    dist.destroy_process_group(group)
    with pytest.raises(ValueError, match="has been destroyed"):
        dist.barrier(group)
    with pytest.raises(RuntimeError, match=r"Cannot use ReduceOp\.BAND"):
        dist.all_reduce(x, dist.ReduceOp.BAND)


def test_fully_shard_frees_a_layer_between_its_passes_and_refuses_a_tie_across_calls(alone):
    from eagergrad.distributed.fsdp import fully_shard

    model, seen = eg.nn.Sequential(eg.nn.Linear(2, 2), eg.nn.Linear(2, 2)), []
    expected = model[1].weight.sum(0).tolist()
    model[1].register_forward_pre_hook(lambda layer, args: seen.append(layer.weight))
    model[0].register_forward_hook(lambda layer, args, output: seen.append(output))
    fully_shard(model[1])
    loss = fully_shard(model)(eg.ones(2)).sum()
    with pytest.raises(RuntimeError, match="fully_shard has freed"):
        seen[1].tolist()
    assert eg.autograd.grad(loss, seen[0])[0].tolist() == pytest.approx(expected)

    tied = eg.nn.Sequential(eg.nn.Linear(2, 2), eg.nn.Linear(2, 2))
    tied[1].weight = tied[0].weight
    fully_shard(tied[0])
    with pytest.raises(ValueError, match="shared with a module that was sharded before"):
        fully_shard(tied)


@pytest.mark.parametrize("batch", [4, 3])
def test_data_parallel_shards_the_batch_and_gives_the_whole_batchs_results(batch):
    module, layouts = eg.nn.Sequential(eg.nn.Linear(3, 2), eg.nn.BatchNorm1d(2)), []
    module[0].weight.data = eg.tensor([[1.0, -2, 0.5], [-1, 0.5, 2]])  # a column that hardly varies magnifies rounding
    reference = torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.BatchNorm1d(2))
    reference.load_state_dict({name: torch.tensor(each.tolist()) for name, each in module.state_dict().items()})
    model, x = copy.deepcopy(eg.nn.DataParallel(module, ["cpu:0", "cpu:1"])), np.float32(np.eye(batch, 3) + 1)
    model.module[0].register_forward_hook(lambda *call: layouts.append(call[2].jax().addressable_data(0).shape))
    found = []
    for package, network in ((eg, model), (torch, reference)):
        output = network(package.tensor(x))
        output[0].exp().sum().backward()
        found.append([output, *(each.grad for each in network.parameters()), *network.buffers()])
    assert layouts == [(2, 2) if batch == 4 else (3, 2)]
    for ours, theirs in zip(*found, strict=True):
        assert len(ours.jax().devices()) == 1
        np.testing.assert_allclose(ours.tolist(), theirs.tolist(), rtol=1e-3, atol=1e-4)
