"""The training steps in PyTorch's API. `torch` is PyTorch or eagergrad."""

import importlib
import itertools

from benchmarks.problems import CLASSES, HEADS, VOCABULARY, batch_of, channels_of, weights


def _stack(nn, widths, activation):
    layers = [layer for pair in itertools.pairwise(widths) for layer in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def mlp(torch, problem):
    model = _stack(torch.nn, [problem.width] * (problem.depth + 1) + [CLASSES], torch.nn.ReLU)
    return model, lambda x, labels: torch.nn.functional.cross_entropy(model(x), labels)


def rnn(torch, problem):
    from_input, from_state = (torch.nn.Linear(problem.width, problem.width) for _ in range(2))

    def loss(x):
        state = torch.zeros_like(x[0])
        for t in range(problem.depth):
            state = torch.tanh(from_input(x[t]) + from_state(state))
        return (state * state).mean()

    return torch.nn.ModuleList([from_input, from_state]), loss


def transformer(torch, problem):
    nn, F, width = torch.nn, torch.nn.functional, problem.width
    checkpoint = importlib.import_module(f"{torch.__name__}.utils.checkpoint").checkpoint

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.split, self.join = nn.LayerNorm(width), nn.Linear(width, 3 * width), nn.Linear(width, width)
            self.mlp = nn.Sequential(nn.LayerNorm(width), *_stack(nn, [width, 4 * width, width], nn.GELU))

        def forward(self, h):
            parts = self.split(self.norm(h)).chunk(3, -1)
            heads = [part.view(*h.shape[:2], HEADS, -1).transpose(1, 2) for part in parts]
            attended = F.scaled_dot_product_attention(*heads, is_causal=True)
            h = h + self.join(attended.transpose(1, 2).reshape(h.shape))
            return h + self.mlp(h)

    embed, blocks = nn.Embedding(VOCABULARY, width), [Block() for _ in range(problem.depth)]
    head = nn.Linear(width, VOCABULARY)

    def loss(tokens, labels):
        h = embed(tokens)
        for block in blocks:
            h = checkpoint(block, h, use_reentrant=False) if problem.checkpointed else block(h)
        return F.cross_entropy(head(h).view(-1, VOCABULARY), labels)

    return nn.ModuleList([embed, *blocks, head]), loss


def convnet(torch, problem):
    nn, channels, model = torch.nn, channels_of(problem), torch.nn.Sequential()
    for given, made in itertools.pairwise(channels):
        model.extend([nn.Conv2d(given, made, 3, padding=1), nn.BatchNorm2d(made), nn.ReLU(True), nn.MaxPool2d(2)])
    model.extend([nn.Flatten(), nn.Linear(channels[-1] * (problem.length >> problem.depth) ** 2, CLASSES)])
    return model, lambda images, labels: nn.functional.cross_entropy(model(images), labels)


def second_order(torch, problem):
    model = _stack(torch.nn, [1, *[problem.width] * problem.depth, 1], torch.nn.Tanh)

    def loss(points):
        x = points.detach().requires_grad_()
        u = model(x)
        (slope,) = torch.autograd.grad(u.sum(), x, create_graph=True)
        (curvature,) = torch.autograd.grad(slope.sum(), x, create_graph=True)
        return ((curvature + u - torch.sin(x)) ** 2).mean()

    return model, loss


def stencil(torch, problem):
    shift = torch.nn.ParameterList([torch.nn.Parameter(torch.zeros(problem.width))])

    def loss(start):
        u = start + shift[0]
        for _ in range(problem.depth):
            u[1:-1] += 0.2 * (u[2:] - 2 * u[1:-1] + u[:-2])
            u[0] = 0.0
        return (u * u).mean()

    return shift, loss


_MODELS = {model.__name__: model for model in (mlp, rnn, transformer, convnet, second_order, stencil)}


def trainer(torch, problem, compiled):
    """`step()`, which returns the loss, and `wait()`, which returns when every step has finished."""

    def placed(array):
        tensor = torch.tensor(array, device=problem.device)
        return tensor.to(getattr(torch, problem.dtype)) if tensor.is_floating_point() else tensor

    model, loss_of = _MODELS[problem.kind](torch, problem)
    parameters = list(model.to(problem.device, getattr(torch, problem.dtype)).parameters())
    with torch.no_grad():
        for parameter, values in zip(parameters, weights([tuple(p.shape) for p in parameters]), strict=True):
            parameter.copy_(placed(values))
    optimizer = getattr(torch.optim, problem.optimizer)(parameters, lr=problem.learning_rate)
    batch = list(map(placed, batch_of(problem)))

    def step():
        optimizer.zero_grad()
        loss = loss_of(*batch)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return torch.compile(step) if compiled else step, lambda: parameters[-1].detach().sum().item()
