"""Loss scaling, which keeps small float16 gradients from underflowing."""

from __future__ import annotations

import collections
import dataclasses
import warnings
from collections.abc import Iterable
from typing import Any

import jax

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad._autograd import inplace
from eagergrad._backend import devices
from eagergrad._backend.namespaces import jnp
from eagergrad._core.kernel import Kernel, in_chunks

__all__ = ["GradScaler"]


def _unscaled(*operands: Any) -> list[jax.Array]:
    """The gradients divided by the scale, which is the last operand, and whether any of them is not finite."""
    *grads, scale = operands
    inverse = (1 / scale.astype(jnp.float64)).astype(jnp.float32)
    finite = jnp.stack([jnp.isfinite(grad).all() for grad in grads]).all()
    return [*(grad * inverse for grad in grads), ~finite]


def _adjusted(scale: Any, streak: Any, overflowed: Any, growth: Any, backoff: Any, interval: Any) -> list[jax.Array]:
    is_due, grown = streak + 1 == interval, (scale * growth).astype(scale.dtype)
    kept = jnp.where(is_due & jnp.isfinite(grown), grown, scale)
    return [jnp.where(overflowed, scale * backoff, kept), jnp.where(overflowed | is_due, 0, streak + 1)]


_UNSCALE = Kernel("unscale_", _unscaled)
_ADJUST = Kernel("update_scale_", _adjusted)


@dataclasses.dataclass
class _Progress:
    """What has been done with one optimiser since the last update. It exists once the gradients are unscaled."""

    overflows: list[Tensor]  # one flag for each device
    stepped: bool = False


class GradScaler:
    """Multiplies the loss by a scale, and divides the gradients by it before each step.

    A step with an infinite or NaN gradient is skipped, and the scale shrinks by `backoff_factor`. After
    `growth_interval` good steps in a row it grows by `growth_factor`.
    """

    def __init__(
        self,
        device: str = "cuda",
        init_scale: float = 2.0**16,
        growth_factor: float = 2.0,
        backoff_factor: float = 0.5,
        growth_interval: int = 2000,
        enabled: bool = True,
    ) -> None:
        self._device, self._enabled = device, enabled
        if enabled and not devices.available(name := devices.device(device).type):
            warnings.warn(f"GradScaler is enabled, but {name.upper()} is not available.  Disabling.", stacklevel=2)
            self._enabled = False
        if self._enabled and growth_factor <= 1:
            raise AssertionError("The growth factor must be > 1.0.")
        if self._enabled and backoff_factor >= 1:
            raise AssertionError("The backoff factor must be < 1.0.")
        self._growth_factor, self._backoff_factor = growth_factor, backoff_factor
        self._growth_interval, self._init_scale, self._init_growth_tracker = growth_interval, init_scale, 0
        # Made by the first `scale`, on the device of its loss.
        self._scale: Any = None
        self._growth_tracker: Any = None
        self._progress: dict[int, _Progress] = {}

    def scale(self, outputs: Any) -> Any:
        """A loss, or each of several, times the scale."""
        if not self._enabled:
            return outputs
        if isinstance(outputs, Tensor):
            if self._scale is None:
                self._scale = eagergrad.full((), self._init_scale, dtype=eagergrad.float32, device=outputs.device)
                self._growth_tracker = self._scale.new_full((), self._init_growth_tracker, dtype=eagergrad.int32)
            return outputs * self._scale.to(outputs.device)
        if not isinstance(outputs, Iterable) or isinstance(outputs, str):
            raise ValueError("outputs must be a Tensor or an iterable of Tensors")
        scaled = map(self.scale, outputs)
        return type(outputs)(scaled) if isinstance(outputs, list | tuple) else scaled

    def _check_started(self, caller: str) -> None:
        if self._scale is None:
            raise AssertionError(f"Attempted {caller} but _scale is None. Call scaler.scale(loss) first.")

    def unscale_(self, optimizer: Any) -> None:
        """Divide the optimiser's gradients by the scale now, so that they can be clipped or read before `step`."""
        if not self._enabled:
            return
        self._check_started("unscale_")
        if (progress := self._progress.get(id(optimizer))) is not None:
            raise RuntimeError(
                "unscale_() is being called after step()."
                if progress.stepped
                else "unscale_() has already been called on this optimizer since the last update()."
            )
        grads = [each.grad for group in optimizer.param_groups for each in group["params"] if each.grad is not None]
        if any(grad.dtype is eagergrad.float16 for grad in grads):
            raise ValueError("Attempting to unscale FP16 gradients.")
        by_device = collections.defaultdict(list)
        for grad in grads:
            by_device[grad.device].append(grad._values() if grad.is_sparse else grad)
        chunks = [(chunk, device) for device, each in by_device.items() for chunk in in_chunks(each)]
        flags = [inplace.update(_UNSCALE, chunk, self._scale.to(device))[0] for chunk, device in chunks]
        self._progress[id(optimizer)] = _Progress(flags)

    def step(self, optimizer: Any, *args: Any, **kwargs: Any) -> Any:
        """Unscale, unless that is done, and then step the optimiser if all its gradients are finite."""
        if not self._enabled:
            return optimizer.step(*args, **kwargs)
        if "closure" in kwargs:
            raise RuntimeError("Closure use is not currently supported if GradScaler is enabled.")
        self._check_started("step")
        if id(optimizer) not in self._progress:
            self.unscale_(optimizer)
        progress = self._progress[id(optimizer)]
        if progress.stepped:
            raise RuntimeError("step() has already been called since the last update().")
        if not progress.overflows:
            raise AssertionError("No inf checks were recorded for this optimizer.")
        result = None if any(progress.overflows) else optimizer.step(*args, **kwargs)
        progress.stepped = True
        return result

    def update(self, new_scale: float | Tensor | None = None) -> None:
        """End an iteration: adjust the scale by whether a gradient overflowed, or set it."""
        if not self._enabled:
            return
        self._check_started("update")
        if isinstance(new_scale, Tensor):
            if new_scale.numel() != 1 or new_scale.requires_grad:
                raise AssertionError("new_scale should be a float or a 1-element tensor with requires_grad=False.")
            self._scale.copy_(new_scale.reshape(()))
        elif new_scale is not None:
            self._scale.fill_(new_scale)
        else:
            flags = [flag.to(self._scale.device) for each in self._progress.values() for flag in each.overflows]
            if not flags:
                raise AssertionError("No inf checks were recorded prior to update.")
            overflowed = flags[0] if len(flags) == 1 else eagergrad.stack(flags).any()
            settings = self._growth_factor, self._backoff_factor, self._growth_interval
            inplace.update(_ADJUST, (self._scale, self._growth_tracker), overflowed, *settings)
        self._progress = {}

    def is_enabled(self) -> bool:
        return self._enabled

    def get_scale(self) -> float:
        return 1.0 if not self._enabled else self._init_scale if self._scale is None else self._scale.item()

    def get_growth_factor(self) -> float:
        return self._growth_factor

    def set_growth_factor(self, new_factor: float) -> None:
        self._growth_factor = new_factor

    def get_backoff_factor(self) -> float:
        return self._backoff_factor

    def set_backoff_factor(self, new_factor: float) -> None:
        self._backoff_factor = new_factor

    def get_growth_interval(self) -> int:
        return self._growth_interval

    def set_growth_interval(self, new_interval: int) -> None:
        self._growth_interval = new_interval

    def state_dict(self) -> dict[str, Any]:
        """The scale, the settings and the number of good steps in a row. It is empty if the scaler is disabled."""
        if not self._enabled:
            return {}
        return {
            "scale": self.get_scale(),
            "growth_factor": self._growth_factor,
            "backoff_factor": self._backoff_factor,
            "growth_interval": self._growth_interval,
            "_growth_tracker": self._init_growth_tracker if self._scale is None else self._growth_tracker.item(),
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if not self._enabled:
            return
        if not state_dict:
            raise RuntimeError("The source state dict is empty, possibly because it was saved from a disabled scaler.")
        names = ("scale", "_growth_tracker", "growth_factor", "backoff_factor", "growth_interval")
        self._init_scale, self._init_growth_tracker, *settings = [state_dict[name] for name in names]
        self._growth_factor, self._backoff_factor, self._growth_interval = settings
        if self._scale is not None:
            self._scale.fill_(self._init_scale)
            self._growth_tracker.fill_(self._init_growth_tracker)

    def __getstate__(self) -> dict[str, Any]:
        if self._progress:
            raise AssertionError("A GradScaler can only be pickled between iterations, after update().")
        return self.__dict__


_lazy.attach(globals())
