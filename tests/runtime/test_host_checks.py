"""Checks of labels and indices are made on the host, with the verdict that the kernel's own flag gives."""

import contextlib

import numpy as np
import pytest

import eagergrad as eg
from eagergrad._backend import value_checks

F = eg.nn.functional

# Each shows six of the 24 elements.
WINDOWS = {
    "copy": lambda y: y[:6].clone(),
    "slice": lambda y: y[7:13],
    "column": lambda y: y.view(6, 4)[:, 2],
    "strided": lambda y: y[5:23:3],
    "transposed": lambda y: y.view(4, 6).t()[:, 3],
}
USES = {
    "cross_entropy": F.cross_entropy,
    "embedding": lambda x, y: F.embedding(y, x),
    "gather": lambda x, y: x.gather(1, y[:, None]),
    "index": lambda x, y: x[y],
}


@pytest.fixture
def waits(monkeypatch):
    """Has an entry for each flag that was waited for."""
    seen, original = [], value_checks.raise_if_set
    monkeypatch.setattr(value_checks, "raise_if_set", lambda *arguments: seen.append(1) or original(*arguments))
    return seen


@pytest.mark.parametrize("window", WINDOWS.values(), ids=WINDOWS)
@pytest.mark.parametrize("use", USES.values(), ids=USES)
def test_only_a_bad_index_inside_the_window_waits_and_raises(use, window, waits, compiled):
    x = eg.ones(6, 6, requires_grad=True)
    shown = window(eg.arange(24)).tolist()
    for place in range(24):
        for bad in (6, -7):
            labels = np.arange(24) % 6
            labels[place] = bad
            waits.clear()
            expectation = pytest.raises((IndexError, RuntimeError), match=r"out of (bounds|range)")
            with expectation if place in shown else contextlib.nullcontext():
                use(x, window(eg.tensor(labels)))
            assert len(waits) == (place in shown)


def test_a_compiled_step_waits_for_no_flag_on_new_labels(waits):
    x = eg.ones(3, 4, requires_grad=True)
    step = eg.compile(lambda labels: F.cross_entropy(x, labels).backward(), fullgraph=True)
    for label in (0, 1, -100, 3):
        step(eg.tensor([label, 2, 0]))
    assert not waits
    with pytest.raises(IndexError, match="Target 4 is out of bounds"):
        step(eg.tensor([4, 2, 0]))


def test_a_check_of_floats_is_left_to_the_kernel(waits, compiled):
    with pytest.raises(RuntimeError, match="between 0 and 1"):
        F.binary_cross_entropy(eg.tensor([0.5, 1.5], requires_grad=True) * 1, eg.ones(2))
    assert len(waits) == 1
