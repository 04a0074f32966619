"""A tensor's attributes and methods that concern the tape."""

from __future__ import annotations

import functools
import importlib
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Self

from eagergrad._autograd import history, leaves
from eagergrad._autograd.backward import backward
from eagergrad._autograd.hooks import RemovableHandle
from eagergrad._autograd.modes import refuse_in_transform
from eagergrad._autograd.node import Node
from eagergrad._backend import dtypes
from eagergrad._backend.callers import caller_level
from eagergrad._core.tensor import TensorBase

if TYPE_CHECKING:
    from eagergrad._tensor import Tensor


@functools.cache
def _show_saved_arguments() -> None:
    importlib.import_module("eagergrad._tensor.saved_arguments")


class AutogradMethods(TensorBase):
    @property
    def requires_grad(self) -> bool:
        """Whether the tape records ops on this tensor."""
        return self._autograd_meta is not None and self._autograd_meta.requires_grad

    @requires_grad.setter
    def requires_grad(self, flag: bool) -> None:
        if flag is True and not self.is_leaf:
            raise RuntimeError("you can only change requires_grad flags of leaf variables.")
        leaves.set_requires_grad(self, flag)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the tensor."""
        refuse_in_transform(
            "You are attempting to call Tensor.requires_grad_() inside of a function being transformed."
        )
        if not isinstance(requires_grad, bool):
            raise TypeError(f"requires_grad_(): argument must be bool, not {type(requires_grad).__name__}")
        leaves.set_requires_grad(self, requires_grad)
        return self

    @property
    def grad(self) -> Tensor | None:
        """What `backward` has accumulated for this tensor."""
        meta = self._autograd_meta
        if meta is None:
            return None
        if meta.grad is None and meta.grad_fn is not None and not meta.retains_grad:
            warnings.warn(
                "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed. Backward fills it "
                "only if you call .retain_grad() first.",
                stacklevel=caller_level(),
            )
        return meta.grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        leaves.set_grad(self, grad)

    @grad.deleter
    def grad(self) -> None:
        leaves.set_grad(self, None)

    _grad = grad

    @property
    def grad_dtype(self) -> dtypes.dtype | None:
        """The dtype that a leaf's gradients are cast to: its own by default, and None to leave them as they come."""
        if not self.is_leaf:
            raise RuntimeError("grad_dtype can only be accessed on leaf tensors.")
        return leaves.grad_dtype(self)

    @grad_dtype.setter
    def grad_dtype(self, dtype: dtypes.dtype | None) -> None:
        if not self.is_leaf:
            raise RuntimeError("grad_dtype can only be set on leaf tensors.")
        leaves.set_grad_dtype(self, dtype)

    @property
    def volatile(self) -> bool:
        warnings.warn("volatile was removed (Variable.volatile is always False)", stacklevel=caller_level())
        return False

    @property
    def _backward_hooks(self) -> Any:
        return leaves.tensor_hooks(self)

    @_backward_hooks.setter
    def _backward_hooks(self, table: Any) -> None:
        leaves.set_tensor_hooks(self, table)

    @property
    def _post_accumulate_grad_hooks(self) -> Any:
        return self._autograd_meta and self._autograd_meta.post_accumulate_hooks

    @property
    def grad_fn(self) -> Node | None:
        """The node that made this tensor, or None for a leaf."""
        node = history.grad_fn(self)
        if node is not None:
            _show_saved_arguments()  # only a program that looks at nodes pays for them
        return node

    @property
    def is_leaf(self) -> bool:
        return history.grad_fn(self) is None

    @property
    def output_nr(self) -> int:
        """Which output of `grad_fn` this tensor is."""
        return 0 if history.grad_fn(self) is None else self._autograd_meta.output_nr

    @property
    def retains_grad(self) -> bool:
        return self._autograd_meta is not None and self._autograd_meta.retains_grad

    @property
    def data(self) -> Tensor:
        """An alias without history and with its own version counter, so the tape cannot see writes through it."""
        return leaves.DETACH(self, shares_version=False)

    @data.setter
    def data(self, source: Tensor) -> None:
        refuse_in_transform("mutating directly with `.data` inside functorch transform is not allowed.")
        leaves.set_data(self, source)

    @data.deleter
    def data(self) -> None:
        raise RuntimeError("Deleting tensor data is not allowed. Delete tensor instead!")

    @property
    def _base(self) -> Tensor | None:
        return None if self._autograd_meta is None else self._autograd_meta.base  # type: ignore[return-value]

    @property
    def _version(self) -> int:
        if self._counter is None:
            raise RuntimeError("Inference tensors do not track version counter.")
        return self._counter.value

    def _is_view(self) -> bool:
        return self._base is not None

    def is_inference(self) -> bool:
        """Whether the tensor was made in `inference_mode`."""
        return self._counter is None

    def backward(
        self: Any,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Any = None,
    ) -> None:
        """Add this tensor's gradients to the `.grad` of the leaves that it depends on.

        Args:
            gradient: the gradient of the loss by this tensor, of the same shape. A tensor of one element needs none.
            retain_graph: keep the saved tensors for another pass. By default, only with `create_graph`.
            create_graph: record the pass itself, for higher derivatives.
            inputs: fill the `.grad` of these tensors only.

        Example:
            >>> x = torch.tensor([1., 2.], requires_grad=True)
            >>> x.square().sum().backward()
            >>> x.grad
            tensor([2., 4.])
            >>> x.sum().backward()  # gradients add up until they are cleared
            >>> x.grad
            tensor([3., 5.])
        """
        backward(self, gradient, retain_graph, create_graph, inputs=inputs)

    def detach(self) -> Tensor:
        """An alias without history. It shares the version counter, so the tape notices writes through it.

        Example:
            >>> x = torch.tensor(3., requires_grad=True)
            >>> (x * x.detach()).backward()  # the second factor counts as a constant
            >>> x.grad
            tensor(3.)
        """
        return leaves.DETACH(self, shares_version=True)

    def detach_(self) -> Self:
        """Make the tensor a leaf that does not require grad."""
        leaves.detach_(self)
        return self

    def retain_grad(self) -> None:
        """Have `backward` fill `.grad`, though this tensor is not a leaf."""
        refuse_in_transform("You are attempting to call Tensor.retain_grad() inside of a function being transformed.")
        leaves.retain_grad(self)

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook(grad)` on this tensor's gradient; a returned tensor replaces it.

        Example:
            >>> x = torch.ones(2, requires_grad=True)
            >>> handle = x.register_hook(lambda grad: grad * 10)
            >>> x.sum().backward()
            >>> x.grad
            tensor([10., 10.])
            >>> handle.remove()
        """
        return leaves.register_hook(self, hook)

    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> RemovableHandle:
        """Call `hook(tensor)` each time this leaf's `.grad` has been updated."""
        return leaves.register_post_accumulate_grad_hook(self, hook)
