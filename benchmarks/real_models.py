"""Steps at the sizes that people run, in PyTorch's API. `torch` is PyTorch or eagergrad.

Each function returns the model and its step. An accelerator gets larger batches, and mostly bfloat16.
"""

import itertools

import numpy as np

from benchmarks.problems import normal

_TOKENS, _WIDTH, _HEADS = 50304, 768, 12


def _initialised(torch, model, device):
    """Every peer starts from the same weights."""
    with torch.no_grad():
        for seed, (name, parameter) in enumerate(model.named_parameters()):
            if parameter.ndim > 1:
                parameter.copy_(torch.tensor(normal(*parameter.shape, seed=seed)))
                parameter.mul_(min(0.02, parameter[0].numel() ** -0.5))
            elif "bias" in name:
                parameter.zero_()
    return model.to(device)


def _labels(torch, device, classes, *shape):
    return torch.tensor(np.random.default_rng(1).integers(0, classes, shape), device=device)


def _training(torch, model, predict, labels, optimizer, *, mixed=False, clip=None):
    def step():
        optimizer.zero_grad()
        with torch.autocast(labels.device.type, torch.bfloat16, enabled=mixed and labels.device.type != "cpu"):
            loss = torch.nn.functional.cross_entropy(predict().flatten(0, -2), labels.flatten())
        loss.backward()
        if clip is not None:
            torch.nn.utils.clip_grad_norm_(model.parameters(), clip)
        optimizer.step()
        return loss.detach()

    return model, step


def _language_model(torch, device):
    nn, F = torch.nn, torch.nn.functional

    class Layer(nn.Module):
        def __init__(self):
            super().__init__()
            self.project = nn.Sequential(nn.LayerNorm(_WIDTH), nn.Linear(_WIDTH, 3 * _WIDTH))
            self.mix = nn.Linear(_WIDTH, _WIDTH)
            widening = nn.Linear(_WIDTH, 4 * _WIDTH), nn.GELU(), nn.Linear(4 * _WIDTH, _WIDTH)
            self.feed = nn.Sequential(nn.LayerNorm(_WIDTH), *widening)

        def forward(self, h, cache):
            query, *seen = (each.unflatten(2, (_HEADS, -1)).transpose(1, 2) for each in self.project(h).chunk(3, 2))
            if self in cache:
                seen = [torch.cat(pair, 2) for pair in zip(cache[self], seen, strict=True)]
            attended = F.scaled_dot_product_attention(query, *seen, is_causal=self not in cache)
            cache[self] = seen
            h = h + self.mix(attended.transpose(1, 2).flatten(2))
            return h + self.feed(h)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.tokens, self.positions = nn.Embedding(_TOKENS, _WIDTH), nn.Embedding(1024, _WIDTH)
            self.layers = nn.ModuleList(Layer() for _ in range(6 if device == "cpu" else 12))
            self.norm = nn.LayerNorm(_WIDTH)

        def forward(self, tokens, cache, start=0):
            h = self.tokens(tokens) + self.positions(torch.arange(start, start + tokens.shape[1], device=device))
            for layer in self.layers:
                h = layer(h, cache)
            return F.linear(self.norm(h), self.tokens.weight)

    return _initialised(torch, Model(), device)


def gpt2(torch, device):
    model, text = (
        _language_model(torch, device),
        _labels(torch, device, _TOKENS, *((2, 129), (8, 1025))[device != "cpu"]),
    )
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4)
    return _training(torch, model, lambda: model(text[:, :-1], {}), text[:, 1:], optimizer, mixed=True, clip=1.0)


def decoding(torch, device):
    """32 tokens, through a growing cache."""
    model, prompt = _language_model(torch, device).eval(), _labels(torch, device, _TOKENS, 1, 16)

    @torch.no_grad()
    def step():
        cache = {}
        scores = model(prompt, cache)[:, -1]
        for position in range(16, 47):
            scores = model(scores.argmax(1, keepdim=True), cache, position)[:, -1]
        return scores.max()

    return model, step


def _convolved(nn, given, made, size, stride=1, groups=1, activation=None):
    layers = [nn.Conv2d(given, made, size, stride, size // 2, groups=groups, bias=False), nn.BatchNorm2d(made)]
    return layers if activation is None else [*layers, activation(inplace=True)]


def _residual(nn, body, shortcut, rectifies):
    class Residual(nn.Module):
        def __init__(self):
            super().__init__()
            self.body, self.shortcut = nn.Sequential(*body), nn.Sequential(*shortcut)

        def forward(self, x):
            out = self.body(x).add_(self.shortcut(x))
            return out.relu_() if rectifies else out

    return Residual()


def _classifying(torch, device, layers, features, cpu_batch, mixed):
    nn, (batch, side) = torch.nn, (cpu_batch, 128) if device == "cpu" else (64, 224)
    model = nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(features, 1000))
    model, images = _initialised(torch, model, device), torch.tensor(normal(batch, 3, side, side), device=device)
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
    return _training(torch, model, lambda: model(images), _labels(torch, device, 1000, batch), optimizer, mixed=mixed)


def _resnet(nn, depths, expansion):
    layers, given = [*_convolved(nn, 3, 64, 7, 2, activation=nn.ReLU), nn.MaxPool2d(3, 2, 1)], 64
    for width, depth in zip((64, 128, 256, 512), depths, strict=True):
        for stride in [1 + (width > 64), *[1] * (depth - 1)]:
            made = width * expansion
            body = _convolved(nn, given, width, 1, activation=nn.ReLU) if expansion > 1 else []
            body += _convolved(nn, width if body else given, width, 3, stride, activation=nn.ReLU)
            body += _convolved(nn, width, made, 1 if expansion > 1 else 3)
            layers.append(_residual(nn, body, [] if given == made else _convolved(nn, given, made, 1, stride), True))
            given = made
    return layers, given


def resnet50(torch, device):
    return _classifying(torch, device, *_resnet(torch.nn, (3, 4, 6, 3), 4), cpu_batch=4, mixed=True)


def resnet18(torch, device):
    return _classifying(torch, device, *_resnet(torch.nn, (2, 2, 2, 2), 1), cpu_batch=8, mixed=False)


def mobilenet(torch, device):
    nn = torch.nn
    layers, given = _convolved(nn, 3, 32, 3, 2, activation=nn.ReLU6), 32
    for made, depth, first_stride in (
        (16, 1, 1),
        (24, 2, 2),
        (32, 3, 2),
        (64, 4, 2),
        (96, 3, 1),
        (160, 3, 2),
        (320, 1, 1),
    ):
        for stride in [first_stride, *[1] * (depth - 1)]:
            width = given if made == 16 else 6 * given
            body = [] if width == given else _convolved(nn, given, width, 1, activation=nn.ReLU6)
            body += _convolved(nn, width, width, 3, stride, width, nn.ReLU6) + _convolved(nn, width, made, 1)
            layers += [_residual(nn, body, [], False)] if given == made else body
            given = made
    layers += _convolved(nn, given, 1280, 1, activation=nn.ReLU6)
    return _classifying(torch, device, layers, 1280, cpu_batch=8, mixed=True)


def lstm(torch, device):
    nn, width, text = torch.nn, 200 if device == "cpu" else 650, _labels(torch, device, 10000, 36, 20)
    model = nn.ModuleList([nn.Embedding(10000, width), nn.LSTM(width, width, 2), nn.Linear(width, 10000)])
    embed, recur, head = _initialised(torch, model, device)
    optimizer = torch.optim.SGD(model.parameters(), 1.0)
    return _training(torch, model, lambda: head(recur(embed(text[:-1]))[0]), text[1:], optimizer, clip=0.25)


def mlp(torch, device):
    nn, images = torch.nn, torch.tensor(normal(128, 784), device=device)
    layers = [layer for pair in itertools.pairwise((784, 256, 256, 10)) for layer in (nn.Linear(*pair), nn.ReLU())]
    model = _initialised(torch, nn.Sequential(*layers[:-1]), device)
    optimizer = torch.optim.Adam(model.parameters())
    return _training(torch, model, lambda: model(images), _labels(torch, device, 10, 128), optimizer)


MODELS = {model.__name__: model for model in (gpt2, decoding, resnet50, resnet18, mobilenet, lstm, mlp)}
