"""`backward` and `grad`: their arguments, accumulation, re-entrance and threads."""

import threading

import pytest
from side_by_side import geometry, matches_pytorch, outcome, sample

import eagergrad as eg


@matches_pytorch
def test_backward_fills_only_its_inputs(torch):
    x, y = sample(torch, 2), sample(torch, 2, seed=1)
    middle = x * y
    (middle * middle).sum().backward(inputs=[x, middle], retain_graph=True)
    yield x.grad, y.grad, middle.grad
    torch.autograd.backward(middle.sum(), inputs=y)
    yield x.grad, y.grad


@matches_pytorch
def test_grad(torch):
    grad, x, unused = torch.autograd.grad, sample(torch, 2), sample(torch, 2, seed=1)
    y = x * x
    yield grad([y.sum(), y], [x, y, x], [None, unused], retain_graph=True), x.grad
    yield grad(y.sum(), [x, unused], allow_unused=True, retain_graph=True)
    yield grad(y.sum(), [unused], materialize_grads=True, create_graph=True)
    yield grad(y.sum(), {"x": x}, retain_graph=True)
    yield grad(y, x, sample(torch, 3, 2, grad=False), is_grads_batched=True, retain_graph=True)
    edges = [torch.autograd.graph.get_gradient_edge(each) for each in (y, x)]
    yield grad(edges[0], edges[1], unused), edges[0][:2] == torch.autograd.graph.GradientEdge(y.grad_fn, 0)[:2]


@pytest.mark.parametrize(
    ("call", "phrase"),
    [
        (lambda A, x: x.backward(), "only for scalar outputs"),
        (lambda A, x: (x * 1j).sum().backward(), "only for real scalar outputs"),
        (lambda A, x: x.detach().sum().backward(), "does not require grad and does not have a grad_fn"),
        (lambda A, x: x.backward(x[0]), "Mismatch in shape"),
        (lambda A, x: x.sum().backward(inputs=[]), "cannot be empty"),
        (lambda A, x: x.sum().backward(inputs=[x.detach()]), "requires_grad=False"),
        (lambda A, x: A.grad(x.sum(), x.detach()), "does not require grad"),
        (lambda A, x: A.grad(x.sum(), x * 2), "appears to not have been used"),
        (lambda A, x: A.grad(x.sum(), [None]), "have to be Tensors or GradientEdges"),
        (lambda A, x: A.grad(x * 2, x, x[:, None], is_grads_batched=True), "we interpret the first dimension"),
        (lambda A, x: A.graph.get_gradient_edge(x.detach()), "does not require gradients"),
        (lambda A, x: A.Variable._execution_engine.queue_callback(print), "during backward"),
    ],
)
@matches_pytorch
def test_bad_calls(torch, call, phrase):
    with pytest.raises(RuntimeError, match=phrase):
        call(torch.autograd, sample(torch, 2))


@matches_pytorch
def test_a_second_pass_fails_only_if_something_was_freed(torch):
    x = sample(torch, 2)
    for y in (x * x, x * 2, x / 2, x + 2, x - x, -x, x.exp(), x.view(2), x.clone().mul_(2), x.add(x, alpha=2)):
        y.sum().backward()
        yield outcome(y.sum().backward)


@pytest.mark.filterwarnings("ignore:Using backward")
@matches_pytorch
def test_accumulation(torch):
    x = sample(torch, 2, 3).detach().t().requires_grad_()
    (x * x).sum().backward()
    first = x.grad
    (x * x).sum().backward()
    yield x.grad is first, x.grad, geometry(x.grad)
    (x * x).sum().backward(create_graph=True)
    yield x.grad is first, x.grad
    x.grad = None
    with torch.autograd.enforce_grad_layout_policy(False):
        x.backward(sample(torch, 3, 2, grad=False))
    yield x.grad


def test_grads_share_memory_with_nothing():
    a, b, seed = sample(eg, 2), sample(eg, 2), eg.ones(2, dtype=eg.float64)
    (a + b).backward(seed)
    a.grad.mul_(3)
    seed.mul_(5)
    assert (a.grad.tolist(), b.grad.tolist(), seed.tolist()) == ([3, 3], [1, 1], [5, 5])


@matches_pytorch
def test_grad_dtype(torch):
    x = sample(torch, 2)
    x.grad_dtype = torch.float32
    (x * x).sum().backward()
    yield x.grad
    yield outcome(setattr, x, "grad", x.detach())


@matches_pytorch
def test_complex_gradients(torch):
    z, x = sample(torch, 2, dtype="complex128"), sample(torch, 2)
    loss = (z * x).abs().sum() + (z.conj() * z.exp()).imag.sum() + torch.view_as_real(z * z)[0, 1]
    yield torch.autograd.grad(loss, (z, x))


@matches_pytorch
def test_final_callbacks_run_in_order_after_accumulation(torch):
    x, events = sample(torch, 2), []
    queue = torch.autograd.Variable._execution_engine.queue_callback

    def first():
        events.append(("first", x.grad is not None))
        queue(lambda: events.append("queued by the first"))

    y = x * 2
    y.register_hook(lambda grad: (queue(first), queue(lambda: events.append("second")), None)[-1])
    y.sum().backward()
    yield events


@pytest.mark.parametrize("depth", [2, 400])
@matches_pytorch
def test_reentrant_backward(torch, depth):
    weight = sample(torch)

    class Nest(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, remaining):
            ctx.remaining = remaining
            return x.clone()

        @staticmethod
        def backward(ctx, grad):
            if ctx.remaining:
                with torch.enable_grad():
                    Nest.apply(weight, ctx.remaining - 1).backward()
            return grad, None

    Nest.apply(weight, depth).backward()
    yield weight.grad


def in_threads(count, work):
    errors, barrier = [], threading.Barrier(count)

    def run():
        barrier.wait()
        if (error := outcome(work)) is not None:
            errors.append(error)

    threads = [threading.Thread(target=run) for _ in range(count)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    return errors


@matches_pytorch
def test_threads_accumulate_into_shared_leaves(torch):
    x = sample(torch, 2)
    shared = (x * x).sum()

    def work():
        for _ in range(50):
            (x * x).sum().backward()
            shared.backward(retain_graph=True)

    yield in_threads(4, work), x.grad


@matches_pytorch
def test_grad_mode_belongs_to_its_thread(torch):
    x, seen = sample(torch, 2), []
    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            in_threads(1, lambda: seen.append((x * 2, torch.is_grad_enabled(), torch.is_inference_mode_enabled())))
    yield seen


@pytest.mark.parametrize("count", [1, 3, 20])
def test_gradients_of_slices_sum_to_the_same_bits_whether_or_not_they_wait(count):
    def gradient(create_graph):
        x = eg.linspace(-1, 1, 24 * 6).reshape(24, 6).requires_grad_()
        parts = [x[1:], x, x[3].expand(2, 6), x.T, x[:0], *(x[row, ::2] for row in range(count))]
        return eg.autograd.grad(parts, x, [part.detach().sin() for part in parts], create_graph=create_graph)[0]

    assert gradient(False).tolist() == gradient(True).tolist()


def test_the_gradients_of_many_rows_take_few_kernels(interpreted, runs):
    x = eg.zeros(70, 4, requires_grad=True)
    rows, seeds = [x[row] for row in range(70)], [eg.ones(4)] * 70
    eg.autograd.backward(rows, seeds)
    assert x.grad.tolist() == [[1] * 4] * 70
    assert runs.total() <= 15
