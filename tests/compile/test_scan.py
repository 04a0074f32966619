"""`associative_scan` gives what a loop gives."""

import itertools

import pytest
from compile.twins import data

import eagergrad as eg
from eagergrad._compile.scan import associative_scan


def compose(first, second):
    return first[0] * second[0], second[0] * first[1] + second[1]


@pytest.mark.parametrize(("mode", "reverse"), [("pointwise", True), ("generic", False)])
@pytest.mark.parametrize("length", [1, 2, 7])
def test_it_matches_a_loop(length, mode, reverse):
    inputs = [data(2, length, seed=seed).requires_grad_() for seed in range(2)]
    order = -1 if reverse else 1
    steps = list(zip(*(each.unbind(1) for each in inputs), strict=True))[::order]
    expected = [eg.stack(each[::order], 1) for each in zip(*itertools.accumulate(steps, compose), strict=True)]
    found = eg.compile(lambda a, b: associative_scan(compose, (a, b), 1, reverse, mode), fullgraph=True)(*inputs)
    eg.testing.assert_close(list(found), expected)
    eg.testing.assert_close(*(eg.autograd.grad((a * b).sum(), inputs) for a, b in (found, expected)))
