import pytest
from side_by_side import matches_pytorch, sample


def hook_everything(x, y, events):
    def note(name):
        return lambda *grads: events.append(name)

    accumulator = x.view_as(x).grad_fn.next_functions[0][0]
    for name, node in (("node", y.grad_fn), ("accumulator", accumulator)):
        node.register_hook(note(f"{name} post"))
        node.register_prehook(note(f"{name} pre"))
    y.retain_grad()
    y.register_hook(note("tensor"))
    y.register_hook(lambda grad: grad * 3)
    x.register_post_accumulate_grad_hook(note("post-accumulate"))
    x.register_hook(note("leaf"))


@pytest.mark.parametrize("target", ["x", "y"])
@pytest.mark.parametrize("call", ["backward", "inputs", "grad"])
@matches_pytorch
def test_order(torch, call, target):
    x, events = sample(torch, 2), []
    y = x * x
    hook_everything(x, y, events)
    loss, wanted = y.sum(), {"x": x, "y": y}[target]
    if call == "grad":
        yield torch.autograd.grad(loss, wanted)
    else:
        loss.backward(inputs=wanted if call == "inputs" else None)
    yield events, x.grad, y.grad


@matches_pytorch
def test_node_hooks_replace_gradients_until_removed(torch):
    x = sample(torch, 2)
    y = x * sample(torch, 2, seed=1, grad=False)
    pre = y.grad_fn.register_prehook(lambda outputs: (outputs[0] * 2,))
    with y.grad_fn.register_hook(lambda inputs, outputs: (inputs[0] + outputs[0], inputs[1])):
        yield torch.autograd.grad(y.sum(), x, retain_graph=True)
    yield torch.autograd.grad(y.sum(), x, retain_graph=True)
    pre.remove()
    yield torch.autograd.grad(y.sum(), x)


@pytest.mark.parametrize("through_view", [False, True])
@matches_pytorch
def test_after_a_write_hooks_keep_the_old_value_and_retain_grad_the_new(torch, through_view):
    y, seen = sample(torch, 2).clone(), []
    y.retain_grad()
    y.register_hook(lambda grad: seen.append(("before", grad.clone())))
    (y[:1] if through_view else y).mul_(3)
    y.register_hook(lambda grad: seen.append(("after", grad.clone())))
    y.sum().backward()
    yield seen, y.grad, y.retains_grad


@pytest.mark.parametrize("mode", ["all", "any"])
@matches_pytorch
def test_multi_grad_hook(torch, mode):
    a, b, unused = (sample(torch, 2, seed=seed) for seed in range(3))
    product, calls = a * b, []
    handle = torch.autograd.graph.register_multi_grad_hook([a, b, unused, product], calls.append, mode=mode)
    product.sum().backward(retain_graph=True)
    product.sum().backward(inputs=[a], retain_graph=True)
    handle.remove()
    product.sum().backward()
    yield calls


@matches_pytorch
def test_a_post_accumulate_hook_can_be_the_optimiser(torch):
    def step(weight):
        weight.sub_(weight.grad, alpha=0.25)
        weight.grad = None

    weight = sample(torch, 2)
    weight.register_post_accumulate_grad_hook(step)
    for _ in range(2):
        (weight * weight).sum().backward()
    yield weight, weight.grad


@matches_pytorch
def test_module_hooks_run_between_the_hooks_of_their_tensors(torch):
    module, x, events = torch.nn.Tanh(), sample(torch, 2), []
    module.register_full_backward_pre_hook(lambda module, outputs: events.append(("pre", outputs)))
    module.register_full_backward_hook(lambda module, inputs, outputs: events.append(("post", inputs)))
    y = module(x)
    y.register_hook(lambda grad: events.append("output"))
    x.register_hook(lambda grad: events.append("input"))
    y.sum().backward()
    yield events


@pytest.mark.parametrize(
    ("register", "error", "phrase"),
    [
        (lambda x, y: y.register_hook(lambda g: g.float()), RuntimeError, "has changed the type of value"),
        (lambda x, y: y.register_hook(lambda g: g[:1]), RuntimeError, "has changed the size of value"),
        (lambda x, y: y.register_hook(lambda g: 3), TypeError, "expected Variable, but hook returned 'int'"),
        (lambda x, y: y.grad_fn.register_hook(lambda i, o: i[:1]), RuntimeError, "incorrect number of values"),
        (lambda x, y: y.grad_fn.register_hook(lambda i, o: i[0]), TypeError, "expected tuple"),
        (lambda x, y: x.register_post_accumulate_grad_hook(lambda x: x.grad), RuntimeError, "should return None"),
        (lambda x, y: y.register_post_accumulate_grad_hook(print), RuntimeError, "on non-leaf tensors"),
        (lambda x, y: y.detach().register_hook(print), RuntimeError, "doesn't require gradient"),
        (lambda x, y: y.detach().retain_grad(), RuntimeError, "requires_grad=False"),
    ],
)
@matches_pytorch
def test_bad_hooks(torch, register, error, phrase):
    x = sample(torch, 2)
    y = x * x
    with pytest.raises(error, match=phrase):
        register(x, y)
        y.sum().backward()


@matches_pytorch
def test_hooks_run_for_a_missing_gradient(torch):
    class Stop(torch.autograd.Function):
        forward = staticmethod(lambda ctx, y: y.clone())
        backward = staticmethod(lambda ctx, grad: None)

    x, events = sample(torch, 2), []
    x.register_hook(events.append)
    x.register_post_accumulate_grad_hook(lambda x: events.append("post-accumulate"))
    Stop.apply(x * x).sum().backward()
    yield events, x.grad
