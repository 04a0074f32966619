"""A compiled step leaves what the eager one leaves."""

import copy
import dataclasses

import pytest
from compile.twins import assert_as_eager, data, small_model, state_of

import eagergrad as eg
from eagergrad import nn
from eagergrad.utils.checkpoint import checkpoint


@pytest.mark.parametrize(
    "make_optimizer",
    [lambda ps: eg.optim.SGD(ps, lr=0.1, momentum=0.9), lambda ps: eg.optim.AdamW(ps, lr=0.01)],
    ids=["sgd", "adamw"],
)
def test_training_step_with_buffers_dropout_and_clipping(make_optimizer):
    def scenario(compile):
        model = nn.Sequential(nn.Linear(3, 3, bias=False), nn.BatchNorm1d(3), nn.Dropout(0.3), nn.Linear(3, 3))
        optimizer = make_optimizer(model.parameters())

        @compile
        def step(x, y):
            optimizer.zero_grad()
            loss = nn.functional.cross_entropy(model(x), y)
            loss.backward()
            nn.utils.clip_grad_norm_(model.parameters(), 0.5)
            optimizer.step()
            return loss

        for seed in range(4):
            yield step(data(4, 3, seed=seed), eg.tensor([0, 1, 2, 1]))
        yield state_of(model), list(optimizer.state.values()), eg.rand(2)

    assert_as_eager(scenario)


def test_gradients_accumulate_into_the_same_tensor():
    def scenario(compile):
        model = small_model()
        step = compile(lambda x: model(x).sum().backward())
        step(data(4, 3))
        held = model[0].weight.grad
        step(data(4, 3, seed=1))
        yield held, held is model[0].weight.grad

    assert_as_eager(scenario)


def test_writes_reach_aliases_and_spare_exported_arrays():
    def scenario(compile):
        x = data(4, 3)
        row, exported = x[1], x.jax()
        step = compile(lambda whole, part: whole.add_(1)[0] + part.mul_(2))
        yield step(x, row), step(x, x[2]), x, row, exported

    assert_as_eager(scenario)


def test_assigning_data_and_flags_takes_effect():
    def scenario(compile):
        w, x = data(3).requires_grad_(), data(3)

        @compile
        def step():
            (w * w * x.requires_grad_()).sum().backward()
            w.data = w.data - 0.1 * w.grad
            w.grad = None

        for _ in range(3):
            step()
            yield w, w.grad, x, x.grad

    assert_as_eager(scenario)


def test_results_keep_their_structure_and_identity():
    @dataclasses.dataclass
    class Result:
        value: eg.Tensor

    x = data(3)
    found = eg.compile(lambda x: {"z": x, "a": [x.t() * 2, None, 3], "r": Result(x + 1)}, fullgraph=True)(x)
    assert list(found) == ["z", "a", "r"]
    assert found["z"] is x
    assert (found["a"][1:], found["r"].value.tolist()) == ([None, 3], (x + 1).tolist())


def test_random_streams_follow_generators_seeds_and_checkpoints():
    def scenario(compile):
        generator, w = eg.Generator().manual_seed(5), data(4, 3).requires_grad_()

        @compile
        def step():
            checkpoint(lambda w: nn.functional.dropout(w * w), w, use_reentrant=False).sum().backward()
            return eg.rand(2), eg.rand(2, generator=generator)

        yield step(), step(), w.grad
        eg.manual_seed(9)
        yield step(), eg.rand(2)
        yield compile(lambda: (eg.manual_seed(3), eg.rand(2))[1])(), eg.rand(2)

    assert_as_eager(scenario)


@pytest.mark.parametrize("computed", [False, True], ids=["checked first", "checked by the step"])
def test_a_failed_check_raises_and_changes_nothing(computed):
    model = small_model()
    optimizer = eg.optim.SGD(model.parameters(), lr=0.1)

    @eg.compile(fullgraph=True)
    def step(labels):
        optimizer.zero_grad()
        logits = model(data(2, 3))
        nn.functional.cross_entropy(logits, labels + logits[:, 0].isnan() if computed else labels).backward()
        optimizer.step()

    for _ in range(3):
        step(eg.tensor([0, 1]))
    before = [(p.tolist(), p._version, p.grad.tolist()) for p in model.parameters()]
    with pytest.raises(IndexError, match="Target 7 is out of bounds"):
        step(eg.tensor([0, 7]))
    assert [(p.tolist(), p._version, p.grad.tolist()) for p in model.parameters()] == before


def test_a_check_sees_what_the_step_has_written_before_it():
    table, position = eg.arange(3.0), eg.tensor([0])
    advance = eg.compile(lambda: table[position.add_(1)], fullgraph=True)
    assert [advance().item(), advance().item()] == [1, 2]
    with pytest.raises(IndexError, match="index 3 is out of bounds"):
        advance()
    assert position.item() == 2


class Surrogate(eg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        return x.round()

    @staticmethod
    def backward(ctx, grad):
        return grad * 3


def test_a_compiled_forward_is_one_node_with_the_tapes_gradients():
    def scenario(compile):
        model, x = small_model(), data(4, 3).requires_grad_()
        model[0].weight.register_hook(lambda grad: grad * 2)
        forward = compile(lambda h: Surrogate.apply(model(h)).view(-1) * h.detach().sum())
        for _ in range(2):
            forward(x * 2).square().sum().backward()
        yield x.grad, state_of(model)

    assert_as_eager(scenario)
    output = eg.compile(small_model())(data(4, 3))
    assert {type(node).__name__ for node, _ in output.grad_fn.next_functions} == {"AccumulateGrad"}


def test_an_unused_result_sends_no_gradient():
    a, b = eg.ones(2, requires_grad=True), eg.zeros(2, requires_grad=True)
    eg.compile(lambda a, b: (a * 2, b.sqrt()), fullgraph=True)(a, b)[0].sum().backward()
    assert (a.grad.tolist(), b.grad) == ([2, 2], None)


def test_the_compiled_node_refuses_what_would_be_wrong():
    w = data(3).requires_grad_()
    cube = eg.compile(lambda: (w * w * w).sum(), fullgraph=True)
    with pytest.raises(RuntimeError, match="double backward"):
        eg.autograd.grad(cube(), w, create_graph=True)
    loss = cube()
    w.detach().mul_(2)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        loss.backward()

    @eg.compile(fullgraph=True)
    def spent():
        loss = (w * w).sum()
        loss.backward()
        return loss

    with pytest.raises(RuntimeError, match="second time"):
        spent().backward()


def test_a_compiled_module_stands_for_its_module():
    model = small_model()
    compiled = eg.compile(model)
    assert list(compiled.state_dict()) == [f"_orig_mod.{key}" for key in model.state_dict()]
    compiled.eval()
    compiled.note = "set on the module"
    assert (model.training, model.note) == (False, "set on the module")
    assert copy.deepcopy(compiled)(data(4, 3)).tolist() == compiled(data(4, 3)).tolist()


def test_code_can_ask_whether_it_is_being_compiled():
    def step(x):
        return x + eg.compiler.is_compiling()

    assert (step(eg.zeros(1)).item(), eg.compiler.compile(step)(eg.zeros(1)).item()) == (0, 1)


def test_code_written_for_torchscript_runs_as_python():
    @eg.jit.ignore(drop=True)
    @eg.jit.ignore
    @eg.jit.script
    def double(x: eg.types.Number | eg.Tensor):
        return eg.jit.annotate(eg.Tensor, x) * (3 if eg.jit.is_scripting() or eg.jit.is_tracing() else 2)

    assert double(eg.ones(1)).item() == 2
    with pytest.raises(AttributeError, match="eagergrad lacks it"):
        eg.jit.trace(double, eg.ones(1))
