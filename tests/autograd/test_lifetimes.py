"""Long graphs, freeing without the cycle collector, and recovery from a failed pass."""

import gc
import signal
import sys
import weakref

import pytest

import eagergrad as eg
from eagergrad._runtime.values import Value


@pytest.fixture
def no_cycle_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def chain(x, length):
    for step in range(length // 4):
        x = x + 1 if step % 2 else x * 1.0
        x = x.view(1).t()[...]
    return x


def test_a_chain_of_200_000_ops_runs_and_is_freed(no_cycle_collector):
    x = eg.zeros(1, requires_grad=True)
    first = x + 0
    deepest, y = weakref.ref(first.grad_fn), chain(first, 200_000)
    del first
    assert eg.autograd.grad(y, x, retain_graph=True)[0].item() == 1
    y.backward()
    assert (y.item(), x.grad.item()) == (25_000, 1)
    del y
    assert deepest() is None


class Identity(eg.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        return grad


def write_through_a_view(x):
    x[:1].add_(1)
    return x


@pytest.mark.parametrize("link", [eg.sin, Identity.apply, write_through_a_view, lambda x: x.unbind()[0][None]])
def test_every_kind_of_node_is_freed_without_recursion(no_cycle_collector, link):
    y = eg.zeros(1, requires_grad=True) + 0
    deepest = weakref.ref(y.grad_fn)
    for _ in range(20_000):
        y = link(y)
    del y
    assert deepest() is None


def test_the_work_of_a_pass_is_linear_in_the_length_of_the_chain():
    def lines_run(length):
        x, count = eg.zeros(1, requires_grad=True), 0

        def trace(frame, event, argument):
            nonlocal count
            count += 1
            return trace

        outer = sys.gettrace()
        sys.settrace(trace)
        try:
            y = chain(x, length)
            eg.autograd.grad(y, x, retain_graph=True)
            y.backward()
        finally:
            sys.settrace(outer)
        return count

    lines_run(8)  # compiles
    assert lines_run(3200) <= 8.1 * lines_run(400)


def test_training_leaves_no_arrays_behind(no_cycle_collector):
    model = eg.nn.Sequential(eg.nn.Linear(2, 2), eg.nn.ReLU(inplace=True), eg.nn.Linear(2, 2))
    optimizer, data = eg.optim.SGD(model.parameters(), lr=0.01, momentum=0.9), eg.ones(2, 2)

    def train(steps):
        for _ in range(steps):
            optimizer.zero_grad()
            output = Identity.apply(model(data))
            output[0].tanh_()
            output.retain_grad()
            output.register_hook(lambda grad: grad)
            output.exp().sum().backward()
            optimizer.step()
        return sum(type(each) is Value for each in gc.get_objects())

    assert train(20) == train(1000)


def press_ctrl_c(grad):
    signal.raise_signal(signal.SIGINT)


@pytest.fixture
def ctrl_c_raises():
    """A process that was started in the background ignores the signal."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize(
    ("hook", "error"), [(lambda grad: 1 / 0, ZeroDivisionError), (press_ctrl_c, KeyboardInterrupt)]
)
def test_the_pass_after_a_failed_one_works(ctrl_c_raises, hook, error, nested):
    x, handles = eg.tensor([3.0], requires_grad=True), []

    def square(x):
        y = x * x
        if y.requires_grad and not handles:
            handles.append(y.register_hook(hook))
        return y + 1

    loss = eg.utils.checkpoint.checkpoint(square, x, use_reentrant=True) if nested else square(x)
    with pytest.raises(error):
        loss.backward(retain_graph=True)
    assert eg.is_grad_enabled() and x.grad is None
    with pytest.raises(RuntimeError, match="only be installed during backward"):
        eg.autograd.Variable._execution_engine.queue_callback(print)
    handles[0].remove()
    loss.backward()
    square(x).backward()
    assert x.grad.item() == 12
