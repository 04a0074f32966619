"""A prepared loop that is resumed, and a model that is built without weights and then loaded."""

import torch
from _common import report
from accelerate import Accelerator, init_empty_weights, load_checkpoint_and_dispatch
from torch import nn


def network():
    return nn.Sequential(nn.Linear(3, 6), nn.GELU(), nn.Linear(6, 2))


accelerator, model, x = Accelerator(cpu=True), network(), torch.randn(12, 3)
loader = torch.utils.data.DataLoader(torch.utils.data.TensorDataset(x, (x[:, 0] > 0).long()), 4, shuffle=True)
model, optimizer, loader = accelerator.prepare(model, torch.optim.Adam(model.parameters(), 0.05), loader)
accelerator.save_state("start")
for attempt in ("first", "resumed"):
    accelerator.load_state("start")
    losses = []
    for inputs, labels in loader:
        losses.append(nn.functional.cross_entropy(model(inputs), labels))
        accelerator.backward(losses[-1])
        optimizer.step()
        optimizer.zero_grad()
    report(attempt, losses)

accelerator.save_model(model, "weights")
with init_empty_weights():
    empty = network()
report("empty", str(empty[0].weight.device))
report("loaded", load_checkpoint_and_dispatch(empty, "weights", device_map={"": "cpu"})(x))
