"""Forward-mode differentiation, as in `torch.autograd.forward_ad`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from eagergrad import _lazy
from eagergrad._autograd.forward_mode import DualLevel
from eagergrad._autograd.modes import Mode, state
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor

__all__ = ["UnpackedDualTensor", "dual_level", "enter_dual_level", "exit_dual_level", "make_dual", "unpack_dual"]


class UnpackedDualTensor(NamedTuple):
    """A tensor's values, and its tangent if it has one."""

    primal: Tensor
    tangent: Tensor | None


def enter_dual_level() -> int:
    """Start forward mode in this thread, and return the level, which is always 0."""
    if state.dual_level is not None:
        raise RuntimeError("Nested forward mode AD is not supported at the moment")
    DualLevel().install()
    return 0


def exit_dual_level(*, level: int | None = None) -> None:
    """End forward mode, and drop every tangent."""
    if state.dual_level is None or level:
        raise RuntimeError("Trying to exit a forward AD level that was not the last one that was created.")
    state.dual_level.remove()


class dual_level(Mode):
    """The block in which tensors can have tangents."""

    def __enter__(self) -> Any:
        return enter_dual_level()

    def __exit__(self, *exception: object) -> None:
        exit_dual_level()

    def _within(self, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        with self:
            return function(*args, **kwargs)


def make_dual(tensor: Tensor, tangent: Tensor, *, level: int | None = None) -> Tensor:
    """A view of `tensor` that has this tangent. Ops on it compute the tangents of their results."""
    if state.dual_level is None:
        raise RuntimeError(
            "Trying to create a dual Tensor for forward AD but no level exists. Work inside `with dual_level():`."
        )
    _check_level(level)
    for role, value in (("primal", tensor), ("tangent", tangent)):
        if not isinstance(value, TensorBase):
            raise TypeError(f"make_dual(): the {role} must be a Tensor, not {type(value).__name__}")
        if not value.dtype._differentiable:
            raise ValueError(f"Expected {role} to be floating point or complex, but got: {value.dtype}")
        if value.is_sparse:
            raise NotImplementedError(f"Forward AD does not support a sparse {role}. Use Tensor.to_dense() first.")
    return state.dual_level.make_dual(tensor, tangent) if state.dual_level.is_active else tensor[...]


def unpack_dual(tensor: Tensor, *, level: int | None = None) -> UnpackedDualTensor:
    """A view of `tensor` without a tangent, and the tangent or None."""
    if state.dual_level is None or not state.dual_level.is_active or tensor.is_sparse:
        return UnpackedDualTensor(tensor, None)
    _check_level(level)
    return UnpackedDualTensor(*state.dual_level.unpack_dual(tensor))


def _check_level(level: int | None) -> None:
    if level:
        raise RuntimeError(f"Trying to access a forward AD level with an invalid index: {level}. The only level is 0.")


_lazy.attach(globals())
