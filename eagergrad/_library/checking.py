"""`library.opcheck`: whether an operator does what its registrations say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import eagergrad
from eagergrad._library.operators import IMPLICIT, OpOverload, OpOverloadPacket
from eagergrad._library.recording import tensors_in
from eagergrad.utils._pytree import tree_map_only

Arguments = tuple[tuple[Any, ...], dict[str, Any]]


class OpCheckError(Exception):
    """An operator failed one of the tests."""


def _copied(arguments: Arguments, device: str | None = None) -> Any:
    def copy(tensor: Any) -> Any:
        return tensor.detach().to(device or tensor.device, copy=True).requires_grad_(tensor.requires_grad).clone()

    return tree_map_only(eagergrad.Tensor, copy, arguments)


def _inputs(arguments: Arguments) -> Sequence[Any]:
    return tensors_in((*arguments[0], *arguments[1].values()))


def _outputs(op: OpOverload, arguments: Arguments) -> Sequence[Any]:
    result = op(*arguments[0], **arguments[1])
    return tensors_in(result if isinstance(result, tuple) else (result,))


def _check_schema(op: OpOverload, arguments: Arguments, tolerance: dict[str, Any]) -> None:
    after = _copied(arguments)
    outputs = _outputs(op, after)
    old_values, new_values = ((*args, *kwargs.values()) for args, kwargs in (arguments, after))
    for declared, old, new in zip(op._schema.arguments, old_values, new_values, strict=True):
        for was, now in zip(tensors_in((old,)), tensors_in((new,)), strict=True):
            is_kept = was.shape == now.shape and ((was == now) | (was.isnan() & now.isnan())).all()
            if not is_kept and not declared.is_write:
                raise RuntimeError(f"Argument {declared.name} is not defined as mutable but was mutated")
            if not declared.alias and any(output._storage is now._storage for output in outputs):
                raise RuntimeError(f"Argument {declared.name} is not defined to alias output but was aliasing")


def _check_autograd(op: OpOverload, arguments: Arguments, tolerance: dict[str, Any]) -> None:
    has_formula = (
        op._backward or op._opaque or any(key == IMPLICIT or key.startswith("Autograd") for key in op._kernels)
    )
    if not has_formula and any(each.requires_grad for each in _outputs(op, _copied(arguments))):
        raise AssertionError(f"{op}: an output requires grad, but there is no autograd kernel: use register_autograd")


def _check_fake(op: OpOverload, arguments: Arguments, tolerance: dict[str, Any]) -> None:
    real, fake = (
        [(each.shape, each.dtype, each.stride()) for each in _outputs(op, _copied(arguments, device))]
        for device in (None, "meta")
    )
    if real != fake:
        raise AssertionError(f"found mismatched tensor metadata: the kernel gives {real}, and the fake one {fake}")


def _outputs_and_gradients(op: OpOverload, arguments: Arguments) -> list[Any]:
    sources = [each for each in _inputs(arguments) if each.requires_grad]
    outputs = _outputs(op, arguments)
    live = [each for each in outputs if each.requires_grad]
    seeds = list(map(eagergrad.ones_like, live))
    return [*outputs, *(eagergrad.autograd.grad(live, sources, seeds, allow_unused=True) if live and sources else ())]


def _check_traceable(op: OpOverload, arguments: Arguments, tolerance: dict[str, Any]) -> None:
    """Both passes run without values, and with values they are repeatable."""
    _outputs_and_gradients(op, _copied(arguments, "meta"))
    first, second = (_outputs_and_gradients(op, _copied(arguments)) for _ in range(2))
    eagergrad.testing.assert_close(first, second, equal_nan=True, **tolerance)


_TESTS: dict[str, Callable[[OpOverload, Arguments, dict[str, Any]], None]] = {
    "test_schema": _check_schema,
    "test_autograd_registration": _check_autograd,
    "test_faketensor": _check_fake,
    "test_aot_dispatch_dynamic": _check_traceable,
    "test_aot_dispatch_static": _check_traceable,
}


def opcheck(
    op: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any] | None = None,
    *,
    test_utils: str | Sequence[str] = tuple(_TESTS)[:4],
    raise_exception: bool = True,
    atol: float | None = None,
    rtol: float | None = None,
) -> dict[str, Any]:
    """Test an operator on copies of these arguments. Gives "SUCCESS" or the exception, by each test's name."""
    if isinstance(op, OpOverloadPacket):
        if len(op.overloads()) != 1:
            raise RuntimeError(f"opcheck can only test operators without overloads: pick one of {op.overloads()}")
        op = getattr(op, op.overloads()[0])
    elif not isinstance(op, OpOverload):
        op = getattr(op, "_opoverload", op)
    if not isinstance(op, OpOverload):
        raise ValueError(f"opcheck(op, ...): op must be instance of OpOverload, got {type(op)}")
    names = (test_utils,) if isinstance(test_utils, str) else test_utils
    if not set(names) <= _TESTS.keys():
        raise ValueError(f"opcheck(op, ..., test_utils={test_utils}), expected test_utils to be subset of {[*_TESTS]}")
    arguments = op._schema.bind(tuple(args), kwargs or {})
    results: dict[str, Any] = {}
    for name in names:
        try:
            _TESTS[name](op, arguments, {"atol": atol, "rtol": rtol})
            results[name] = "SUCCESS"
        except Exception as error:
            if raise_exception:
                raise OpCheckError(f"opcheck(op, ...): {name} failed with {error}") from error
            results[name] = error
    return results
