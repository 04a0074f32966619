"""Tensors as text. Printing runs no op on the tape, so it has no effect in any grad mode."""

from __future__ import annotations

import dataclasses
import math
from typing import Any

import numpy as np

from eagergrad._autograd import history
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import state
from eagergrad._backend import devices, dtypes, settings
from eagergrad._core import host
from eagergrad._core.spec import spec_of
from eagergrad._core.tensor import TensorBase, make
from eagergrad._naming import own_name
from eagergrad._tensor.subclasses import is_users

__all__ = ["set_printoptions"]

Array = np.ndarray[Any, Any]


@dataclasses.dataclass(frozen=True)
class PrintOptions:
    precision: int = 4
    threshold: float = 1000
    edgeitems: int = 3
    linewidth: int = 80
    sci_mode: bool | None = None


_PROFILES = {
    "default": PrintOptions(),
    "short": PrintOptions(precision=2, edgeitems=2),
    "full": PrintOptions(threshold=math.inf),
}
_options = _PROFILES["default"]


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. A tensor of more than `threshold` elements shows `edgeitems` at each end of a dim.

    `profile` is "default", "short" or "full". Every call sets `sci_mode`, and None lets the values decide.
    """
    global _options
    if profile is not None and profile not in _PROFILES:
        raise ValueError(f"profile must be one of {', '.join(_PROFILES)}, but got {profile!r}")
    given = {"precision": precision, "threshold": threshold, "edgeitems": edgeitems, "linewidth": linewidth}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    _options = dataclasses.replace(_options if profile is None else _PROFILES[profile], sci_mode=sci_mode, **changes)


class _RealStyle:
    """One notation and one width for all the real numbers of a tensor."""

    def __init__(self, values: Array) -> None:
        self._pattern, self._suffix = "", ""
        deciding = values.reshape(-1)
        if values.dtype.kind == "f":
            deciding = deciding[np.isfinite(deciding) & (deciding != 0)]
            self._choose_notation(np.abs(deciding))
        self.width = max((len(self._bare(value)) for value in deciding.tolist()), default=1)

    def _choose_notation(self, magnitudes: Array) -> None:
        scientific = False
        if magnitudes.size:
            low, high = float(magnitudes.min()), float(magnitudes.max())
            is_wide = high / low > 1000 or high > 1e8 or low < 1e-4
            scientific = is_wide if _options.sci_mode is None else _options.sci_mode
        if not scientific and (magnitudes == np.ceil(magnitudes)).all():
            self._pattern, self._suffix = ".0f", "."
        else:
            self._pattern = f".{_options.precision}{'e' if scientific else 'f'}"

    def _bare(self, value: float) -> str:
        return format(value, self._pattern) + (self._suffix if math.isfinite(value) else "")

    def __call__(self, value: Any) -> str:
        return self._bare(value).rjust(self.width)


class _ComplexStyle:
    def __init__(self, values: Array) -> None:
        self._real, self._imag = _RealStyle(values.real), _RealStyle(values.imag)
        self.width = self._real.width + self._imag.width + 1

    def __call__(self, value: Any) -> str:
        imag = self._imag(value.imag).lstrip()
        return f"{self._real(value.real)}{'' if imag.startswith('-') else '+'}{imag}j"


def _shown_values(tensor: TensorBase) -> tuple[Array, list[bool]]:
    """The elements that will be printed, and which dims have lost their middle. Only those reach the host."""
    window, edge = tensor._window, _options.edgeitems
    cut = [tensor.numel() > _options.threshold and size > 2 * edge for size in window.shape]
    dims: list[tuple[int, int]] = []
    for is_cut, size, stride in zip(cut, window.shape, window.strides, strict=True):
        dims += [(2, (size - edge) * stride), (edge, stride)] if is_cut else [(size, stride)]
    ends = window._replace(shape=tuple(size for size, _ in dims), strides=tuple(stride for _, stride in dims))
    values = host.download(make(tensor._storage, spec_of(tensor._spec.stored, ends), ends.offset, None))
    values = values.reshape([2 * edge if is_cut else size for is_cut, size in zip(cut, window.shape, strict=True)])
    return values.astype(np.float64) if tensor.dtype.is_floating_point else values, cut


def _nested(values: Any, cut: list[bool], style: _RealStyle | _ComplexStyle, indent: int) -> str:
    """Nested lists of numbers as text, for an opening bracket in column `indent`."""
    if not cut:
        return style(values)
    items = [_nested(value, cut[1:], style, indent + 1) for value in values]
    if cut[0]:
        items.insert(len(items) // 2, " ..." if len(cut) == 1 and items else "...")
    if len(cut) == 1:
        per_line = max(1, int((_options.linewidth - indent) // (style.width + 2)))
        items = [", ".join(items[start : start + per_line]) for start in range(0, len(items), per_line)]
    separator = "," + "\n" * max(1, len(cut) - 1) + " " * (indent + 1)
    return f"[{separator.join(items)}]"


def _dense_text(tensor: TensorBase, indent: int) -> str:
    if tensor.device is devices.META:
        return "..."
    if not tensor.numel():
        return "[]"
    try:
        values, cut = _shown_values(tensor)
    except host.ValueNeededError:
        return f"<traced>, size={tuple(tensor.shape)}"
    style = _ComplexStyle(values) if tensor.dtype.is_complex else _RealStyle(values)
    return _nested(values.tolist(), cut, style, indent)


def _sparse_text(tensor: Any, indent: int) -> str:
    parts = []
    for name, part in (("indices", tensor._indices()), ("values", tensor._values())):
        opening = f"{name}=tensor("
        size = "" if part.numel() else f", size={tuple(part.shape)}"
        parts.append(f"{opening}{_dense_text(part, indent + len(opening))}{size})")
    return f",\n{' ' * indent}".join(parts)


def _history_notes(tensor: TensorBase) -> list[str]:
    try:
        node = history.grad_fn(tensor)
    except RuntimeError:  # a view whose history cannot be rebuilt after a write
        return ["grad_fn=<Invalid>"]
    if node is not None:
        return [f"grad_fn=<{type(node).__name__}>"]
    return ["requires_grad=True"] if requires_grad(tensor) else []


def _notes(tensor: Any) -> list[str]:
    """What follows the values: whatever a reader could not assume."""
    notes = []
    if tensor.device is not devices.legacy_default():
        notes.append(f"device='{tensor.device}'")
    is_blank = (not tensor.numel() or tensor.is_meta) and not tensor.is_sparse
    if tensor.is_sparse or tensor.is_meta or (tensor.ndim != 1 if is_blank else not _options.edgeitems):
        notes.append(f"size={tuple(tensor.shape)}")
    if tensor.is_sparse:
        notes.append(f"nnz={tensor._nnz()}")
    default = settings.current.default_dtype
    if tensor.dtype not in ((default,) if is_blank else (default, default.to_complex(), dtypes.int64, dtypes.bool_)):
        notes.append(f"dtype={tensor.dtype}")
    if tensor.is_sparse:
        notes.append(f"layout={tensor.layout}")
    notes += _history_notes(tensor)
    if state.dual_level is not None and (tangent := state.dual_level.peek(tensor)) is not None:
        notes.append(f"tangent={tangent}")
    return notes


class PrintMethods(TensorBase):
    def __repr__(self, *, tensor_contents: str | None = None) -> str:
        text = f"{type(self).__name__}(" if is_users(type(self)) else "tensor("
        indent = len(text)
        if tensor_contents is None:
            tensor_contents = (_sparse_text if self.is_sparse else _dense_text)(self, indent)
        text += tensor_contents
        column = len(text) - text.rfind("\n") + 1
        for number, note in enumerate(_notes(self)):
            if column + len(note) + 2 > _options.linewidth or (self.is_sparse and number == 0):
                text, column = f"{text},\n{' ' * indent}{note}", indent + len(note)
            else:
                text, column = f"{text}, {note}", column + len(note) + 2
        return text + ")"

    def __format__(self, format_spec: str) -> str:
        """A 0-dim `Tensor` formats as its number."""
        if self.ndim or self.is_sparse or self.device is devices.META or own_name(type(self).__module__) != "eagergrad":
            return object.__format__(self, format_spec)
        try:
            return format(_shown_values(self)[0].item(), format_spec)
        except host.ValueNeededError:
            return repr(self)
