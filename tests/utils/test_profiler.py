import gzip
import json

import pytest
from side_by_side import matches_pytorch

import eagergrad as eg
from eagergrad._autograd import engine
from eagergrad._core.kernel import Kernel
from eagergrad._runtime import queue
from eagergrad.profiler import profile, record_function


class Double(eg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x * 2

    @staticmethod
    def backward(ctx, grad):
        return grad * 2


def test_ops_blocks_and_backward_nodes_nest():
    x, w = eg.ones(4, 3), eg.ones(3, 5, requires_grad=True)
    with profile(record_shapes=True, profile_memory=True, with_flops=True) as prof:
        with record_function("forward"):
            loss = Double.apply((x @ w).t().sin()).sum()
        loss.backward()
        x.add_(1)
    events = {event.name: event for event in prof.events()}
    inside = [child.name for child in events["forward"].cpu_children]
    assert inside == ["aten::matmul", "aten::t", "aten::sin", "Double", "aten::sum"]
    assert {"aten::add_", "DoubleBackward", "torch::autograd::AccumulateGrad"} <= events.keys()
    assert events["aten::sin_backward"].cpu_parent is events["SinBackward0"]
    assert events["SinBackward0"].cpu_parent.name == "autograd::engine::evaluate_function: SinBackward0"
    product = events["aten::matmul"]
    assert (product.input_shapes, product.flops, product.cpu_memory_usage) == ([[4, 3], [3, 5]], 120, 80)
    outermost = sum(event.cpu_time_total for event in prof.events() if event.cpu_parent is None)
    assert prof.key_averages().self_cpu_time_total == pytest.approx(outermost)
    eg.testing.assert_close(w.grad, eg.full((3, 5), 8 * eg.tensor(3.0).cos().item()))


def test_an_op_has_run_when_its_clock_stops(tier):
    x = eg.ones(3)
    for _ in range(3):
        x.sin()
    with profile():
        y = x.sin()
        assert not queue._waiting and y._storage.value.array is not None


def test_a_profile_leaves_nothing_behind():
    before = dict(vars(Kernel))
    with pytest.raises(RuntimeError, match="size"), profile() as prof:
        with pytest.raises(RuntimeError, match="already enabled"):
            profile().start()
        eg.ones(2) + eg.ones(3)
    assert vars(Kernel) == before and not engine.observers
    count = len(prof.events())
    with record_function("later"):
        eg.ones(2)
    assert len(prof.events()) == count > 0


def test_tables_and_stacks(tmp_path):
    @record_function("again")
    def recurse(x, depth):
        return recurse(x.exp(), depth - 1) if depth else x

    with eg.autograd.profiler.profile(record_shapes=True, with_stack=True) as prof:
        recurse(eg.zeros(2), 2), recurse(eg.zeros(3), 1)
    assert [each.count for each in prof.key_averages(True) if each.key == "aten::exp"] == [2, 1]
    _, titles, _, first, _, total = prof.key_averages().table(sort_by="count", row_limit=1).splitlines()
    assert " ".join(titles.split()) == "Name Self CPU % Self CPU CPU total % CPU total CPU time avg # of Calls"
    assert (first.split()[0], first.split()[-1]) == ("again", "5") and total.startswith("Self CPU time total: ")
    assert "): recurse" in prof.key_averages(group_by_stack_n=2).table(sort_by="self_cuda_time_total")
    prof.export_stacks(tmp_path / "stacks")
    assert "_recurse " in (tmp_path / "stacks").read_text()


@matches_pytorch
def test_schedules(torch):
    for options in ({}, {"repeat": 2, "skip_first": 3}, {"skip_first": 1, "skip_first_wait": 1}):
        action = torch.profiler.schedule(wait=2, warmup=1, active=2, **options)
        yield [action(step).name for step in range(16)]


def test_each_cycle_writes_a_trace(tmp_path):
    handler = eg.profiler.tensorboard_trace_handler(tmp_path / "log", "worker", use_gzip=True)
    with profile(schedule=eg.profiler.schedule(wait=1, warmup=1, active=2), on_trace_ready=handler) as prof:
        prof.add_metadata("job", "test")
        for _ in range(6):
            eg.ones(2).exp()
            prof.step()
        eg.ones(2).exp()
    traces = [json.loads(gzip.decompress(path.read_bytes())) for path in sorted(tmp_path.glob("log/worker.*.json.gz"))]
    names = [[each["name"] for each in trace["traceEvents"] if "full" not in each["name"]] for trace in traces]
    assert names == [["ProfilerStep#2", "aten::exp", "ProfilerStep#3", "aten::exp"], ["ProfilerStep#6", "aten::exp"]]
    step, op = traces[1]["traceEvents"][0], traces[1]["traceEvents"][-1]
    assert step["ts"] <= op["ts"] <= op["ts"] + op["dur"] <= step["ts"] + step["dur"] and traces[0]["job"] == "test"


def test_transforms_and_compiled_steps_run_under_a_profile():
    @eg.compile(fullgraph=True)
    def step(x):
        with record_function("inside"):
            return x.sin() * 2

    x = eg.ones(3)
    with profile():
        results = step(x), step(x), eg.vmap(eg.func.grad(lambda x: -2 * x.cos()))(x)
    eg.testing.assert_close(results, (x.sin() * 2,) * 3)
