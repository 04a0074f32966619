"""Run one test body in PyTorch and in eagergrad, and compare what it yields."""

import contextlib
import functools
import inspect
import math
import numbers

import numpy as np
import pytest
import torch
import torch.utils.checkpoint

import eagergrad as eg

TOLERANCE = {"float64": 1e-9, "complex128": 1e-9, "float16": 4e-3, "bfloat16": 3e-2}


def matches_pytorch(body):
    """Make a test of `body(torch, ...)`. Its assertions must hold in both frameworks, and its yields must agree."""

    @functools.wraps(body)
    def test(*args, **kwargs):
        try:
            with _uninitialised_memory_poisoned():
                expected = _observe(body, torch, args, kwargs)
        except (Exception, pytest.fail.Exception) as error:
            raise AssertionError(f"The test fails in PyTorch itself: {error!r}") from error
        seen = _observe(body, eg, args, kwargs)
        differences = [
            f"line {line}: {_first_difference(ours, theirs)}"
            for (line, ours), (_, theirs) in zip(seen, expected, strict=True)
            if not _agree(ours, theirs)
        ]
        assert not differences, "\n".join(differences)

    signature = inspect.signature(body)
    test.__signature__ = signature.replace(parameters=list(signature.parameters.values())[1:])
    return test


def sample(framework, *shape, seed=0, grad=True, dtype="float64"):
    """The same random tensor in either framework."""
    rng = np.random.default_rng([seed, *shape])
    values = rng.standard_normal(shape) + (1j * rng.standard_normal(shape) if "complex" in dtype else 0)
    return framework.tensor(values, dtype=getattr(framework, dtype), requires_grad=grad)


def outcome(function, *args, **kwargs):
    """What the call returns, or the builtin class of what it raises."""
    try:
        return function(*args, **kwargs)
    except Exception as error:
        return next(cls for cls in type(error).__mro__ if cls.__module__ == "builtins")


def geometry(tensor):
    return tuple(tensor.shape), tensor.stride(), tensor.storage_offset()


def node_name(tensor):
    return type(tensor.grad_fn).__name__


@contextlib.contextmanager
def _uninitialised_memory_poisoned():
    """Have PyTorch fill it with NaN, so that a test which compares it fails always, and not one run in ten."""
    torch._C._set_deterministic_algorithms(True, warn_only=True)  # the public setter imports PyTorch's compiler
    try:
        yield
    finally:
        torch._C._set_deterministic_algorithms(False)


def _observe(body, framework, args, kwargs):
    steps = body(framework, *args, **kwargs)
    return [] if steps is None else [(steps.gi_frame.f_lineno, _plain(value, framework)) for value in steps]


def _plain(value, framework):
    if isinstance(value, framework.Tensor):
        dense = value.detach().to_dense() if value.is_sparse else value.detach()
        facts = str(value.dtype).removeprefix("torch."), tuple(value.shape), value.is_sparse, value.requires_grad
        return facts, dense.tolist()
    if isinstance(value, dict):
        return [[key, _plain(item, framework)] for key, item in value.items()]
    if isinstance(value, list | tuple):
        return [_plain(item, framework) for item in value]
    return str(value) if isinstance(value, framework.dtype | framework.device | framework.layout) else value


def _first_difference(ours, theirs):
    if isinstance(ours, list) and isinstance(theirs, list) and len(ours) == len(theirs):
        index = next(index for index in range(len(ours)) if not _agree(ours[index], theirs[index]))
        return f"[{index}] {_first_difference(ours[index], theirs[index])}"
    return f"{ours!r} here, {theirs!r} in PyTorch"


def _agree(ours, theirs):
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(_agree, ours, theirs))
    if isinstance(ours, tuple) and isinstance(theirs, tuple):
        tolerance = TOLERANCE.get(ours[0][0], 1e-5)
        return ours[0] == theirs[0] and np.allclose(ours[1], theirs[1], tolerance, tolerance, equal_nan=True)
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=1e-6) or (math.isnan(ours) and math.isnan(theirs))
    return ours == theirs and (not isinstance(ours, numbers.Number) or type(ours) is type(theirs))
