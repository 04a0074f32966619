"""Run one scenario eagerly and compiled, and compare everything that it reports."""

import warnings

import chex
import numpy as np

import eagergrad as eg
from eagergrad import nn


def data(*shape, seed=0):
    return eg.tensor(np.random.default_rng(seed).standard_normal(shape).astype(np.float32))


def small_model():
    eg.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 3))


def plain(value):
    if isinstance(value, eg.Tensor):
        return np.array(value.tolist()), value._version, value.requires_grad, np.array(value.stride())
    if isinstance(value, dict):
        return [plain(item) for item in value.values()]
    return [plain(item) for item in value] if isinstance(value, list | tuple) else -1 if value is None else value


def state_of(model):
    return [list(model.state_dict().values()), [p.grad for p in model.parameters()]]


def assert_as_eager(scenario, *, falls_back=None):
    """`scenario(compile)` is a generator of observations. `falls_back` is a phrase of the one warning expected."""
    eg.manual_seed(1)
    expected = [plain(each) for each in scenario(lambda function: function)]
    eg.manual_seed(1)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = [plain(each) for each in scenario(lambda f: eg.compile(f, fullgraph=falls_back is None))]
    chex.assert_trees_all_close(found, expected, rtol=1e-5, atol=1e-6)
    messages = [str(each.message) for each in caught if "falls back" in str(each.message)]
    assert len(messages) == (falls_back is not None), messages
    assert all(falls_back in message for message in messages), messages
