"""The same derivatives from the same numbers, on a tape (eagergrad's or PyTorch's) and in JAX.

Order 0 is the outputs. Order 1 is the gradient of `<cotangents, outputs>` for each leaf. Order 2 is the
gradient of `<weights, gradients>` for each leaf and each cotangent. Complex gradients follow PyTorch.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from eagergrad.check._compare import Array, Arrays

Results = list[Arrays]  # by order


class Unavailable(Exception):
    """A reference cannot run. The message says why."""


def summary(error: BaseException) -> str:
    """An exception on one line."""
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0]}".removesuffix(": ")


@dataclasses.dataclass(frozen=True)
class Probe:
    """The cotangents, and any changed inputs, that every reference is given."""

    cotangents: Arrays  # by output
    weights: Arrays | None = None  # by leaf, for order 2
    moved: Arrays = dataclasses.field(default_factory=dict)  # tensors with other values than the subject's own


def cotangent_name(output: str) -> str:
    return f"cotangent of {output}"


def noise_like(array: Array, rng: np.random.Generator) -> Array:
    """Normal noise with so few digits that every floating dtype holds it exactly, and never zero."""

    def draw() -> Array:
        return (np.floor(np.clip(rng.standard_normal(array.shape), -3.9, 3.9) * 32) + 0.5) / 32

    return np.asarray(draw() + 1j * draw() if array.dtype.kind == "c" else draw())


def to_host(tensor: Any) -> Array:
    """A tensor of either framework as a NumPy array that nothing else holds."""
    tensor = tensor.detach()
    tensor = tensor.to_dense() if tensor.is_sparse else tensor
    return np.array((tensor.float() if "bfloat16" in str(tensor.dtype) else tensor).numpy(force=True))


def tape_derivatives(
    framework: Any, outputs: Mapping[str, Any], leaves: Mapping[str, Any], probe: Probe, order: int
) -> Arrays:
    """The derivatives of one order, 1 or 2. The graph is kept."""

    def like(values: Array, tensor: Any) -> Any:
        return framework.tensor(values, dtype=tensor.dtype, device=tensor.device)

    def pull_back(roots: Mapping[str, Any], seeds: Mapping[str, Any], inputs: Mapping[str, Any], **how: Any) -> Any:
        live = [name for name in seeds if roots[name].requires_grad]
        grads = [None] * len(inputs)
        if live and inputs:
            arguments = [roots[name] for name in live], list(inputs.values()), [seeds[name] for name in live]
            grads = framework.autograd.grad(*arguments, allow_unused=True, retain_graph=True, **how)
        pairs = zip(inputs.items(), grads, strict=True)
        return {name: like(np.zeros(tuple(x.shape)), x) if grad is None else grad for (name, x), grad in pairs}

    seeds = {name: like(values, outputs[name]).requires_grad_(order == 2) for name, values in probe.cotangents.items()}
    grads = pull_back(outputs, seeds, leaves, create_graph=order == 2)
    if order == 2:
        assert probe.weights is not None
        weights = {name: like(values, leaves[name]) for name, values in probe.weights.items()}
        grads = pull_back(grads, weights, {**leaves, **{cotangent_name(name): seed for name, seed in seeds.items()}})
    return {name: to_host(grad) for name, grad in grads.items()}


def _conjugated(tree: Any) -> Any:
    return jax.tree.map(lambda array: array.conj() if jnp.iscomplexobj(array) else array, tree)


def _seeds(values: Mapping[str, Any], outputs: Mapping[str, Any]) -> dict[str, Any]:
    """Cotangents in the dtypes of JAX's outputs."""
    real = {name: each if jnp.iscomplexobj(outputs[name]) else each.real for name, each in values.items()}
    return {name: each.astype(outputs[name].dtype) for name, each in real.items()}


def jax_derivatives(forward: Callable[[Any], Any], primals: Mapping[str, Any], probe: Probe, order: int) -> Arrays:
    """The derivatives of one order, 1 or 2, of a function from arrays by name to arrays by name."""

    def gradients(primals: Any, cotangents: Any) -> Any:
        def used(primals: Any) -> Any:
            return {name: output for name, output in forward(primals).items() if name in cotangents}

        outputs, pull_back = jax.vjp(used, primals)
        seeds = _seeds({name: cotangents[name] for name in outputs}, outputs)
        return _conjugated(pull_back(_conjugated(seeds))[0])

    if order == 1:
        grads = gradients(dict(primals), probe.cotangents)
    else:
        assert probe.weights is not None
        first, pull_back = jax.vjp(gradients, dict(primals), probe.cotangents)
        grads, by_output = _conjugated(pull_back(_conjugated(_seeds(probe.weights, first))))
        grads |= {cotangent_name(name): grad for name, grad in by_output.items()}
    return {name: np.array(grad) for name, grad in grads.items()}
