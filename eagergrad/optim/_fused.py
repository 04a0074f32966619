"""An update rule, applied to every parameter of a group in one kernel, or op by op if the tape must record it."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import jax

import eagergrad
from eagergrad import Tensor
from eagergrad._autograd import inplace
from eagergrad._backend.arrays import cast
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._core.kernel import Kernel
from eagergrad._runtime import policy

if TYPE_CHECKING:
    from eagergrad.optim._first_order import FirstOrder

# State with one number per parameter, not per element.
SCALARS = frozenset(("step", "mu_product", "eta", "mu"))


def is_zero(value: Any) -> bool:
    """The only question that `step` may ask of a hyperparameter, which under `compile` is a tracer unless it is 0."""
    return isinstance(value, int | float) and value == 0


def unless_zero(value: Any) -> Any:
    """None in place of a zero, so that the kernel leaves the term out."""
    return None if is_zero(value) else value


class Entry(SimpleNamespace):
    """One parameter as `param`, its `grad`, and its state by name. A rule assigns the new values.

    They are arrays in a kernel and tensors on the tape, so a rule takes its functions from `math`.
    """

    math: Any = jnp

    def converted(self, value: Any, dtype: Any) -> jax.Array:
        return cast(jnp.asarray(value), dtype)

    def rounded(self, scalar: Any) -> jax.Array:
        """A double-precision scalar in the precision of the elements."""
        return self.converted(scalar, self.param.dtype)

    def count_step(self) -> jax.Array:
        """Advance `step`, and return it in double precision."""
        self.step = self.step + 1  # type: ignore[has-type]
        return self.converted(self.step, self.math.float64)

    def add_decay(self, weight_decay: Any) -> None:
        """Add the gradient of an L2 penalty."""
        if weight_decay is not None:
            self.grad = self.grad + self.rounded(weight_decay) * self.param  # type: ignore[has-type]

    def averaged(self, average: jax.Array, value: jax.Array, keep: Any) -> jax.Array:
        """One step of an exponential moving average."""
        return self.rounded(keep) * average + self.rounded(1 - keep) * value


class _RecordedEntry(Entry):
    math = eagergrad

    def converted(self, value: Any, dtype: Any) -> Any:
        return value.to(dtype)


class Update:
    """A rule, `rule(entry, *hyperparameters, **flags)`, launched on many parameters at once.

    Hyperparameters are operands, so a new value compiles nothing; they arrive as float64 scalars or None.
    Flags are compiled in. Halves are computed in float32, and complex numbers as pairs of reals.
    """

    def __init__(self, rule: Callable[..., None]) -> None:
        self._rule = rule
        self._kernel = Kernel(rule.__name__.strip("_"), functools.partial(_apply_to_all, rule))

    def __call__(
        self,
        optimizer: FirstOrder,
        group: dict[str, Any],
        params: Sequence[Tensor],
        keys: tuple[str, ...],
        hyperparameters: Sequence[Any],
        **flags: Any,
    ) -> None:
        """Update the parameters from their gradients, and `state[param][key]` for each key."""
        state, maximize = optimizer.state, group.get("maximize", False)
        if optimizer.defaults.get("differentiable"):
            for param, grad in zip(params, optimizer._gradients(params), strict=True):
                targets = {"param": param} | {key: state[param][key] for key in keys}
                _record(self._rule, targets, grad, hyperparameters, maximize, flags)
            return
        # An int would select another kernel than the floats that a schedule goes on to give.
        numbers = [float(value) if type(value) is int else value for value in hyperparameters]
        for batch in itertools.chain.from_iterable(map(_chunks, _batches(params))):
            written = list(batch)
            if keys:
                states = [state[param] for param in batch]
                written += [each[key] for key in keys for each in states]
            grads = optimizer._gradients(batch)
            inplace.update(
                self._kernel, written, *grads, *numbers, count=len(batch), keys=keys, maximize=maximize, **flags
            )


@eagergrad.enable_grad()
def _record(
    rule: Callable[..., None],
    targets: dict[str, Any],
    grad: Tensor,
    numbers: Sequence[Any],
    maximize: bool,
    flags: dict[str, Any],
) -> None:
    param = targets["param"]
    for target in targets.values():
        inplace.check_writable(target, tracked=True)
    # The rule gets copies, since the tape saves what it reads and the writes below would spoil that.
    entry = _RecordedEntry(**{name: _real_copy(each) for name, each in (targets | {"grad": grad}).items()})
    if maximize:
        entry.grad = -entry.grad
    rule(entry, *(None if each is None else _double_copy(each, param.device) for each in numbers), **flags)
    for name, target in targets.items():
        result = getattr(entry, name)
        target.copy_(eagergrad.complex(*result.unbind()) if target.is_complex() else result)


def _real_copy(tensor: Tensor) -> Tensor:
    if tensor.is_complex():
        return eagergrad.stack([tensor.real, tensor.imag])
    return tensor.to(eagergrad.promote_types(tensor.dtype, eagergrad.float32), copy=True)


def _double_copy(number: Any, device: eagergrad.device) -> Tensor:
    if isinstance(number, Tensor):
        return number.to(device, eagergrad.float64, copy=True).reshape(())
    return eagergrad.full((), number, dtype=eagergrad.float64, device=device)


def _chunks(params: Sequence[Tensor]) -> list[list[Tensor]]:
    """As many at a time as one kernel should take. Chunks of like parameters share that kernel."""
    chunks: list[list[Tensor]] = []
    room = 0
    for param in params:
        nbytes = param._spec.type.nbytes
        if not chunks or nbytes > room or len(chunks[-1]) == policy.MOST_OPERANDS:
            chunks.append([])
            room = policy.MOST_LOAD_OF_UPDATED_PARAMETERS * policy.limits(param._spec.device.type).bytes_of_a_launch
        chunks[-1].append(param)
        room -= nbytes
    return chunks


def _batches(params: Sequence[Tensor]) -> list[Sequence[Tensor]]:
    """Usually one. A kernel runs on one device, and of two writes to the same elements it would keep only one."""
    if len({param._storage for param in params}) == len(params) and len({p._spec.device for p in params}) == 1:
        return [params]
    batches: dict[tuple[Any, int], list[Tensor]] = {}
    written: dict[Any, list[tuple[int, int, int]]] = {}
    for param in params:
        start = param.storage_offset()
        end = start + sum((size - 1) * step for size, step in zip(param.shape, param.stride(), strict=True))
        earlier = written.setdefault(param._storage, [])
        turn = max((turn + 1 for first, last, turn in earlier if first <= end and start <= last), default=0)
        earlier.append((start, end, turn))
        batches.setdefault((param.device, turn), []).append(param)
    return list(batches.values())


def _apply_to_all(
    rule: Callable[..., None], *operands: Any, count: int, keys: tuple[str, ...], maximize: bool, **flags: Any
) -> list[jax.Array]:
    names = ("param", *keys, "grad")
    tensors, numbers = operands[: count * len(names)], operands[count * len(names) :]
    numbers = tuple(None if number is None else cast(jnp.reshape(number, ()), jnp.float64) for number in numbers)
    entries = []
    for index in range(count):
        entry = Entry(**dict(zip(names, map(_as_reals, tensors[index::count]), strict=True)))
        if maximize:
            entry.grad = -entry.grad
        rule(entry, *numbers, **flags)
        entries.append(entry)
    results = [getattr(entry, name) for name in names[:-1] for entry in entries]
    return [_like(result, old) for result, old in zip(results, tensors, strict=False)]


def _as_reals(array: jax.Array) -> jax.Array:
    if jnp.iscomplexobj(array):
        return jnp.stack([array.real, array.imag])
    return cast(array, jnp.promote_types(array.dtype, jnp.float32))


def _like(result: jax.Array, old: jax.Array) -> jax.Array:
    return cast(lax.complex(result[0], result[1]) if jnp.iscomplexobj(old) else result, old.dtype)
