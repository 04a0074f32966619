"""Muon."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import jax

from eagergrad import Tensor
from eagergrad._backend.arrays import cast, divide
from eagergrad._backend.namespaces import jnp, lax
from eagergrad.optim._first_order import FirstOrder, Group, check_single
from eagergrad.optim._fused import Entry, Update
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["Muon", "muon"]

_BUFFER = ("momentum_buffer",)
_MOST_ITERATIONS = 99


def _narrow(x: jax.Array) -> jax.Array:
    """Rounded to bfloat16. Without the barrier, XLA drops a narrowing cast that a widening one follows."""
    return lax.optimization_barrier(cast(x, jnp.bfloat16))


def _wide(x: jax.Array) -> jax.Array:
    return cast(x, jnp.float32)


def _product(a: jax.Array, b: jax.Array) -> jax.Array:
    return jnp.matmul(a, b, preferred_element_type=jnp.float32)


def _orthogonalized(matrix: jax.Array, eps: Any, coefficients: Sequence[Any], iterations: int) -> jax.Array:
    """Take the singular values of a wide matrix towards 1, by applying an odd quintic to them again and again."""
    linear, cubic, quintic = map(_wide, coefficients)
    x = _wide(_narrow(matrix))
    norm = _narrow(jnp.maximum(jnp.sqrt(jnp.sum(x * x)), _wide(eps)))
    x = _narrow(divide(x, _wide(norm)))
    for _ in range(iterations):
        gram = _narrow(_product(x, x.T))
        higher_terms = _narrow(cubic * _wide(gram) + quintic * _product(gram, gram))
        x = _narrow(linear * _wide(x) + _product(higher_terms, x))
    return x


@Update
def _muon(
    p: Entry, lr: Any, weight_decay: Any, momentum: Any, eps: Any, scale: Any, *quintic: Any, nesterov: bool, steps: int
) -> None:
    p.momentum_buffer = p.averaged(p.momentum_buffer, p.grad, momentum)
    direction = p.averaged(p.momentum_buffer, p.grad, momentum) if nesterov else p.momentum_buffer
    is_tall = direction.shape[0] > direction.shape[1]
    direction = _orthogonalized(direction.T if is_tall else direction, eps, quintic, steps)
    direction = p.rounded(direction.T if is_tall else direction)
    p.param = p.param * p.rounded(1 - lr * weight_decay) - p.rounded(lr * scale) * direction


class Muon(FirstOrder):
    """Steps each matrix along its momentum, made nearly orthogonal by `ns_steps` Newton-Schulz iterations in bfloat16.

    adjust_lr_fn: "original" raises the rate of tall matrices; "match_rms_adamw" makes steps as large as AdamW's.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-3,
        weight_decay: float = 0.1,
        momentum: float = 0.95,
        nesterov: bool = True,
        ns_coefficients: tuple[float, float, float] = (3.4445, -4.775, 2.0315),
        eps: float = 1e-7,
        ns_steps: int = 5,
        adjust_lr_fn: str | None = None,
    ) -> None:
        rule = {"lr": lr, "weight_decay": weight_decay, "momentum": momentum, "nesterov": nesterov}
        iteration = {"ns_coefficients": ns_coefficients, "eps": eps, "ns_steps": ns_steps}
        super().__init__(params, rule | iteration | {"adjust_lr_fn": adjust_lr_fn})
        _check_matrices(self._all_params())

    def _check_options(self, options: Group) -> None:
        check_single("lr", options["lr"])
        for name, label in (("lr", "Learning rate"), ("momentum", "momentum"), ("weight_decay", "weight decay")):
            if not options[name] >= 0:
                raise ValueError(f"{label} should be >= 0 but is: {options[name]}")
        _rate_scale(options["adjust_lr_fn"], 1, 1)

    def _update(self, group: Group, params: list[Tensor]) -> None:
        self._refuse_complex(params)
        _check_matrices(params)
        if group["ns_steps"] > _MOST_ITERATIONS:
            raise ValueError(f"Number of steps must be less than {_MOST_ITERATIONS + 1}, but got {group['ns_steps']}")
        if len(group["ns_coefficients"]) != 3:
            raise ValueError("Coefficients must be a tuple of exactly 3 values")
        self._start_state(params, _BUFFER)
        numbers = (group["lr"], group["weight_decay"], group["momentum"], group["eps"])
        flags = {"nesterov": group["nesterov"], "steps": group["ns_steps"]}
        for param in params:  # one at a time, so that matrices of one shape share their large kernel
            scale = _rate_scale(group["adjust_lr_fn"], *param.shape)
            _muon(self, group, [param], _BUFFER, (*numbers, scale, *group["ns_coefficients"]), **flags)


def _check_matrices(params: list[Tensor]) -> None:
    for param in params:
        if param.ndim != 2:
            raise ValueError(f"Muon only supports 2D parameters whereas we found a parameter with size: {param.shape}")


def _rate_scale(method: str | None, rows: int, columns: int) -> float:
    if method == "match_rms_adamw":
        return 0.2 * math.sqrt(max(rows, columns))
    if method not in (None, "original"):
        raise ValueError(f"Adjust learning rate function {method} is not supported")
    return math.sqrt(rows / columns) if rows > columns > 0 else 1.0


def muon(
    params: list[Tensor], grads: list[Tensor], muon_momentum_bufs: list[Tensor], *, foreach: bool | None = None,
    lr: float | Tensor, weight_decay: float, momentum: float, nesterov: bool,
    ns_coefficients: tuple[float, float, float], ns_steps: int, eps: float, adjust_lr_fn: str | None, has_complex: bool,
) -> None:  # fmt: skip
    """One step of `Muon`, in place, on parallel lists of parameters, gradients and state."""
    state = {"momentum_buffer": muon_momentum_bufs}
    step_lists(
        Muon, params, grads, state, lr=lr, weight_decay=weight_decay, momentum=momentum, nesterov=nesterov,
        ns_coefficients=ns_coefficients, ns_steps=ns_steps, eps=eps, adjust_lr_fn=adjust_lr_fn,
    )  # fmt: skip
