"""Strict mode's two rules, and PyTorch's behaviour without it."""

import os
import subprocess
import sys

import pytest
from side_by_side import matches_pytorch, sample

import eagergrad as eg


def gradient_after(torch, spoil):
    class Spoil(torch.autograd.Function):
        forward = staticmethod(lambda ctx, a, b: a + b)
        backward = staticmethod(lambda ctx, grad: (grad, spoil(grad)))

    x = sample(torch, 2)
    return torch.autograd.grad(Spoil.apply(x, x * 2).sum(), x)


@pytest.mark.parametrize(
    ("spoil", "phrase"),
    [
        (lambda g: g.expand(3, 2), r"expected shape \[2\] but got \[3, 2\].*set_strict"),
        (lambda g: g.float(), "expected type torch.float64 but got torch.float32.*set_strict"),
        (lambda g: g.to("cpu:1"), "expected device \\S+ but got cpu:1"),
    ],
)
def test_a_gradient_must_fit_exactly(spoil, phrase):
    with pytest.raises(
        RuntimeError, match=f"Function SpoilBackward returned an invalid gradient at index 1 - {phrase}"
    ):
        gradient_after(eg, spoil)


def test_so_must_the_roots():
    with pytest.raises(RuntimeError, match="invalid gradient at index 0 - expected type"):
        (sample(eg, 2) * 2).backward(eg.ones(2))


@pytest.mark.parametrize("spoil", [lambda g: g.expand(3, 2).float(), lambda g: None, lambda g: g.to_sparse()])
@matches_pytorch
def test_lenient_mode_sums_and_casts(torch, spoil):
    with eg.set_strict(False):
        yield gradient_after(torch, spoil)


@pytest.mark.parametrize("alias", [eg.Tensor.detach, lambda x: x.data])
@pytest.mark.parametrize(
    "call",
    ["resize_(4)", "resize_as_(x[0])", "set_()", "t_()", "transpose_(0, 1)", "squeeze_()", "unsqueeze_(0)",
     "as_strided_((2,), (1,))"],
)  # fmt: skip
def test_an_alias_keeps_its_geometry(alias, call):
    x = sample(eg, 1, 2)
    names = {"x": x, "y": alias(x)}
    with pytest.raises(RuntimeError, match=rf"created from .data or .detach\(\)\. {call.partition('(')[0]}"):
        eval(f"y.{call}", names)
    assert (names["y"].shape, x._version) == ((1, 2), 0)
    with eg.set_strict(False):
        assert eval(f"y.{call}", names).shape != x.shape == (1, 2)
    assert eg.is_strict()


def test_the_environment_turns_strict_mode_off():
    code = "import eagergrad; raise SystemExit(eagergrad.is_strict())"
    subprocess.run([sys.executable, "-c", code], env={**os.environ, "EAGERGRAD_STRICT": "0"}, check=True)
