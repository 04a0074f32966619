"""Whatever changes between calls takes effect; and what cannot be compiled runs eagerly, once."""

import itertools
import logging
import random
import types

import numpy as np
import pytest
from compile.twins import assert_as_eager, data, small_model, state_of

import eagergrad as eg
from eagergrad import nn

SCALE = 1.0
TABLE = {"shift": 0.0}


def scaled(x):
    return x * SCALE + TABLE["shift"]


class Scaler(nn.Module):
    power = 1

    def __init__(self):
        super().__init__()
        self.factor = 1.0
        self.register_buffer("offset", eg.zeros(3))

    def forward(self, x):
        return scaled(x) * self.factor * self.power * (1 if self.training else 5) + self.offset


class Slotted:
    __slots__ = ("gain",)


def setting(holder, name, value):
    return lambda world: setattr(holder(world), name, value(world) if callable(value) else value)


CHANGES = {
    "learning_rate": lambda w: w.optimizer.param_groups[0].update(lr=0.5),
    "weight_decay_on": lambda w: w.optimizer.param_groups[0].update(weight_decay=0.3),
    "optimizer_flag": lambda w: w.optimizer.param_groups[0].update(maximize=True),
    "optimizer_state": lambda w: w.optimizer.state[w.model[0].weight].update(momentum_buffer=eg.ones(3, 3)),
    "shape": setting(lambda w: w, "rows", 2),
    "eval": lambda w: w.model.eval(),
    "frozen": lambda w: w.model[0].weight.requires_grad_(False),
    "replaced_parameter": setting(lambda w: w.model[0], "bias", lambda w: nn.Parameter(eg.ones(3))),
    "replaced_data": setting(lambda w: w.model[0].bias, "data", lambda w: eg.ones(3)),
    "replaced_buffer": setting(lambda w: w.model[3], "offset", lambda w: eg.ones(3)),
    "replaced_layer": lambda w: w.model.__setitem__(1, nn.ReLU()),
    "load_state_dict": lambda w: w.model.load_state_dict({k: v + 1 for k, v in w.model.state_dict().items()}),
    "module_attribute": setting(lambda w: w.model[3], "factor", 2.0),
    "shadowed_class_attribute": setting(lambda w: w.model[3], "power", 2),
    "class_attribute": lambda w: w.patch.setattr(Scaler, "power", 3),
    "forward_hook": lambda w: w.model[0].register_forward_hook(lambda module, args, output: output * 2),
    "global_hook": lambda w: w.handles.append(
        nn.modules.module.register_module_forward_hook(lambda m, a, out: out * 2)
    ),
    "tensor_hook": lambda w: w.model[0].weight.register_hook(lambda grad: grad * 2),
    "global_number": lambda w: w.patch.setitem(globals(), "SCALE", 2.0),
    "global_tensor": lambda w: w.patch.setitem(globals(), "SCALE", data(3)),
    "global_dict": lambda w: w.patch.setitem(TABLE, "shift", 1.0),
    "helper_function": lambda w: w.patch.setitem(globals(), "scaled", lambda x: -x),
    "config": setting(lambda w: w.config, "weight", 3.0),
    "slot": setting(lambda w: w.config.inner, "gain", 3.0),
    "numpy_array": lambda w: w.config.array.fill(2),
    "closure_number": lambda w: w.rebind(4.0),
    "closure_tensor": lambda w: w.rebind(data(3)),
    "argument_number": setting(lambda w: w, "argument", 7.0),
}


@pytest.mark.parametrize("change", CHANGES.values(), ids=CHANGES)
def test_a_change_takes_effect(change):
    def scenario(compile):
        model = small_model().append(Scaler())
        optimizer = eg.optim.SGD(model.parameters(), lr=0.1, momentum=0.5)
        config = types.SimpleNamespace(weight=1.0, inner=Slotted(), array=np.zeros(3, np.float32))
        config.inner.gain, target = 1.0, 0.0

        def rebind(value):
            nonlocal target
            target = value

        @compile
        def step(x, argument):
            optimizer.zero_grad()
            error = model(x) - target + eg.from_numpy(config.array)
            loss = error.square().mean() * config.weight * config.inner.gain * argument
            loss.backward()
            optimizer.step()
            return loss.detach()

        with pytest.MonkeyPatch.context() as patch:
            world = types.SimpleNamespace(**locals(), rows=4, argument=0.1, handles=[])
            for number in range(5):
                if number == 3:
                    change(world)
                yield step(data(world.rows, 3), world.argument)
            for handle in world.handles:
                handle.remove()
        yield state_of(model)

    assert_as_eager(scenario)


def test_grad_mode_and_containers_of_arguments():
    def scenario(compile):
        model = small_model()
        forward = compile(lambda batch, *, activation: activation(model(batch["x"])) * batch["scale"])
        yield forward({"x": data(4, 3), "scale": 2}, activation=eg.tanh)
        with eg.no_grad():
            yield forward({"x": data(4, 3, seed=1), "scale": 2}, activation=eg.tanh)
            yield forward({"x": data(4, 3, seed=1), "scale": 2}, activation=eg.sin)

    assert_as_eager(scenario)


def test_a_scheduler_and_moving_batches_compile_nothing(compilations):
    model, rows = small_model(), data(40, 3)
    optimizer = eg.optim.AdamW(model.parameters(), lr=0.1)
    scheduler = eg.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)

    @eg.compile(fullgraph=True)
    def step(x):
        optimizer.zero_grad()
        model(x).square().mean().backward()
        optimizer.step()

    def train(starts):
        for start in starts:
            step(rows[start : start + 4])
            scheduler.step()

    train(range(3))
    with compilations() as seen:
        train(range(3, 15))
    assert seen == []


def test_a_step_that_needs_the_learning_rates_value_still_compiles():
    def scenario(compile):
        w = data(3).requires_grad_()
        optimizer = eg.optim.SGD([w], lr=0.1)
        step = compile(lambda: w.detach() * (2 if optimizer.param_groups[0]["lr"] > 0.2 else 1))
        yield step()
        optimizer.param_groups[0]["lr"] = 0.3
        yield step()

    assert_as_eager(scenario)


def counting(state):
    state.count += 1
    return state.count


UNCOMPILABLE = {
    "item": (lambda w, state: w.sum().item(), "test_changes.py"),
    "branch": (lambda w, state: 1 if w.sum() > 0 else 2, "test_changes.py"),
    "mask": (lambda w, state: w[w > 0].sum().detach(), "test_changes.py"),
    "counter": (lambda w, state: counting(state), "Python state"),
    "list": (lambda w, state: state.log.append(1) or len(state.log), "Python state"),
    "scheduler": (lambda w, state: state.scheduler.step() or 1, "Python state"),
    "iterator": (lambda w, state: next(state.numbers), "iterator"),
    "python_random": (lambda w, state: random.random(), "random numbers"),
    "numpy_random": (lambda w, state: float(state.rng.random()), "random numbers"),
    "print": (lambda w, state: print("step") or 1, "prints"),
}


@pytest.mark.parametrize("extra, phrase", UNCOMPILABLE.values(), ids=UNCOMPILABLE)
def test_fallback_warns_once_and_applies_each_update_once(extra, phrase, capsys):
    def scenario(compile):
        random.seed(0)
        w = data(3).requires_grad_()
        optimizer = eg.optim.SGD([w], lr=0.1)
        scheduler = eg.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
        state = types.SimpleNamespace(
            count=0, log=[], scheduler=scheduler, numbers=itertools.count(), rng=np.random.default_rng(0)
        )

        @compile
        def step():
            optimizer.zero_grad()
            (w * w).sum().backward()
            optimizer.step()
            return w.detach() * extra(w, state)

        for _ in range(6):
            yield step(), w, state.count, len(state.log), len(capsys.readouterr().out)

    assert_as_eager(scenario, falls_back=phrase)


def test_backward_into_an_outside_history_falls_back():
    def scenario(compile):
        w = data(3).requires_grad_()
        compile(lambda h: (h * w).sum().backward())(w * 2)
        yield w.grad

    assert_as_eager(scenario, falls_back="history began outside")


def test_the_users_line_is_named_once_methods_look_for_overrides():
    with eg.overrides.BaseTorchFunctionMode():  # from now on, each method runs generated code first
        x = eg.ones(2)
    with pytest.warns(UserWarning, match=r"because \S*test_changes\.py:\d+"):
        eg.compile(lambda: x.sum().item())()


def test_fullgraph_raises_names_the_line_and_changes_nothing():
    x = eg.ones(2)
    with pytest.raises(RuntimeError, match=r"test_changes.py:\d+ .*\.item\(\)"):
        eg.compile(lambda: x.add_(1).sum().item(), fullgraph=True)()
    assert (x.tolist(), x._version) == ([1, 1], 0)


def test_a_mistake_in_the_step_is_raised_as_it_is(recwarn):
    with pytest.raises(RuntimeError, match="must match the size"):
        eg.compile(lambda x: x + eg.ones(3))(eg.ones(2))
    assert not recwarn.list


def test_a_number_that_never_repeats_stops_compiling(compilations):
    scale, x = eg.compile(lambda x, factor: x * factor), eg.ones(2)
    with pytest.warns(UserWarning, match="pass a changing number as a tensor"):
        assert [scale(x, float(k))[0].item() for k in range(12)] == list(range(12))
    with compilations() as seen:
        assert scale(x, 50.0).tolist() == [50, 50]
    assert seen == []


def test_a_gradient_for_a_tensor_out_of_sight_falls_back():
    def scenario(compile):
        values = data(3)
        hidden = values.detach().requires_grad_()
        opaque = logging.Logger("known only by its identity")
        opaque.tensor = hidden
        step = compile(lambda: (opaque.tensor * values).sum().backward())
        for _ in range(2):
            step()
        yield hidden.grad

    assert_as_eager(scenario, falls_back="do not reach")


def test_a_leaf_that_the_step_makes_of_an_input_compiles():
    def scenario(compile):
        @compile
        def slope(points):
            x = points.detach().requires_grad_()
            loss = x.sin().sum()
            loss.backward()
            return x.grad, loss.detach()

        yield slope(data(3)), slope(data(3, seed=1))

    assert_as_eager(scenario)
