"""Run a sample of the op table in either framework."""

import jax.extend.core
import numpy as np
import pytest
import torch

import eagergrad as eg
from eagergrad._samples import table

ROWS = [pytest.param(row, id=f"{family}-{row.name}") for family, rows in table().items() for row in rows]
TOLERANCE = {"float64": 1e-7, "complex128": 1e-7, "float32": 1e-4, "complex64": 1e-4, "float16": 4e-3, "bfloat16": 3e-2}


def dtype_name(tensor):
    return str(tensor.dtype).removeprefix("torch.")


def to_numpy(tensor):
    if isinstance(tensor, torch.Tensor):
        tensor = tensor.clone()  # a gradient that PyTorch knows to be zero has no values to list
    return np.array(tensor.tolist()).reshape(tuple(tensor.shape))


def tensors_in(result, framework):
    if isinstance(result, list | tuple):
        return [tensor for item in result for tensor in tensors_in(item, framework)]
    return [result if isinstance(result, framework.Tensor) else framework.tensor(result)]


def random_like(framework, tensor, rng, requires_grad=False):
    shape = tuple(tensor.shape)
    values = rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if tensor.dtype.is_complex else 0)
    return framework.tensor(np.round(values * 64) / 64, dtype=tensor.dtype, requires_grad=requires_grad)


class Case:
    """A sample as a function of its tensors."""

    def __init__(self, framework, row, sample):
        self.framework, self.row, self.sample = framework, row, sample
        self.tensors = []
        sample.build(row.rng(), framework, self._make)
        self.leaves = [tensor for tensor in self.tensors if tensor.requires_grad]

    def _make(self, data, values):
        dtype = getattr(self.framework, data.dtype)
        self.tensors.append(self.framework.tensor(values, dtype=dtype, requires_grad=data.requires_grad))

    def arguments(self, tensors=None):
        supply = iter(self.tensors if tensors is None else tensors)
        return self.sample.build(self.row.rng(), self.framework, lambda data, values: next(supply))

    def with_leaves(self, leaves):
        supply = iter(leaves)
        return [next(supply) if tensor.requires_grad else tensor for tensor in self.tensors]

    def __call__(self, tensors=None):
        args, kwargs = self.arguments(tensors)
        return tensors_in(self.row.function(self.framework)(*args, **kwargs), self.framework)

    def cotangents(self, outputs, seed=1, requires_grad=False):
        rng = np.random.default_rng(seed)
        return [random_like(self.framework, output, rng, requires_grad) for output in outputs]

    def pull_back(self, outputs, inputs, cotangents, create_graph=False):
        live = [pair for pair in zip(outputs, cotangents, strict=True) if pair[0].requires_grad]
        grads = [None] * len(inputs)
        if live:
            roots, seeds = zip(*live, strict=True)
            grads = self.framework.autograd.grad(roots, inputs, seeds, create_graph=create_graph, allow_unused=True)
        return [self.framework.zeros_like(x) if grad is None else grad for grad, x in zip(grads, inputs, strict=True)]


def smooth_samples(row, every_sample):
    """The samples for checks that cost several compilations."""
    samples = [sample for sample in row.samples if sample.smooth and sample.refusal is None]
    if not samples:
        pytest.skip("every sample is at a kink or a tie, or is refused")
    return samples if every_sample else samples[:1]


def differentiable_cases(row, every_sample):
    """The smooth samples that have a gradient, each with its outputs. Skips the test if there is none."""
    found = False
    for sample in smooth_samples(row, every_sample=True):
        case = Case(eg, row, sample)
        outputs = case() if case.leaves else []
        if any(output.requires_grad for output in outputs):
            yield case, outputs
            found = True
            if not every_sample:
                break
    if not found:
        pytest.skip("no result has a gradient")


def skip_unless(condition, reason):
    """A test that compares nothing must not count as passed."""
    __tracebackhide__ = True  # so pytest reports the caller's line
    if not condition:
        pytest.skip(reason)


def skip_unless_traceable(row):
    skip_unless(row.traceable, "the op reads values on the host, so JAX cannot trace it")


def equations(jaxpr):
    for equation in jaxpr.eqns:
        yield equation
        for inner in jax.extend.core.jaxprs_in_params(equation.params):
            yield from equations(inner)


def tolerance_of(*tensors):
    return max((TOLERANCE.get(dtype_name(tensor), 0) for tensor in tensors), default=0)


def assert_same(ours, theirs, what, tolerance=0):
    assert [(dtype_name(t), tuple(t.shape)) for t in ours] == [(dtype_name(t), tuple(t.shape)) for t in theirs], what
    for mine, reference in zip(ours, theirs, strict=True):
        allowed = max(tolerance, tolerance_of(mine))
        np.testing.assert_allclose(to_numpy(mine), to_numpy(reference), rtol=allowed, atol=allowed, err_msg=what)
