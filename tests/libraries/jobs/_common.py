"""What the jobs share. Both frameworks draw the same numbers, so a seed gives them the same weights and data."""

import json
import os

import torch

torch.manual_seed(0)


def report(name, value):
    """Keep a string, a number, a tensor or a list of those, to be compared with the other framework's."""
    line = json.dumps([name, value], default=lambda array: array.tolist())
    with open(os.environ.get("LIBRARY_JOB_REPORT", "/dev/stdout"), "a") as file:
        print(line, file=file)


def fit(name, parameters, loss_of, steps=3, lr=0.05):
    """Report the loss and the size of the gradient at each step of gradient descent."""
    parameters = [each for each in parameters if each.requires_grad]
    optimizer, history = torch.optim.SGD(parameters, lr=lr), []
    for _ in range(steps):
        optimizer.zero_grad()
        loss = loss_of()
        loss.backward()
        history.append([loss.item(), torch.nn.utils.clip_grad_norm_(parameters, 1.0).item()])
        optimizer.step()
    report(name, history)
