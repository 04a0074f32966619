"""Forward mode: an interceptor that follows each op with the same op on tangents."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from eagergrad._autograd import history, primitives
from eagergrad._autograd.duals import Shadow, Tangents
from eagergrad._autograd.function import FunctionCall
from eagergrad._autograd.function_outputs import ALIAS
from eagergrad._autograd.inplace import IN_PLACE
from eagergrad._autograd.leaves import DETACH
from eagergrad._autograd.modes import Interceptor, is_recording, state
from eagergrad._autograd.op import Op
from eagergrad._autograd.op_node import OpNode
from eagergrad._autograd.tangent_ops import push_forward
from eagergrad._autograd.view_nodes import CopySlices
from eagergrad._autograd.views import MultiView, View
from eagergrad._core.tensor import TensorBase
from eagergrad._core.trace import local

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


class DualLevel:
    """While it is installed, ops on tensors with tangents give tensors with tangents."""

    def __init__(self) -> None:
        self._tangents = Tangents()

    def install(self) -> None:
        # Last in line, so that it sees ops as they run, after autocast has chosen their dtypes.
        state.interceptors, state.dual_level = (self, *state.interceptors), self

    def remove(self) -> None:
        state.interceptors, state.dual_level = self._others(state.interceptors), None
        self._tangents.clear()

    @property
    def is_active(self) -> bool:
        """False inside a Function's `forward` and `jvp`, and in inference mode."""
        return self in state.interceptors and not local.inference

    def make_dual(self, primal: TensorBase, tangent: Tensor) -> Tensor:
        with self._suspended():
            if self._tangents.get(tangent) is not None:
                raise RuntimeError(
                    "Setting a forward grad that itself has a forward gradient at the same level 0 is not supported."
                )
            if self._tangents.get(primal) is not None:
                raise RuntimeError(
                    "Making a dual Tensor based on a Tensor that already has a forward gradient at the same level 0 "
                    "is not supported."
                )
            _check_size(primal, tangent)
            dual = ALIAS(primal)
            self._tangents.separate(dual).start_at(tangent)
            return dual

    def unpack_dual(self, dual: TensorBase) -> tuple[Tensor, Tensor | None]:
        with self._suspended():
            primal = ALIAS(dual)
            self._tangents.separate(primal)
            return primal, self._tangents.get(dual)

    def peek(self, tensor: TensorBase) -> Tensor | None:
        """The tangent or None. Asking never raises."""
        if not self.is_active:
            return None
        with self._suspended(), contextlib.suppress(NotImplementedError):
            return self._tangents.get(tensor)
        return None

    def drop_tangent(self, tensor: TensorBase) -> None:
        self._tangents.separate(tensor)

    def shadow_of(self, tensor: TensorBase) -> Shadow | None:
        """What a saved tensor keeps, so that a backward pass inside the level gives tangents too."""
        return None if tensor.is_sparse else self._tangents.shadow_of(tensor)

    def restore(self, shadow: Shadow, saved: TensorBase, unpacked: TensorBase) -> None:
        if shadow.covers(unpacked):
            self._tangents.share(shadow, unpacked)
            return
        with self._suspended():  # a hook has moved the values
            if (tangent := shadow.window_of(saved)) is not None:
                self._tangents.separate(unpacked).start_at(tangent)

    def __call__(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if isinstance(op, FunctionCall):
            return self._call_function(op, operands, options)
        if local.inference or state.dual_level is not self or op is DETACH:
            return op(*operands, **options)
        if isinstance(op, View | MultiView):
            return self._call_view(op, operands, options)
        with self._suspended():
            tangents = [self._tangents.get(operand) for operand in operands]
            out = options.get("out")
            if any(self._tangents.get(target) is not None for target in _as_sequence(out)):
                raise _unsupported(op, "it is an out= function")
        if all(tangent is None for tangent in tangents):
            return op(*operands, **options)
        if not isinstance(op, Op) or any(isinstance(each, TensorBase) and each.is_sparse for each in operands):
            raise _unsupported(op, "it has not been implemented for these arguments")
        if out is not None and out is not IN_PLACE:
            raise _unsupported(op, "it is an out= function")
        options = {name: value for name, value in options.items() if name != "out"}
        return (self._call_op if out is None else self._call_in_place)(op, operands, options, tangents)

    def _call_view(self, op: View | MultiView, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        returned = op(*operands, **options)
        # The tape's base of a dual is its primal, which has no tangent, so views must be told their shadow.
        shadow = self._tangents.find(operands[0])
        for view in _as_sequence(returned):
            if shadow is not None and shadow.covers(view):
                self._tangents.share(shadow, view)
        return returned

    def _call_op(self, op: Op, operands: Sequence[Any], options: dict[str, Any], tangents: list[Tensor | None]) -> Any:
        returned = op(*operands, **options)
        outputs = _as_sequence(returned)
        with self._suspended():
            for output, tangent in zip(outputs, push_forward(op, operands, options, outputs, tangents), strict=True):
                if tangent is not None:
                    self._tangents.start(output, tangent)
        return returned

    def _call_in_place(
        self, op: Op, operands: Sequence[Any], options: dict[str, Any], tangents: list[Tensor | None]
    ) -> Any:
        target = operands[0]
        if not target.dtype._differentiable:
            return op(*operands, out=IN_PLACE, **options)
        with self._suspended():
            before = [
                primitives.clone(each) if isinstance(each, TensorBase) and each._storage is target._storage else each
                for each in operands
            ]
        op(*operands, out=IN_PLACE, **options)
        with self._suspended():
            if tangents[0] is not None and (saved := _saved_old_value(op, target)) is not None:
                saved._shadow.start_at(primitives.clone(tangents[0]))
            (tangent,) = push_forward(op, before, options, (target,), tangents)
            if tangent is not None or tangents[0] is not None:
                self._tangents.overwrite(target, tangent)
        return target

    def _call_function(self, call: FunctionCall, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        call.interceptors = self._others(call.interceptors)
        if local.inference or state.dual_level is not self:
            return call(*args, **kwargs)
        with self._suspended():
            tangents = [self._tangents.get(arg) for arg in args]
            if any(self._tangents.get(value) is not None for value in kwargs.values()):
                raise TypeError(f"{call.name}.apply(): a dual tensor must be passed by position")
        returned = call(*args, **kwargs)
        if any(tangent is not None for tangent in tangents):
            with self._suspended():
                self._call_jvp(call, args, tangents, returned if isinstance(returned, tuple) else (returned,))
        call.ctx.saved_for_forward = ()  # an output among them would be a reference cycle
        return returned

    def _call_jvp(
        self, call: FunctionCall, args: Sequence[Any], tangents: list[Tensor | None], outputs: Sequence[Any]
    ) -> None:
        ctx, given = call.ctx, list(tangents)
        for position, arg in enumerate(args):
            if given[position] is None and isinstance(arg, TensorBase) and ctx.materialize_grads:
                given[position] = primitives.full(arg._spec.type, 0)
        versions = [None if tangent is None else tangent._version for tangent in tangents]
        returned = ctx.apply_jvp(*given)
        results = returned if isinstance(returned, tuple) else (returned,)
        if len(results) != len(outputs):
            raise RuntimeError(
                f"Function's jvp returned an invalid number of forward gradients (expected {len(outputs)} "
                f"but got {len(results)})"
            )
        for number, (output, result) in enumerate(zip(outputs, results, strict=True)):
            if result is not None and not isinstance(result, TensorBase):
                raise TypeError(f"{call.name}.jvp: expected Tensor or None (got {type(result).__name__})")
            if number in call.constant_outputs or not output.dtype._differentiable:
                if result is not None:
                    raise RuntimeError(
                        f"Function's jvp returned a gradient at position {number}, but the corresponding forward "
                        "output is not a differentiable Tensor. You should return None at that position instead."
                    )
                if isinstance(output, TensorBase) and not any(output is arg for arg in args):
                    self._tangents.separate(output)
                continue
            if result is not None:
                _check_size(output, result)
            sharing = [p for p, arg in enumerate(args) if getattr(arg, "_storage", None) is output._storage]
            dirty = next((p for p in sharing if args[p] is output), None)
            tangent = cast("Tensor | None", result)
            if dirty is not None:
                self._follow_dirty(output, tangent, tangents[dirty], versions[dirty])
            else:
                self._adopt(output, tangent, [tangents[p] for p in sharing], tangents)

    def _follow_dirty(
        self, output: TensorBase, result: Tensor | None, tangent: Tensor | None, version: int | None
    ) -> None:
        if tangent is None:
            self._tangents.overwrite(output, result)
        elif result is not tangent or tangent._version == version:
            raise RuntimeError(
                "An inplace custom Function is not modifying the forward mode gradients inplace. If forward writes "
                "to an input, jvp must write to its tangent, and return that tangent as-is."
            )

    def _adopt(
        self, output: TensorBase, result: Tensor | None, viewed: list[Tensor | None], tangents: list[Tensor | None]
    ) -> None:
        """`viewed` are the tangents of the inputs that the output is a view of."""

        def aliases(others: list[Tensor | None]) -> bool:
            return result is not None and any(each is not None and each._storage is result._storage for each in others)

        if any(tangent is not None for tangent in viewed) and not aliases(viewed):
            raise RuntimeError(
                "A custom Function's forward is returning a view (or an input as-is) but the jvp is not returning "
                "a view of the given grad_input."
            )
        if result is None:
            return
        if viewed:
            self._tangents.separate(output).start_at(result)
        elif output._autograd_meta is not None and output._autograd_meta.base is not None:
            self._tangents.overwrite(output, result)
        else:  # a write to this output must not reach the tangent of an input
            self._tangents.start(output, primitives.clone(result) if aliases(tangents) else result)

    def _others(self, interceptors: tuple[Interceptor, ...]) -> tuple[Interceptor, ...]:
        return tuple(each for each in interceptors if each is not self)

    @contextlib.contextmanager
    def _suspended(self) -> Iterator[None]:
        """Tangents have no tangents."""
        outer = state.interceptors, state.dual_level
        try:
            state.interceptors, state.dual_level = self._others(state.interceptors), None
            yield
        finally:
            state.interceptors, state.dual_level = outer


def _saved_old_value(op: Op, target: TensorBase) -> Any:
    """The copy of its first operand that an in-place op has just saved, if it has."""
    base = None if target._autograd_meta is None else target._autograd_meta.base
    node = history.grad_fn(target if base is None else base)
    node = node._inner if isinstance(node, CopySlices) else node
    if is_recording() and isinstance(node, OpNode) and node._recipe.backward.op is op:
        return node._saved[0] if node._saved and 0 in node._recipe.saves.operands else None
    return None


def _as_sequence(value: Any) -> Sequence[Any]:
    return value if isinstance(value, tuple | list) else (value,)


def _check_size(primal: TensorBase, tangent: TensorBase) -> None:
    if primal.shape != tangent.shape:
        raise RuntimeError(
            "Trying to set a forward gradient that has a different size than that of the original Tensor, this is "
            f"not supported. Tensor is of size {list(primal.shape)} while the given forward gradient is of size "
            f"{list(tangent.shape)}."
        )


def _unsupported(op: Any, reason: str) -> NotImplementedError:
    return NotImplementedError(f"Trying to use forward AD with {op.name} that does not support it because {reason}.")
