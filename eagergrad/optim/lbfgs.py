"""Limited-memory BFGS."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax

import eagergrad
from eagergrad import Tensor
from eagergrad._autograd import inplace
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp
from eagergrad._core.kernel import Kernel
from eagergrad.optim._first_order import check_options
from eagergrad.optim._line_search import Trial, WolfeSearch
from eagergrad.optim.optimizer import Optimizer, ParamsT

__all__ = ["LBFGS"]

_LEAST_CURVATURE = 1e-10


def _flattened(*arrays: jax.Array) -> jax.Array:
    reals = [jnp.stack([each.real, each.imag], -1) if jnp.iscomplexobj(each) else each for each in arrays]
    return jnp.concatenate([each.ravel() for each in reals])


def _moved(*operands: jax.Array) -> list[jax.Array]:
    *params, start, direction, step = operands
    point, moved = start + cast(step, direction.dtype) * direction, []
    for param in params:
        is_complex = jnp.iscomplexobj(param)
        part, point = jnp.split(point, [param.size * (1 + is_complex)])
        part = part[0::2] + 1j * part[1::2] if is_complex else part
        moved.append(cast(part.reshape(param.shape), param.dtype))
    return moved


def _unwind(direction: jax.Array, move: jax.Array, change: jax.Array, scale: jax.Array) -> list[jax.Array]:
    weight = (move * direction).sum() * scale
    return [direction - weight * change, weight]


def _rewind(direction: jax.Array, move: jax.Array, change: jax.Array, scale: jax.Array, weight: jax.Array) -> jax.Array:
    return direction + (weight - (change * direction).sum() * scale) * move


_FLATTEN, _MOVE = Kernel("lbfgs_flatten", _flattened), Kernel("lbfgs", _moved)
# The two loops take a kernel per remembered pair: one for the whole history would compile at every length.
_UNWIND, _REWIND = Kernel("lbfgs_unwind", _unwind), Kernel("lbfgs_rewind", _rewind)


def _largest(vector: Tensor) -> float:
    return vector.abs().max().item()


class LBFGS(Optimizer):
    """A quasi-Newton method over all parameters as one vector. A step calls its closure up to `max_eval` times.

    Args:
        params: the tensors to train, as one group.
        lr: the length of a step, as a share of the quasi-Newton one.
        max_iter, max_eval: the most iterations in a `step`, and evaluations: by default, 1.25 for each iteration.
        tolerance_grad, tolerance_change: stop once the gradient, or the progress, is this small.
        history_size: how many past updates estimate the curvature. Each keeps two vectors of all parameters.
        line_search_fn: None or "strong_wolfe".

    Example:
        >>> x = nn.Parameter(torch.zeros(1))
        >>> optimizer = torch.optim.LBFGS([x])
        >>> def closure():
        ...     optimizer.zero_grad()
        ...     loss = (x - 3).square().sum()
        ...     loss.backward()
        ...     return loss
        >>> first_loss = optimizer.step(closure)
        >>> round(x.item(), 3)
        3.0
    """

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        defaults = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        check_options(defaults)
        super().__init__(params, defaults)
        if len(self.param_groups) != 1:
            raise ValueError("LBFGS doesn't support per-parameter options (parameter groups)")

    @property
    def _params(self) -> list[Tensor]:
        return self.param_groups[0]["params"]

    @eagergrad.no_grad()
    def step(self, closure: Callable[[], Any]) -> Any:  # type: ignore[override]
        """Iterate up to `max_iter` times, and return the closure's first loss."""
        (group,) = self.param_groups
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise RuntimeError("only 'strong_wolfe' is supported")
        state = self.state[self._params[0]]
        last_evaluation = state.setdefault("func_evals", 0) + group["max_eval"]
        state.setdefault("n_iter", 0)
        first_loss, grad = self._evaluate(closure)
        loss, tolerance = float(first_loss), group["tolerance_change"]
        for iteration in range(1, group["max_iter"] + 1):
            if _largest(grad) <= group["tolerance_grad"]:
                break
            direction, step = self._propose(group, state, grad)
            state.update(d=direction, t=step, prev_flat_grad=grad, prev_loss=loss)
            slope, reach = grad.dot(direction).item(), _largest(direction)
            if slope > -tolerance:
                break
            start = _FLATTEN.run(self._params, {})[1][0]
            if group["line_search_fn"]:
                evaluate = self._along(closure, start, direction)
                search = WolfeSearch(
                    evaluate, Trial(0, loss, slope, grad), reach, last_evaluation - state["func_evals"]
                )
                step, loss, _, grad = search.run(step)
                state["t"] = step
            inplace.update(_MOVE, self._params, start, direction, float(step))
            if iteration == group["max_iter"]:
                break
            if not group["line_search_fn"]:
                value, grad = self._evaluate(closure)
                loss = float(value)
            stalled = reach * abs(step) <= tolerance or abs(loss - state["prev_loss"]) < tolerance
            if stalled or state["func_evals"] >= last_evaluation:
                break
        return first_loss

    def _evaluate(self, closure: Callable[[], Any]) -> tuple[Any, Tensor]:
        with eagergrad.enable_grad():
            loss = closure()
        self.state[self._params[0]]["func_evals"] += 1
        grads = [eagergrad.zeros_like(each) if each.grad is None else each.grad.to_dense() for each in self._params]
        return loss, _FLATTEN.run(grads, {})[1][0]

    def _along(self, closure: Callable[[], Any], start: Tensor, direction: Tensor) -> Callable[[float], Trial]:
        def evaluate(step: float) -> Trial:
            inplace.update(_MOVE, self._params, start, direction, float(step))
            loss, grad = self._evaluate(closure)
            return Trial(step, float(loss), grad.dot(direction).item(), grad)

        return evaluate

    def _propose(self, group: dict[str, Any], state: dict[str, Any], grad: Tensor) -> tuple[Tensor, float]:
        """The next direction and its first step length. The state's keys are PyTorch's, for its checkpoints."""
        state["n_iter"] += 1
        if state["n_iter"] == 1:
            state.update(old_dirs=[], old_stps=[], ro=[], H_diag=1)
            return -grad, float(group["lr"]) / max(1.0, grad.abs().sum().item())
        move, change = state["d"] * state["t"], grad - state["prev_flat_grad"]
        curvature = change.dot(move)
        if curvature.item() > _LEAST_CURVATURE:
            for key, newest in (("old_stps", move), ("old_dirs", change), ("ro", curvature.reciprocal())):
                state[key] = [*state[key], newest][-group["history_size"] :]
            state["H_diag"] = curvature / change.dot(change)
        history = list(zip(state["old_stps"], state["old_dirs"], state["ro"], strict=True))
        direction, weights = -grad, []
        for pair in reversed(history):
            direction, weight = _UNWIND.run((direction, *pair), {})[1]
            weights.append(weight)
        direction = direction * state["H_diag"]
        for pair in history:
            (direction,) = _REWIND.run((direction, *pair, weights.pop()), {})[1]
        return direction, float(group["lr"])
