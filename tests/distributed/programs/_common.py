"""What the programs share. They are ordinary PyTorch programs, which write what each rank finds to a file."""

import json
import os

import numpy as np
import torch

found = {}


def values(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).standard_normal(shape, np.float32))


def filled(model, seed=0):
    with torch.no_grad():
        for number, parameter in enumerate(model.parameters()):
            parameter.copy_(values(*parameter.shape, seed=100 * seed + number) / 2)
    return model


def plain(value):
    if isinstance(value, torch.Tensor):
        return (torch.view_as_real(value) if value.is_complex() else value).tolist()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    return [plain(each) for each in value] if isinstance(value, list | tuple) else value


def note(name, value):
    found[name] = plain(value)


def error_of(function, *args, **kwargs):
    """Its class and message, or None."""
    try:
        function(*args, **kwargs)
    except Exception as error:
        return f"{type(error).__name__}: {error}"


def save(rank):
    with open(os.path.join(os.environ["RESULTS"], f"{rank}.json"), "w") as file:
        json.dump(found, file)
