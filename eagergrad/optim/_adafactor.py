"""Adafactor."""

from __future__ import annotations

from typing import Any

import jax

import eagergrad
from eagergrad import Tensor
from eagergrad._backend.namespaces import jnp
from eagergrad.optim._first_order import FirstOrder, Group, check_single, unscale
from eagergrad.optim._fused import Entry, Update, unless_zero
from eagergrad.optim._lists import step_lists
from eagergrad.optim.optimizer import ParamsT

__all__ = ["Adafactor", "adafactor"]


def _root_mean_square(x: jax.Array) -> jax.Array:
    return jnp.sqrt(jnp.mean(x * x))


@Update
def _adafactor(
    p: Entry, lr: Any, beta2_decay: Any, least_variance: Any, least_scale: Any, d: Any, weight_decay: Any
) -> None:
    step = p.count_step()
    keep, square = 1 - step**beta2_decay, p.grad * p.grad
    if square.ndim > 1:
        p.row_var = p.averaged(p.row_var, jnp.mean(square, -1, keepdims=True), keep)
        p.col_var = p.averaged(p.col_var, jnp.mean(square, -2, keepdims=True), keep)
        overall = jnp.maximum(jnp.mean(p.row_var, -2, keepdims=True), p.rounded(least_variance))
        variance = p.row_var * p.col_var / overall
    else:
        variance = p.variance = p.averaged(p.variance, square, keep)
    direction = p.grad / jnp.sqrt(jnp.maximum(variance, p.rounded(least_variance**2)))
    rate = p.rounded(jnp.minimum(lr, step**-0.5)) * jnp.maximum(_root_mean_square(p.param), p.rounded(least_scale))
    if weight_decay is not None:
        p.param = p.param * p.rounded(1 - lr * weight_decay)
    p.param = p.param - rate / jnp.maximum(_root_mean_square(direction) / p.rounded(d), 1) * direction


class Adafactor(FirstOrder):
    """Keeps a matrix's mean squared gradient as one row and one column, and steps in proportion to its size.

    eps: the floors of the gradient's estimated size (by default the dtype's epsilon) and of the parameter's.
    d: an update whose root mean square exceeds this is scaled down to it.
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        beta2_decay: float = -0.8,
        eps: tuple[float | None, float] = (None, 1e-3),
        d: float = 1.0,
        weight_decay: float = 0.0,
        *,
        foreach: bool | None = None,
        maximize: bool = False,
    ) -> None:
        rule = {"lr": lr, "beta2_decay": beta2_decay, "eps": eps, "d": d, "weight_decay": weight_decay}
        super().__init__(params, rule | {"foreach": foreach, "maximize": maximize})

    def _check_options(self, options: Group) -> None:
        check_single("lr", options["lr"])
        if not options["beta2_decay"] <= 0:
            raise ValueError(f"beta2_decay should be <= 0 but is: {options['beta2_decay']}")
        for label, value, least in (
            ("Learning rate", options["lr"], 0),
            ("epsilon1", options["eps"][0] or 0, 0),
            ("epsilon2", options["eps"][1], 0),
            ("Clipping threshold d", options["d"], 1),
            ("weight_decay", options["weight_decay"], 0),
        ):
            if not value >= least:
                raise ValueError(f"{label} should be >= {least} but is: {value}")

    def _update(self, group: Group, params: list[Tensor]) -> None:
        self._refuse_complex(params)
        alike: dict[tuple[bool, eagergrad.dtype], list[Tensor]] = {}
        for param in params:
            alike.setdefault((param.ndim > 1, param.dtype), []).append(param)
        for (factored, dtype), members in alike.items():
            keys = ("step", "row_var", "col_var") if factored else ("step", "variance")
            for param in members:
                if factored and "step" not in self.state[param]:
                    self._start_state([param], ("step",))
                    *batch, rows, columns = param.shape
                    factors = {"row_var": (*batch, rows, 1), "col_var": (*batch, 1, columns)}
                    self.state[param].update({key: param.new_zeros(shape) for key, shape in factors.items()})
            self._start_state(members, keys)
            first, second = group["eps"]
            floors = (eagergrad.finfo(dtype).eps if first is None else first, second)
            numbers = (group["lr"], group["beta2_decay"], *floors, group["d"], unless_zero(group["weight_decay"]))
            _adafactor(self, group, members, keys, numbers)


def adafactor(
    params: list[Tensor], grads: list[Tensor], row_vars: list[Tensor | None], col_vars: list[Tensor | None],
    variances: list[Tensor | None], state_steps: list[Tensor], foreach: bool | None = None,
    grad_scale: Tensor | None = None, found_inf: Tensor | None = None, has_complex: bool = False, *, d: float,
    lr: float | Tensor, beta2_decay: float, weight_decay: float, eps1: float | None, eps2: float, maximize: bool,
) -> None:  # fmt: skip
    """One step of `Adafactor`, in place, on parallel lists of parameters, gradients and state."""
    if not unscale(grads, grad_scale, found_inf, fused=False):
        return
    state: dict[str, list[Any]] = {"step": state_steps, "row_var": row_vars, "col_var": col_vars, "variance": variances}
    step_lists(
        Adafactor, params, grads, state, lr=lr, d=d, beta2_decay=beta2_decay, weight_decay=weight_decay,
        eps=(eps1, eps2), maximize=maximize,
    )  # fmt: skip
