"""Connectionist temporal classification: the loss of a label sequence, summed over all its alignments."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend.namespaces import jnp, lax
from eagergrad._backend.value_checks import require
from eagergrad._core import host
from eagergrad._core.tensor import TensorBase
from eagergrad._ops.forms import check_tensors, integers
from eagergrad._ops.nn.arguments import REAL
from eagergrad._ops.nn.reduction import chosen, reduced

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["ctc_loss"]

_IMPOSSIBLE = -1e30  # stands for log(0), whose sums would have NaN derivatives


def _check(x: jax.Array, frames: jax.Array, lengths: jax.Array, blank: int) -> None:
    if x.ndim != 3 or not x.size:
        raise RuntimeError(f"log_probs tensor must not be empty, and must be (T, N, C) or (T, C): {list(x.shape)}")
    if not 0 <= blank < x.shape[2]:
        raise RuntimeError("blank must be in label range")
    for name, values in (("input_lengths", frames), ("target_lengths", lengths)):
        if not jnp.issubdtype(values.dtype, jnp.integer):
            raise RuntimeError(f"{name} must be integral")
        if values.size != x.shape[1]:
            raise RuntimeError(f"{name} must be of size batch_size")
        require(values >= 0, RuntimeError, f"Expected {name} to have value at least 0, but got value {{}}", values)
    message = f"Expected input_lengths to have value at most {len(x)}, but got value {{}}"
    require(frames <= len(x), RuntimeError, message, frames)


def _label_rows(targets: jax.Array, lengths: jax.Array, longest: int) -> jax.Array:
    """A row of at most `longest` labels for each sample, from padded rows or from all of them end to end."""
    if targets.ndim == 2 and len(targets) == len(lengths):
        message = f"Expected tensor to have size at least {{}} at dimension 1, but got size {targets.shape[1]}"
        require(lengths <= targets.shape[1], RuntimeError, message, lengths)
        return targets[:, :longest]
    if targets.ndim != 1:
        raise RuntimeError(
            f"Expected targets to be 1-D, or 2-D with {len(lengths)} rows, but got {list(targets.shape)}"
        )
    message = f"Expected tensor to have size {{}} at dimension 0, but got size {len(targets)} for 'targets'"
    require(lengths.sum() == len(targets), RuntimeError, message, lengths.sum())
    if not targets.size:
        return targets.reshape(len(lengths), 0)
    places = (jnp.cumsum(lengths) - lengths)[:, None] + jnp.arange(min(longest, len(targets)), dtype=lengths.dtype)
    return targets.at[places].get(mode="clip")


def _log_likelihoods(x: jax.Array, labels: jax.Array, live: jax.Array, lengths: jax.Array, blank: int) -> jax.Array:
    """The forward algorithm, over states that alternate blanks and labels."""
    states = jnp.full((len(labels), 2 * labels.shape[1] + 1), blank, labels.dtype).at[:, 1::2].set(labels)
    places = jnp.arange(states.shape[1], dtype=lengths.dtype)
    may_skip = (places >= 2) & (states != jnp.roll(states, 2, 1))
    emissions = jnp.maximum(jnp.take_along_axis(x, states[None], 2, mode="clip"), _IMPOSSIBLE)

    def advance(scores: jax.Array, frame: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, None]:
        emitted, is_live = frame
        stepped = jnp.where(places >= 1, jnp.roll(scores, 1, 1), _IMPOSSIBLE)
        skipped = jnp.where(may_skip, jnp.roll(scores, 2, 1), _IMPOSSIBLE)
        reached = jax.nn.logsumexp(jnp.stack([scores, stepped, skipped]), 0) + emitted
        return jnp.where(is_live, reached, scores), None

    start = jnp.broadcast_to(jnp.where(places == 0, jnp.zeros((), x.dtype), _IMPOSSIBLE), states.shape)
    scores, _ = lax.scan(advance, start, (emissions, live))
    is_final = (places == 2 * lengths[:, None]) | (places == 2 * lengths[:, None] - 1)
    return jax.nn.logsumexp(jnp.where(is_final, scores, _IMPOSSIBLE), 1)


def _ctc(
    x: jax.Array, targets: jax.Array, frames: Any, lengths: Any, *, blank: int, reduction: str, zero_infinity: bool
) -> jax.Array:
    batched = x.ndim != 2
    x = x if batched else x[:, None]
    _check(x, frames, lengths, blank)
    frames, lengths = frames.ravel().astype(jnp.int32), lengths.ravel().astype(jnp.int32)
    labels = _label_rows(targets.astype(jnp.int32), lengths, len(x))
    labels = jnp.where(jnp.arange(labels.shape[1], dtype=jnp.int32) < lengths[:, None], labels, blank)
    require((labels >= 0) & (labels < x.shape[2]), RuntimeError, "ctc_loss: target {} is out of range", labels)
    live = (jnp.arange(len(x), dtype=jnp.int32)[:, None] < frames)[..., None]
    x = jnp.where(live, x, 0)
    losses = -_log_likelihoods(x, labels, live, lengths, blank)
    impossible = (losses > -_IMPOSSIBLE / 2) | (lengths > frames)
    # PyTorch's gradient has an extra `exp(log_probs)`, which a preceding `log_softmax` cancels. It is NaN for a
    # sequence with no alignment. This term adds both, and nothing to the value.
    poison = 1 if zero_infinity else jnp.where(impossible, jnp.nan, jnp.ones_like(losses))
    mass = jnp.exp(x).sum((0, 2)) * poison
    losses = jnp.where(impossible, 0 if zero_infinity else jnp.inf, losses + (mass - lax.stop_gradient(mass)))
    if reduction == "mean":
        losses = losses / jnp.maximum(lengths, 1).astype(x.dtype)
    return reduced(losses if batched else losses[0], reduction)


CTC_LOSS = Op("ctc_loss", _ctc, grads={"x": rules.derived}, promote=REAL, exact=("targets", "frames", "lengths"))


def _lengths(given: Any, like: Tensor) -> Tensor:
    if isinstance(given, TensorBase):
        return given.to(like.device)  # type: ignore[attr-defined]
    return host.upload(np.array(integers((given,)), np.int64), like.device)


def ctc_loss(
    log_probs: Tensor,
    targets: Tensor,
    input_lengths: Tensor | Sequence[int],
    target_lengths: Tensor | Sequence[int],
    blank: int = 0,
    reduction: str = "mean",
    zero_infinity: bool = False,
) -> Tensor:
    """The CTC loss of (T, N, C) log-probabilities. As in PyTorch, its gradient assumes a preceding `log_softmax`."""
    check_tensors("ctc_loss", log_probs=log_probs, targets=targets)
    frames, lengths = _lengths(input_lengths, log_probs), _lengths(target_lengths, log_probs)
    options = {"blank": blank, "reduction": chosen(None, None, reduction), "zero_infinity": bool(zero_infinity)}
    return CTC_LOSS(log_probs, targets.to(log_probs.device), frames, lengths, **options)
