"""Give a module the same weights in either framework, and observe it."""

from side_by_side import sample


def seeded(torch, module, dtype="float64"):
    module.to(getattr(torch, dtype))
    with torch.no_grad():
        for seed, parameter in enumerate(module.parameters()):
            parameter.copy_(0.5 * sample(torch, *parameter.shape, seed=seed, grad=False, dtype=dtype))
    return module


def gradients(torch, outputs, inputs, create_graph=False):
    """Of a random weighting of the outputs."""
    seeds = [sample(torch, *out.shape, seed=90 + n, grad=False).to(out.dtype) for n, out in enumerate(outputs)]
    return torch.autograd.grad(outputs, inputs, seeds, create_graph=create_graph)


def described(module):
    return repr(module), [(name, tuple(value.shape)) for name, value in module.state_dict().items()]
