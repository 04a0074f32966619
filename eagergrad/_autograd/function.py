"""Ops that users define, with a backward pass written on tensors."""

from __future__ import annotations

import functools
import inspect
import warnings
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

from eagergrad._autograd import function_outputs, history, primitives, validation
from eagergrad._autograd.meta import requires_grad
from eagergrad._autograd.modes import Interceptor, intercept, is_recording, no_grad, state
from eagergrad._autograd.node import Node, node_class
from eagergrad._autograd.saved import SavedTensor
from eagergrad._core.tensor import MaybeNone, TensorBase, shallow_copy

if TYPE_CHECKING:
    from eagergrad._autograd.meta import Gradient
    from eagergrad._tensor import Tensor


class FunctionCtx:
    """What a Function's `forward` can tell its `backward`, and the tape."""

    to_save: Sequence[Tensor | None] = ()
    saved_for_forward: Sequence[Tensor | None] = ()
    dirty_tensors: Sequence[Tensor] = ()
    non_differentiable: Sequence[Tensor] = ()
    materialize_grads = True

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, where they are `saved_tensors`. Writing to one before then is an error."""
        self.to_save = tensors

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `jvp`, where they are `saved_tensors`."""
        if not all(each is None or isinstance(each, TensorBase) for each in tensors):
            raise AssertionError("save_for_forward expects all arguments to be tensors. Set others as attributes.")
        self.saved_for_forward = tensors

    def mark_dirty(self, *args: Tensor) -> None:
        """Declare the inputs that `forward` wrote to. It must also return them."""
        self.dirty_tensors = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Declare outputs that get no gradient."""
        self.non_differentiable = args

    def mark_shared_storage(self, *pairs: Any) -> None:
        """Deprecated: shared storages are found without help."""
        warnings.warn("mark_shared_storage is deprecated: shared storages are tracked.", FutureWarning, stacklevel=2)

    def set_materialize_grads(self, value: bool) -> None:
        """Whether `backward` receives zeros (the default) or None for outputs without a gradient."""
        if not isinstance(value, bool):
            raise TypeError(f"set_materialize_grads expected a bool, but got {type(value).__name__}")
        self.materialize_grads = value


def _check_saveable(values: Sequence[object]) -> None:
    for index, value in enumerate(values):
        if value is not None and not isinstance(value, TensorBase):
            kind = type(value).__name__
            raise TypeError(f"save_for_backward can only save variables, but argument {index} is of type {kind}")


class BackwardCFunction(Node, FunctionCtx):
    """A Function's node, which is also its `ctx`."""

    _is_builtin = False
    _forward_cls: ClassVar[type[Function]]
    _is_tensor: Sequence[bool] = ()  # for each argument of `apply`; only tensors have edges
    _saved: list[SavedTensor | None] | None = None
    _freed = False
    _in_jvp = False
    needs_input_grad: tuple[bool, ...] = ()

    @property
    def saved_tensors(self) -> tuple[Tensor | MaybeNone, ...]:
        if self._in_jvp or (self._saved is None and not self._freed):
            return tuple(self.saved_for_forward)
        if self._freed and self._forward_cls.clear_saved_tensors_on_access:
            raise RuntimeError("saved_tensors can only be accessed once when clear_saved_tensors_on_access=True")
        tensors = tuple(None if each is None else each.unpack(self) for each in self._raw_saved_tensors)
        if self._forward_cls.clear_saved_tensors_on_access:
            self._release()
        return tensors

    @property
    def saved_variables(self) -> tuple[Tensor | MaybeNone, ...]:
        warnings.warn("'saved_variables' is deprecated; use 'saved_tensors'", DeprecationWarning, stacklevel=2)
        return self.saved_tensors

    def maybe_clear_saved_tensors(self) -> None:
        """Free the saved tensors now, unless the running backward pass retains the graph."""
        if state.task is not None and not state.task.keep_graph:
            self._release()

    @property
    def _raw_saved_tensors(self) -> tuple[SavedTensor | None, ...]:
        if self._freed:
            raise RuntimeError(validation.FREED)
        return tuple(self._saved or ())

    def _save(self) -> None:
        _check_saveable(self.to_save)
        self._saved = []
        for tensor in self.to_save:
            edge = None if tensor is None else history.gradient_edge(tensor)
            writer = self._enclosing and self._enclosing()
            if edge is not None and (edge[0] is self or (writer and any(tensor is t for t in self.dirty_tensors))):
                self._saved.append(SavedTensor(tensor, None, edge[1]))  # type: ignore[arg-type]
            else:
                self._saved.append(None if tensor is None else SavedTensor(tensor, edge, keep=True))

    def _release(self) -> None:
        if self._saved:
            self._saved, self._freed = None, True

    def apply(self, *grads: Any) -> Any:
        """Call the user's `backward`, or its other name `vjp`."""
        cls = self._forward_cls
        if cls.backward is not Function.backward and cls.vjp is not Function.vjp:
            raise RuntimeError("Implementing both 'backward' and 'vjp' for a custom Function is not allowed.")
        return (cls.backward if cls.vjp is Function.vjp else cls.vjp)(self, *grads)

    def apply_jvp(self, *tangents: Tensor | None) -> Any:
        """Call the user's `jvp`, in which `saved_tensors` are those saved for forward."""
        try:
            self._in_jvp = True
            return self._forward_cls.jvp(self, *tangents)
        finally:
            self._in_jvp = False

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        if self.materialize_grads:
            grads = [
                primitives.full(type, 0) if grad is None and type is not None else grad
                for grad, type in zip(grads, self._input_metadata, strict=True)
            ]
        returned = self.apply(grads) if self._forward_cls.boxed_grads_call else self.apply(*grads)
        results = list(returned) if isinstance(returned, tuple) else [returned]
        expected = len(self._is_tensor)
        if len(results) < expected or any(result is not None for result in results[expected:]):
            raise RuntimeError(
                f"function {self.name()} returned an incorrect number of gradients "
                f"(expected {expected}, got {len(results)})"
            )
        for position, (result, is_tensor) in enumerate(zip(results, self._is_tensor, strict=False), 1):
            if result is not None and not is_tensor:
                raise RuntimeError(
                    f"function {self.name()} returned a gradient different than None at position {position}, "
                    "but the corresponding forward input was not a Variable"
                )
            if result is not None and not isinstance(result, TensorBase):
                raise RuntimeError(f"{self.name()}: expected Variable or None (got {type(result).__name__})")
        return [result for result, is_tensor in zip(results, self._is_tensor, strict=False) if is_tensor]


class FunctionCall:
    """`Function.apply` as interceptors see it.

    The ops inside `forward` go through `interceptors`, from which one that handles the whole call
    removes itself. After the call, `ctx` is its context.
    """

    def __init__(self, function: type[Function], interceptors: tuple[Interceptor, ...]) -> None:
        self.function, self.name, self.interceptors = function, function.__name__, interceptors
        self.forward = function.forward
        self.ctx: BackwardCFunction | MaybeNone = None
        self.constant_outputs: list[int] = []  # not tensors, or marked as not differentiable

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if state.interceptors:
            return intercept(self, args, kwargs)
        state.interceptors = self.interceptors
        try:
            return self._run(args, kwargs)
        finally:
            state.interceptors = ()

    def _run(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        function = self.function
        tensors = [arg for arg in args if isinstance(arg, TensorBase)]
        recorded = is_recording() and any(map(requires_grad, tensors))
        edges = [history.gradient_edge(tensor) if recorded else None for tensor in tensors]
        ctx = self.ctx = function._backward_cls(edges, ())
        ctx._is_tensor = [isinstance(arg, TensorBase) for arg in args]
        ctx.needs_input_grad = tuple(map(requires_grad, args))
        with no_grad():
            if function.setup_context is Function.setup_context:
                returned = self.forward(ctx, *args, **kwargs)
            else:
                returned = self.forward(*args, **kwargs)
                function.setup_context(ctx, args, returned)
        outputs = returned if isinstance(returned, tuple) else (returned,)
        self.constant_outputs = [
            number
            for number, output in enumerate(outputs)
            if not isinstance(output, TensorBase) or any(output is marked for marked in ctx.non_differentiable)
        ]
        outputs = function_outputs.adopt(ctx, tensors, outputs, recorded)
        if recorded:
            ctx._save()
        ctx.to_save = ctx.dirty_tensors = ctx.non_differentiable = ()  # they would be cycles through the outputs
        if state.dual_level is None:
            ctx.saved_for_forward = ()
        if not isinstance(returned, tuple):
            return outputs[0]
        return type(returned)(*outputs) if hasattr(returned, "_fields") else outputs


class FunctionMeta(type):
    """Gives each Function its own class of node."""

    def __init__(cls, name: str, bases: tuple[type, ...], attrs: dict[str, Any], **kwargs: Any) -> None:
        super().__init__(name, bases, attrs, **kwargs)
        members = {"_forward_cls": cls, "__module__": "torch.autograd.function"}
        cls._backward_cls = type(f"{name}Backward", (BackwardCFunction,), members)


class Function(FunctionCtx, metaclass=FunctionMeta):
    """An op with a gradient of your own. Subclass this with two static methods, and call it through `apply`.

    `forward(ctx, *args)` runs off the tape. It keeps tensors with `ctx.save_for_backward`, and other values as
    attributes of `ctx`. `backward(ctx, *grads)` gets a gradient for each output, and returns one for each argument,
    or None. In strict mode each must have exactly its argument's shape, dtype and device.

    For the transforms of `func`, leave `ctx` out of `forward` and fill it in `setup_context(ctx, inputs, output)`.
    Forward mode needs a `jvp(ctx, *tangents)`.

    Example:
        >>> class Cube(torch.autograd.Function):
        ...     @staticmethod
        ...     def forward(ctx, x):
        ...         ctx.save_for_backward(x)
        ...         return x**3
        ...
        ...     @staticmethod
        ...     def backward(ctx, grad):
        ...         (x,) = ctx.saved_tensors
        ...         return grad * 3 * x**2
        >>> x = torch.tensor(2., requires_grad=True)
        >>> Cube.apply(x).backward()
        >>> x.grad
        tensor(12.)
    """

    _backward_cls: ClassVar[type[BackwardCFunction]]

    generate_vmap_rule = False
    clear_saved_tensors_on_access = False  # `ctx.saved_tensors` can be read once, and frees what it returns
    boxed_grads_call = False  # `backward` receives its gradients as one list

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        message = f"{type(self)} should not be instantiated. Its methods are static: call them on the class."
        warnings.warn(message, DeprecationWarning, stacklevel=2)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            "Legacy autograd function with non-static forward method is deprecated. "
            f"Write static methods, and call {type(self).__name__}.apply(...)."
        )

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """`forward(ctx, *inputs)`, or `forward(*inputs)` if the class has a `setup_context`."""
        raise NotImplementedError("You must implement the forward function for custom autograd.Function.")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        """Fill in `ctx` after a `forward` that does not take it."""
        raise NotImplementedError("setup_context is not implemented.")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """From one gradient per output, to one gradient or None per input."""
        raise NotImplementedError(
            "You must implement either the backward or vjp method for your custom autograd.Function "
            "to use it with backward mode AD."
        )

    vjp = backward

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """From one tangent per input, to one per output."""
        raise NotImplementedError(
            "You must implement the jvp function for custom autograd.Function to use it with forward mode AD."
        )

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> Any:
        """The Function on a batch: returns its outputs, and the dim of the batch in each."""
        raise NotImplementedError(
            "To use autograd.Function with vmap, you must either override the vmap staticmethod "
            "or set generate_vmap_rule=True."
        )

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run `forward`, and record it as one node."""
        takes_ctx = cls.setup_context is Function.setup_context
        if kwargs or not takes_ctx:
            bound = inspect.signature(cls.forward).bind(*(None,) * takes_ctx, *args, **kwargs)
            if not takes_ctx:
                bound.apply_defaults()
            args, kwargs = bound.args[takes_ctx:], bound.kwargs
        if any(map(requires_grad, kwargs.values())) and is_recording():
            raise TypeError(f"{cls.__name__}.apply(): a tensor that requires grad must be passed by position")
        call = FunctionCall(cls, state.interceptors)
        return state.transforms[-1].apply(call, args, kwargs) if state.transforms else call(*args, **kwargs)


class InplaceFunction(Function):
    """An old base class, kept for the programs that derive from it."""

    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace


class _Refusal(Node):
    """Stands where a gradient cannot be differentiated again."""

    __slots__ = ()

    def _apply(self, grads: list[Gradient], needed: tuple[bool, ...] | None) -> list[Gradient]:
        raise RuntimeError("trying to differentiate twice a function that was marked with @once_differentiable")


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a `backward` that the tape cannot follow, so that a second derivative is an error."""

    @functools.wraps(fn)
    def backward(ctx: Any, *grads: Any) -> Any:
        with no_grad():
            returned = fn(ctx, *grads)
        if not state.grad_enabled:
            return returned
        results = [
            shallow_copy(r) if isinstance(r, TensorBase) else r
            for r in (returned if isinstance(returned, tuple) else (returned,))
        ]
        # The results depend on the forward inputs too. Edges to those make every second derivative meet
        # the refusal; PyTorch has none, and can silently leave this term out.
        edges = [*ctx._edges, *(history.gradient_edge(grad) for grad in grads if isinstance(grad, TensorBase))]
        node = node_class("Error", _Refusal)(
            edges, [r._spec.type if isinstance(r, TensorBase) else None for r in results]
        )
        for number, result in enumerate(results):
            if isinstance(result, TensorBase) and result.dtype._differentiable:
                history.attach(result, (node, number))
        return tuple(results) if isinstance(returned, tuple) else results[0]

    return backward
