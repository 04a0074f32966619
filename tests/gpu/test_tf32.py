"""PyTorch's switches for TF32, and the precision that they give kernels."""

import re
import subprocess
import sys

import jax
import pytest

import eagergrad as eg
from eagergrad._backend import settings

B = eg.backends
CHANGES = [
    "pass",
    "b.fp32_precision = 'ieee'",
    "b.fp32_precision = 'bf16'",
    "b.cudnn.fp32_precision = 'tf32'",
    "b.cudnn.allow_tf32 = False",
    "b.cudnn.allow_tf32 = False; b.fp32_precision = 'tf32'",
    "b.cudnn.allow_tf32 = True; b.fp32_precision = 'ieee'",
    "b.cudnn.conv.fp32_precision = 'none'",
    "b.cudnn.conv.fp32_precision = 'bf16'",
    "b.cuda.matmul.allow_tf32 = False; b.fp32_precision = 'tf32'",
    "torch.set_float32_matmul_precision('medium')",
    "b.fp32_precision = 'x'",
]
OBSERVE = """
def observe(torch, change):
    b, error = torch.backends, None
    try:
        exec(change)
    except RuntimeError as raised:
        error = str(raised)
    return [error, *(each.fp32_precision for each in (b, b.cudnn, b.cudnn.conv, b.cudnn.rnn, b.cuda.matmul))]
"""
# PyTorch's switches cannot be put back to their first state, so each change gets a process.
IN_PYTORCH = f"""
import os, torch
{OBSERVE}
for change in {CHANGES!r}:
    if not os.fork():
        print(observe(torch, change), flush=True)
        os._exit(0)
    os.wait()
"""


@pytest.fixture(autouse=True)
def restored():
    with settings.switches_restored():
        yield


def test_the_switches_inherit_as_in_pytorch(monkeypatch):
    expected = subprocess.run([sys.executable, "-c", IN_PYTORCH], capture_output=True, text=True, check=True).stdout
    exec(OBSERVE, names := {})
    for change, theirs in zip(CHANGES, expected.splitlines(), strict=True):
        monkeypatch.setattr(settings, "_switches", dict(settings._FIRST_SWITCHES))
        assert str(names["observe"](eg, change)) == theirs, change
    monkeypatch.undo()


def precisions(function, *shapes):
    """Those of the products in both passes."""
    differentiated = jax.grad(lambda *arrays: eg.as_jax(function)(*arrays).sum(), (0, 1))
    program = str(jax.make_jaxpr(differentiated)(*map(jax.numpy.ones, shapes)))
    return set(re.findall(r"precision=\(Precision\.(\w+)", program))


@pytest.mark.parametrize(
    ("function", "channels"), [(eg.conv2d, 2), (eg.conv2d, 8), (eg.conv_transpose2d, 8)], ids=["few", "many", "up"]
)
def test_convolutions_on_a_gpu_follow_their_own_switch(host_gpus, function, channels):
    def found():
        convolution = precisions(function, (1, channels, 4, 4), (channels, channels, 3, 3))
        return convolution, precisions(eg.mm, (2, 2), (2, 2))

    B.cudnn.allow_tf32 = True
    assert found() == ({"HIGH"}, {"HIGHEST"})
    with B.cudnn.flags(allow_tf32=False):
        assert found() == ({"HIGHEST"}, {"HIGHEST"})
    assert B.cudnn.allow_tf32
    B.cudnn.conv.fp32_precision, B.cuda.matmul.fp32_precision = "ieee", "tf32"
    assert found() == ({"HIGHEST"}, {"HIGH"})


@pytest.mark.cpu_only
def test_the_switch_of_convolutions_leaves_a_cpu_alone():
    B.cudnn.allow_tf32 = True
    assert precisions(eg.conv2d, (1, 8, 4, 4), (8, 8, 3, 3)) == {"HIGHEST"}
