"""The short-time Fourier transform and its inverse."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import jax

from eagergrad._autograd import rules
from eagergrad._autograd.op import Op
from eagergrad._backend import promotion, value_checks
from eagergrad._backend.callers import caller_level
from eagergrad._backend.namespaces import jnp
from eagergrad._backend.warn_once import warn_once
from eagergrad._ops.fft import transforms
from eagergrad._ops.forms import check_tensors
from eagergrad._ops.views.reinterpreting import view_as_real

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["istft", "stft"]

# For each `pad_mode`: NumPy's name for it, and how much shorter than the signal the padding must be.
_PAD_MODES = {
    "constant": ("constant", None),
    "reflect": ("reflect", 1),
    "replicate": ("edge", None),
    "circular": ("wrap", 0),
}
_SMALLEST_ENVELOPE = 1e-11


def _centred(window: jax.Array | None, length: int, size: int, dtype: Any) -> jax.Array:
    """The window, by default rectangular, in the middle of a frame."""
    before = (size - length) // 2
    return jnp.pad(jnp.ones(length, dtype) if window is None else window, (before, size - length - before))


def _positions(frames: int, size: int, hop: int) -> jax.Array:
    return hop * jnp.arange(frames, dtype=jnp.int32)[:, None] + jnp.arange(size, dtype=jnp.int32)


def _pad_last(x: jax.Array, before: int, after: int, mode: str = "constant") -> jax.Array:
    return jnp.pad(x, [(0, 0)] * (x.ndim - 1) + [(before, after)], mode)


def _frame(x: jax.Array, window: Any, *, size: int, hop: int, length: int, padding: int, mode: str) -> jax.Array:
    x = _pad_last(x, padding, padding, mode)
    if x.shape[-1] < size:
        raise RuntimeError(f"stft: expected 0 < n_fft < {x.shape[-1]}, but got n_fft={size}")
    frames = jnp.take(x, _positions(1 + (x.shape[-1] - size) // hop, size, hop), -1, mode="clip")
    return frames * _centred(window, length, size, x.dtype)


def _overlap_add(frames: jax.Array, hop: int) -> jax.Array:
    *batch, count, size = frames.shape
    signal = jnp.zeros((*batch, size + hop * (count - 1)), frames.dtype)
    return signal.at[..., _positions(count, size, hop)].add(frames)


def _unframe(frames: jax.Array, window: Any, *, hop: int, length: int, trim: int, samples: int | None) -> jax.Array:
    window = _centred(window, length, frames.shape[-1], frames.dtype)
    signal = _overlap_add(frames * window, hop)
    envelope = _overlap_add(jnp.broadcast_to(window * window, frames.shape[-2:]), hop)
    kept = slice(trim, signal.shape[-1] - trim if samples is None else trim + samples)
    signal, envelope = signal[..., kept], envelope[kept]
    message = "istft: the window overlap add min is too small: the windows leave a sample uncovered"
    value_checks.require(~(jnp.abs(envelope) < _SMALLEST_ENVELOPE), RuntimeError, message)
    return _pad_last(signal / envelope, 0, 0 if samples is None else samples - signal.shape[-1])


FRAME = Op("stft_frame", _frame, grads={("x", "window"): rules.derived}, promote=promotion.common)
UNFRAME = Op("istft_unframe", _unframe, grads={("frames", "window"): rules.derived}, promote=promotion.common)


def _hop_and_window_length(
    name: str, n_fft: int, hop_length: int | None, win_length: int | None, window: Tensor | None
) -> tuple[int, int]:
    hop, length = n_fft // 4 if hop_length is None else hop_length, n_fft if win_length is None else win_length
    if n_fft <= 0:
        raise RuntimeError(f"{name}: expected 0 < n_fft, but got n_fft={n_fft}")
    if hop <= 0:
        raise RuntimeError(f"{name}: expected hop_length > 0, but got hop_length={hop}")
    if not 0 < length <= n_fft:
        raise RuntimeError(f"{name}: expected 0 < win_length <= n_fft, but got win_length={length}")
    if window is not None and tuple(window.shape) != (length,):
        raise RuntimeError(
            f"{name}: expected a 1D window tensor of size equal to win_length={length}, "
            f"but got window with size {list(window.shape)}"
        )
    return hop, length


def _centring_mode(pad_mode: str, padding: int, samples: int) -> str:
    if pad_mode not in _PAD_MODES:
        raise NotImplementedError(f"Unrecognised padding mode {pad_mode}")
    mode, margin = _PAD_MODES[pad_mode]
    if margin is not None and padding > samples - margin:
        raise RuntimeError(
            f"stft: Padding size should be less than the corresponding input dimension, but got {padding} and {samples}"
        )
    return mode


def stft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    pad_mode: str = "reflect",
    normalized: bool = False,
    onesided: bool | None = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
) -> Tensor:
    """The spectra of overlapping, windowed frames of a signal or a batch of them, as `(..., frequency, frame)`."""
    check_tensors("stft", input=input)
    is_complex = input.dtype.is_complex or (window is not None and window.dtype.is_complex)
    if return_complex is None and not is_complex:
        raise RuntimeError("stft requires the return_complex parameter be given for real inputs")
    if not input.dtype._differentiable:
        raise RuntimeError("stft: expected a tensor of floating point or complex values")
    if input.ndim not in (1, 2):
        raise RuntimeError("stft: expected a 1D or 2D tensor")
    if onesided and is_complex:
        raise RuntimeError("Cannot have onesided output if window or input is complex")
    if center and align_to_window is not None:
        raise RuntimeError("stft only supports align_to_window for center = False.")
    if window is None:
        warn_once("A window was not provided. A rectangular window is applied, which leaks.", caller_level())
    hop, length = _hop_and_window_length("stft", n_fft, hop_length, win_length, window)
    padding = n_fft // 2 if center else (n_fft - length) // 2 if align_to_window else 0
    mode = _centring_mode(pad_mode, padding, input.shape[-1]) if padding else "constant"
    frames = FRAME(input, window, size=n_fft, hop=hop, length=length, padding=padding, mode=mode)
    transform = transforms.fft if is_complex or onesided is False else transforms.rfft
    spectra = transform(frames, norm="ortho" if normalized else None).mT
    return view_as_real(spectra) if return_complex is False else spectra


def istft(
    input: Tensor,
    n_fft: int,
    hop_length: int | None = None,
    win_length: int | None = None,
    window: Tensor | None = None,
    center: bool = True,
    normalized: bool = False,
    onesided: bool | None = None,
    length: int | None = None,
    return_complex: bool = False,
) -> Tensor:
    """The signal whose `stft` is nearest to the input, cut or padded with zeros to `length`."""
    check_tensors("istft", input=input)
    if not input.dtype.is_complex:
        raise RuntimeError("istft requires a complex-valued input tensor matching the output from stft")
    if input.ndim not in (2, 3) or not input.numel():
        raise RuntimeError(f"istft: expected a non-empty tensor with 2 or 3 dimensions, but got {list(input.shape)}")
    hop, window_length = _hop_and_window_length("istft", n_fft, hop_length, win_length, window)
    if hop > window_length:
        raise RuntimeError("istft: expected 0 < hop_length <= win_length")
    onesided = input.shape[-2] != n_fft if onesided is None else onesided
    if input.shape[-2] != (n_fft // 2 + 1 if onesided else n_fft):
        raise RuntimeError(
            f"istft: expected the frequency dimension of the input to match {'n_fft / 2 + 1' if onesided else 'n_fft'} "
            f"when onesided={onesided}, but got {input.shape[-2]}"
        )
    if return_complex and onesided:
        raise RuntimeError("Cannot have onesided output if window or input is complex")
    if not return_complex and window is not None and window.dtype.is_complex:
        raise RuntimeError("Complex windows are incompatible with return_complex=False")
    transform = transforms.ifft if return_complex else transforms.irfft
    frames = transform(input.mT, n_fft, norm="ortho" if normalized else None)
    return UNFRAME(frames, window, hop=hop, length=window_length, trim=n_fft // 2 if center else 0, samples=length)


class Methods:
    istft = istft
    stft = stft
