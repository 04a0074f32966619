"""Average a model's gradients over the ranks, at the end of the backward pass that completes them."""

from __future__ import annotations

import functools
from typing import Any

import eagergrad
from eagergrad import Tensor
from eagergrad._autograd.modes import state
from eagergrad.distributed import ProcessGroup, ReduceOp, _objects, _programs
from eagergrad.distributed._process_group import overwrite
from eagergrad.distributed._tracing import Pinned
from eagergrad.distributed.utils import _buckets


class Reducer(Pinned):
    _watched = ("is_armed", "is_partial", "needs_buffers", "parameters", "sparse")

    def __init__(
        self, named: dict[str, Tensor], sparse: set[str], group: ProcessGroup, bucket_bytes: int, allows_unused: bool
    ) -> None:
        self.parameters, self.sparse = named, sparse
        self._group, self._bucket_bytes, self._allows_unused = group, bucket_bytes, allows_unused
        self.is_armed = False  # a forward pass has asked for the next gradients to be averaged
        self.is_partial = False  # a backward pass since then has left some parameters out
        self.needs_buffers = True  # kept for the wrapper, whose own attributes a compiled step may not change
        self._ready: set[str] = set()
        self._hooks = [
            parameter.register_post_accumulate_grad_hook(functools.partial(self._on_gradient, name))
            for name, parameter in named.items()
        ]

    def remove_hooks(self) -> None:
        for hook in self._hooks:
            hook.remove()

    def check_finished(self) -> None:
        if self.is_partial:
            missing = ", ".join(name for name in self.parameters if name not in self._ready)
            raise RuntimeError(
                "Expected to have finished reduction in the prior iteration before starting a new one. Some parameters "
                "were not used in producing the loss, so no gradient was averaged. Pass `find_unused_parameters=True` "
                f"to DistributedDataParallel. Parameters which did not receive grad: {missing}"
            )

    def prepare_for_backward(self, outputs: Any = None) -> None:
        self._ready.clear()
        self._assign(is_armed=True)

    def _rebuild_buckets(self) -> None:
        """Lightning calls this to drive PyTorch's reducer by hand. Here buckets are made as they are sent."""

    _delay_all_reduce = _rebuild_buckets

    def _on_gradient(self, name: str, parameter: Tensor) -> None:
        if self.is_armed:
            self._ready.add(name)
            task = state.task
            while task.outer is not None:  # a re-entrant checkpoint runs passes inside the user's
                task = task.outer
            if self._after_backward not in task.callbacks:
                task.callbacks.append(self._after_backward)

    def _after_backward(self) -> None:
        if len(self._ready) < len(self.parameters) and not self._allows_unused:
            self._assign(is_partial=True)  # another backward pass may yet bring the rest
            return
        self._ready.clear()
        self._assign(is_armed=False, is_partial=False)
        with eagergrad.no_grad():
            used = self._used_by_any_rank() if self._allows_unused else self.parameters
            for name in sorted(self.sparse & used.keys()):
                self._average_sparse(used[name])
            for bucket in _buckets([used[name] for name in used if name not in self.sparse], self._bucket_bytes):
                self._average(bucket)

    def _used_by_any_rank(self) -> dict[str, Tensor]:
        """The others keep None as their gradient, so that the optimiser leaves them alone."""
        used = [parameter.grad is not None for parameter in self.parameters.values()]
        flags = eagergrad.tensor(used, device=next(iter(self.parameters.values())).device)
        (anywhere,) = self._group._run(
            "DistributedDataParallel's search", _programs.all_reduce, [flags], op=ReduceOp.MAX
        )
        if not all(used):  # otherwise a compiled step needs no value
            used = anywhere.tolist()
        return {name: each for (name, each), is_used in zip(self.parameters.items(), used, strict=True) if is_used}

    def _average(self, parameters: list[Tensor]) -> None:
        grads = [eagergrad.zeros_like(each) if each.grad is None else each.grad for each in parameters]
        averages = self._group._run("DistributedDataParallel's average", _programs.all_reduce, grads, op=ReduceOp.AVG)
        for parameter, grad, average in zip(parameters, grads, averages, strict=True):
            overwrite(grad, average)
            if parameter.grad is None:
                parameter.grad = grad

    def _average_sparse(self, parameter: Tensor) -> None:
        grad = parameter.grad
        if grad is not None and not grad.is_sparse:  # the weight is tied to a dense layer's
            self._average([parameter])
            return
        own = None if grad is None else (grad._indices().cpu(), grad._values().cpu())
        parts = [each for each in _objects.exchange(self._group, "the average of a sparse gradient", own) if each]
        indices, values = eagergrad.cat([each[0] for each in parts], 1), eagergrad.cat([each[1] for each in parts])
        total = eagergrad.sparse_coo_tensor(indices, values / self._group.size(), parameter.shape)
        parameter.grad = total.coalesce().to(parameter.device)
