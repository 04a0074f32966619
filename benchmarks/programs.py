"""Whole programs, most with shapes that keep changing. `python -m benchmarks.programs FRAMEWORK NAME` runs one.

Each takes PyTorch or eagergrad and a device, and returns a few numbers on which the two must agree.
"""

import importlib
import json
import sys

import numpy as np

from benchmarks.problems import CLASSES, HEADS, VOCABULARY, normal, weights


def _prepared(torch, model, device):
    """Matrices get the shared weights, and biases zeros. Norms keep their ones."""
    named = [(name, p) for name, p in model.to(device).named_parameters() if p.ndim > 1 or "bias" in name]
    with torch.no_grad():
        for (_, parameter), values in zip(named, weights([tuple(p.shape) for _, p in named]), strict=True):
            parameter.copy_(torch.tensor(values * (parameter.ndim > 1)))
    return model


def _train(torch, model, losses, optimizer="Adam"):
    optimizer, seen = getattr(torch.optim, optimizer)(model.parameters(), lr=1e-4), []
    for loss in losses:
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        seen.append(loss.item())
    return [seen[0], seen[-1]]


def _integers(torch, device, limit, *shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).integers(0, limit, shape), device=device)


def _classifier(torch, device):
    nn, layers = torch.nn, []
    for given, made in (3, 16), (16, 32), (32, 64):
        layers += [nn.Conv2d(given, made, 3, padding=1, bias=False), nn.BatchNorm2d(made), nn.ReLU(), nn.MaxPool2d(2)]
    return _prepared(torch, nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 10)), device)


def short_training(torch, device):
    """Three epochs through a DataLoader, whose last batch is short."""
    model, data = _classifier(torch, device), torch.utils.data
    rows = data.TensorDataset(torch.tensor(normal(500, 3, 32, 32)), _integers(torch, "cpu", CLASSES, 500))
    batches = (batch for _ in range(3) for batch in data.DataLoader(rows, 64))
    loss = torch.nn.CrossEntropyLoss()
    return _train(torch, model, (loss(model(x.to(device)), y.to(device)) for x, y in batches), "SGD")


def image_sizes(torch, device):
    """Classify photographs, each of its own size."""
    model, total = _classifier(torch, device).eval(), 0.0
    with torch.no_grad():
        for number in range(60):
            image = torch.tensor(normal(1, 3, 100 + 3 * number, 220 - number, seed=number), device=device)
            image = torch.nn.functional.interpolate(image, scale_factor=0.75, mode="bilinear")
            total += model(image).abs().sum().item()
    return [total]


def recurrent_lengths(torch, device):
    """A tagger, on batches that are each padded to their own longest sentence."""
    nn = torch.nn
    layers = [nn.Embedding(1000, 64), nn.LSTM(64, 128, 2, batch_first=True), nn.Linear(128, CLASSES)]
    embed, recur, head = model = _prepared(torch, nn.ModuleList(layers), device)

    def loss(length):
        words = _integers(torch, device, 1000, 16, length, seed=length)
        return nn.functional.cross_entropy(head(recur(embed(words))[0]).flatten(0, 1), words.flatten() % CLASSES)

    return _train(torch, model, map(loss, np.random.default_rng(0).integers(5, 60, 50).tolist()))


def generation(torch, device):
    """Decode greedily, reading the whole text again for each token."""
    nn = torch.nn
    layer = nn.TransformerEncoderLayer(128, HEADS, 512, dropout=0.0, batch_first=True)
    layers = [nn.Embedding(VOCABULARY, 128), nn.TransformerEncoder(layer, 4), nn.Linear(128, VOCABULARY)]
    embed, blocks, head = _prepared(torch, nn.ModuleList(layers), device).eval()
    text = _integers(torch, device, VOCABULARY, 1, 4)
    with torch.no_grad():
        for _ in range(80):
            mask = nn.Transformer.generate_square_subsequent_mask(text.shape[1], device=device)
            logits = head(blocks(embed(text), mask)[:, -1])
            text = torch.cat([text, logits.argmax(-1, keepdim=True)], 1)
    return [logits.max().item(), text.sum().item()]


def box_selection(torch, device):
    """Non-maximum suppression, which shortens its tensors at every turn."""
    corners = torch.tensor(np.random.default_rng(0).integers(0, 400, (1500, 2)), device=device).float()
    boxes = torch.cat([corners, corners + _integers(torch, device, 60, 1500, 2, seed=1) + 30], 1)
    areas, kept = (boxes[:, 2:] - boxes[:, :2]).prod(1), []
    order = torch.tensor(normal(1500), device=device).argsort(descending=True)
    while len(order):
        best, order = order[0], order[1:]
        low, high = torch.maximum(boxes[best, :2], boxes[order, :2]), torch.minimum(boxes[best, 2:], boxes[order, 2:])
        shared = (high - low).clamp(min=0).prod(1)
        order = order[shared / (areas[best] + areas[order] - shared) < 0.25]
        kept.append(best.item())
    return [len(kept), sum(kept)]


def policy_gradient(torch, device):
    """REINFORCE: one small forward pass for each action, and episodes of any length."""
    nn, world = torch.nn, np.random.default_rng(0)
    policy = _prepared(torch, nn.Sequential(nn.Linear(4, 64), nn.Tanh(), nn.Linear(64, 2)), device)

    def episode(length):
        terms = []
        for state in world.standard_normal((length, 4), np.float32):
            choice = torch.distributions.Categorical(logits=policy(torch.from_numpy(state).to(device)))
            action = int(world.random() < choice.probs[1].item())  # the frameworks' own draws differ
            terms.append(choice.log_prob(torch.tensor(action, device=device)))
        return -(torch.stack(terms) * torch.arange(length, 0, -1, device=device) / length).sum()

    return _train(torch, policy, map(episode, world.integers(10, 80, 40).tolist()))


PROGRAMS = {
    each.__name__: each
    for each in (short_training, image_sizes, recurrent_lengths, generation, box_selection, policy_gradient)
}

if __name__ == "__main__":
    framework, name, *place = sys.argv[1:]
    print(json.dumps(PROGRAMS[name](importlib.import_module(framework), *place or ["cpu"])))
