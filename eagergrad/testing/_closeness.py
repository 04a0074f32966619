"""Assert that two tensors, numbers or nests of them are close, and say how they differ if not."""

from __future__ import annotations

import dataclasses
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from eagergrad._backend import dtypes
from eagergrad._ops.creation.functions import as_tensor
from eagergrad._tensor import Tensor

# (rtol, atol). Other dtypes must match exactly.
_TOLERANCES = {
    dtypes.float16: (1e-3, 1e-5),
    dtypes.bfloat16: (1.6e-2, 1e-5),
    dtypes.float32: (1.3e-6, 1e-5),
    dtypes.float64: (1e-7, 1e-7),
    dtypes.complex64: (1.3e-6, 1e-5),
    dtypes.complex128: (1e-7, 1e-7),
}
_NUMBER_DTYPES = {bool: dtypes.bool_, int: dtypes.int64, float: dtypes.float64, complex: dtypes.complex128}
Path = tuple[Any, ...]


def assert_close(
    actual: Any,
    expected: Any,
    *,
    allow_subclasses: bool = True,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = False,
    check_device: bool = True,
    check_dtype: bool = True,
    check_layout: bool = True,
    check_stride: bool = False,
    msg: str | Callable[[str], str] | None = None,
) -> None:
    """Assert `|actual - expected| <= atol + rtol * |expected|`, with tolerances by dtype unless both are given."""
    __tracebackhide__ = True
    if (rtol is None) != (atol is None):
        missing = "rtol" if rtol is None else "atol"
        raise ValueError(f"Both 'rtol' and 'atol' must be either specified or omitted, but got no '{missing}'.")
    checks = {"layout": check_layout, "stride": check_stride, "device": check_device, "dtype": check_dtype}
    tolerance = None if rtol is None or atol is None else (rtol, atol)
    comparison = _Comparison(allow_subclasses, tolerance, equal_nan, [name for name, on in checks.items() if on])
    for path, problem in comparison.problems(actual, expected, ()):
        text = problem + _location(path)
        raise AssertionError(text if msg is None else msg if isinstance(msg, str) else msg(text))


def assert_allclose(
    actual: Any,
    expected: Any,
    rtol: float | None = None,
    atol: float | None = None,
    equal_nan: bool = True,
    msg: str = "",
) -> None:
    """The deprecated forerunner of `assert_close`, with looser tolerances and no check of dtypes."""
    warnings.warn("assert_allclose() is deprecated. Use assert_close() instead.", FutureWarning, stacklevel=2)
    actual = as_tensor(actual)
    expected = expected if isinstance(expected, Tensor) else as_tensor(expected, dtype=actual.dtype)
    if rtol is None and atol is None:
        loose = {dtypes.float16: (1e-3, 1e-3), dtypes.float32: (1e-4, 1e-5), dtypes.float64: (1e-5, 1e-8)}
        rtol, atol = max(loose.get(each.dtype, (0.0, 0.0)) for each in (actual, expected))
    assert_close(actual, expected, rtol=rtol, atol=atol, equal_nan=equal_nan, check_dtype=False, msg=msg or None)


@dataclasses.dataclass
class _Comparison:
    allow_subclasses: bool
    tolerance: tuple[float, float] | None
    equal_nan: bool
    attributes: list[str]

    def problems(self, actual: Any, expected: Any, path: Path) -> Iterator[tuple[Path, str]]:
        if _is_sequence(actual) and _is_sequence(expected):
            if len(actual) != len(expected):
                yield path, f"The length of the sequences mismatch: {len(actual)} != {len(expected)}"
            for index, pair in enumerate(zip(actual, expected, strict=False)):
                yield from self.problems(*pair, (*path, index))
        elif isinstance(actual, Mapping) and isinstance(expected, Mapping):
            missing, additional = set(expected) - set(actual), set(actual) - set(expected)
            if missing or additional:
                yield path, (
                    "The keys of the mappings do not match:\n"
                    f"Missing keys in the actual mapping: {sorted(missing, key=str)}\n"
                    f"Additional keys in the actual mapping: {sorted(additional, key=str)}"
                )  # fmt: skip
                return
            for key in actual:
                yield from self.problems(actual[key], expected[key], (*path, key))
        elif (problem := self._leaf_problem(actual, expected, path)) is not None:
            yield path, problem

    def _leaf_problem(self, actual: Any, expected: Any, path: Path) -> str | None:
        if actual is None or expected is None:
            return None if actual is expected else f"None mismatch: {actual} is not {expected}"
        kinds = [_number_kind(each) for each in (actual, expected)]
        if kinds == [bool, bool]:
            return None if actual == expected else f"Booleans mismatch: {actual} is not {expected}"
        if None not in kinds and bool not in kinds:
            if "dtype" in self.attributes and kinds[0] is not kinds[1]:
                return f"The (d)types do not match: {kinds[0]} != {kinds[1]}."
            return self._value_problem(np.asarray(actual), np.asarray(expected), [_NUMBER_DTYPES[k] for k in kinds])
        related = isinstance(actual, type(expected)) or isinstance(expected, type(actual))
        related = related and (self.allow_subclasses or type(actual) is type(expected))
        if not related or not isinstance(actual, Tensor | np.ndarray):
            raise TypeError(
                f"No comparison pair was able to handle inputs of type {type(actual)} and {type(expected)}."
                + _location(path)
            )
        return self._tensor_problem(as_tensor(actual), as_tensor(expected))

    def _tensor_problem(self, actual: Tensor, expected: Tensor) -> str | None:
        for name in ("shape", *self.attributes):
            if name == "stride" and (actual.is_sparse or expected.is_sparse):
                continue
            mine, wanted = (each.stride() if name == "stride" else getattr(each, name) for each in (actual, expected))
            if mine != wanted:
                label = "stride()" if name == "stride" else name
                return f"The values for attribute '{label}' do not match: {mine} != {wanted}."
        if actual.is_meta or expected.is_meta:
            return None
        return self._value_problem(_values(actual), _values(expected), [actual.dtype, expected.dtype])

    def _value_problem(self, actual: Any, expected: Any, types: list[dtypes.dtype]) -> str | None:
        defaults = [_TOLERANCES.get(dtype, (0.0, 0.0)) for dtype in types]
        rtol, atol = self.tolerance or (max(each[0] for each in defaults), max(each[1] for each in defaults))
        exact = not rtol and not atol
        wide = np.result_type(actual, expected, np.float64)
        with np.errstate(all="ignore"):
            wrong = actual != expected  # before any rounding, so that large integers are told apart
            if self.equal_nan:
                wrong = wrong & ~(np.isnan(actual) & np.isnan(expected))
            distance, scale = np.abs(actual.astype(wide) - expected.astype(wide)), np.abs(expected.astype(wide))
            if not exact:
                wrong = wrong & ~(np.isfinite(distance) & (distance <= atol + rtol * scale))
            errors = (("absolute", distance, atol), ("relative", distance / scale, rtol))
        if not wrong.any():
            return None
        verdict = "equal" if exact else "close"
        if actual.ndim == 0:
            lines = [f"Scalars are not {verdict}!\n", f"Expected {expected.item()} but got {actual.item()}."]
        else:
            share = f"{wrong.sum()} / {wrong.size} ({wrong.mean():.1%})"
            lines = [f"Tensor-likes are not {verdict}!\n", f"Mismatched elements: {share}"]
        for kind, error, allowed in errors:
            index = tuple(map(int, np.unravel_index(np.argmax(np.where(wrong, error, -1)), wrong.shape)))
            worst = np.asarray(error)[index].item()
            worst = int(worst) if kind == "absolute" and actual.dtype.kind in "biu" and worst.is_integer() else worst
            line = (
                f"Greatest {kind} difference: {worst} at index {index}"
                if index
                else f"{kind.title()} difference: {worst}"
            )
            lines.append(line if exact else f"{line} (up to {allowed} allowed)")
        return "\n".join(lines)


def _is_sequence(value: Any) -> bool:
    return isinstance(value, Sequence) and not isinstance(value, str)


def _number_kind(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return next((kind for kind in _NUMBER_DTYPES if isinstance(value, kind)), None)


def _values(tensor: Any) -> np.ndarray[Any, Any]:
    tensor = tensor.detach()
    return (tensor.to_dense() if tensor.is_sparse else tensor)._host_copy()


def _location(path: Path) -> str:
    return f"\n\nThe failure occurred for item {''.join(f'[{key!r}]' for key in path)}" if path else ""
