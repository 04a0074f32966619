"""Several processes, each with a whole copy of the model."""

from __future__ import annotations

import contextlib
import weakref
from collections.abc import Iterator, Sequence
from typing import Any

import eagergrad
from eagergrad import Tensor, _lazy
from eagergrad.distributed import _objects, _world
from eagergrad.distributed.utils import _broadcast_in_buckets, _sync_module_states
from eagergrad.nn import Embedding, EmbeddingBag
from eagergrad.nn.modules.module import Module
from eagergrad.nn.parallel._reducer import Reducer
from eagergrad.nn.parallel.data_parallel import _moved
from eagergrad.nn.parameter import is_lazy

__all__ = ["DistributedDataParallel"]

_BUCKET_MEGABYTES = 25


class DistributedDataParallel(Module):
    """Keeps the ranks' copies of `module` equal: they start from rank 0's, and `backward` averages their gradients.

    Args:
        module: this rank's copy. Its state keys gain the prefix `module.`.
        device_ids: the one device that inputs are moved to, or None to leave them.
        broadcast_buffers: copy rank 0's buffers to the others, at the start and before each forward pass.
        forward_sync_buffers: in its place, and only about the forward passes.
        init_sync: check that the ranks have like parameters, and copy rank 0's.
        process_group: the ranks, or None for all.
        bucket_cap_mb: about how many MiB of gradients travel together.
        find_unused_parameters, static_graph: allow a backward pass to leave parameters out. One that no rank used
            keeps None as its gradient.
        device_mesh: a 1-D mesh, in place of `process_group`.
        output_device, dim, check_reduction, gradient_as_bucket_view, batched_grad_copy: hints, which change nothing.

    Example:
        >>> dist.init_process_group()  # doctest: +SKIP
        >>> model = DistributedDataParallel(nn.Linear(4, 1))  # doctest: +SKIP
        >>> model(this_ranks_batch).sum().backward()  # doctest: +SKIP
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        *,
        device_mesh: Any = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
        **others: Any,
    ) -> None:
        super().__init__()
        if given := [name for name, value in others.items() if value]:
            raise NotImplementedError(f"eagergrad lacks the argument '{given[0]}' of DistributedDataParallel")
        if device_mesh is not None and process_group is not None:
            raise RuntimeError("Cannot specify both process_group and device_mesh arguments.")
        self.process_group = _world.member_of(process_group if device_mesh is None else device_mesh.get_group())
        self.module, self.device_ids, self.output_device, self.dim = module, device_ids or None, output_device, dim
        self.broadcast_buffers = (
            broadcast_buffers is not False if forward_sync_buffers is None else forward_sync_buffers
        )
        self.find_unused_parameters, self.static_graph = find_unused_parameters, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self.bucket_bytes_cap = int((_BUCKET_MEGABYTES if bucket_cap_mb is None else bucket_cap_mb) * 2**20)
        self.parameters_to_ignore = set(getattr(module, "_ddp_params_and_buffers_to_ignore", ()))
        self.require_backward_grad_sync = True
        parameters = list(self._own(module.named_parameters()).values())
        self._check_module(parameters)
        self.device, self.device_type = parameters[0].device, parameters[0].device.type
        if init_sync:
            self._check_ranks_agree(parameters)
            with_buffers = forward_sync_buffers is not None or broadcast_buffers is not False
            _sync_module_states(
                module, self.process_group, self.bucket_bytes_cap, 0, self.parameters_to_ignore, with_buffers
            )
        self._make_reducer()

    def _own(self, named: Iterator[tuple[str, Any]]) -> dict[str, Tensor]:
        return {name: tensor for name, tensor in named if name not in self.parameters_to_ignore}

    def _check_module(self, parameters: list[Tensor]) -> None:
        if not any(parameter.requires_grad for parameter in parameters):
            raise RuntimeError(
                "DistributedDataParallel is not needed when a module doesn't have any parameter that requires a "
                "gradient."
            )
        if any(map(is_lazy, parameters)):
            raise RuntimeError("Modules with uninitialized parameters can't be used with `DistributedDataParallel`.")
        if self.device_ids and len(self.device_ids) > 1:
            raise ValueError("device_ids can only be None or contain a single element.")
        if (self.device_ids or self.output_device) and parameters[0].device.type == "cpu":
            raise ValueError(
                "DistributedDataParallel device_ids and output_device arguments only work with single-device GPU "
                f"modules, but got device_ids {self.device_ids} and a module on the CPU."
            )

    def _check_ranks_agree(self, parameters: list[Tensor]) -> None:
        own = [f"{each.dtype}{list(each.shape)}, requires_grad={each.requires_grad}" for each in parameters]
        first, *others = _objects.exchange(self.process_group, "DistributedDataParallel", own)
        for rank, theirs in enumerate(others, 1):
            problem = f"DDP expects same model across all ranks, but rank {rank} has"
            if len(theirs) != len(first):
                raise RuntimeError(
                    f"{problem} {len(theirs)} params, while rank 0 has inconsistent {len(first)} params."
                )
            for index, (its, expected) in enumerate(zip(theirs, first, strict=True)):
                if its != expected:
                    raise RuntimeError(f"{problem} {its} as params[{index}], which appears not to match {expected}.")

    def _make_reducer(self) -> None:
        trained = {name: each for name, each in self._own(self.module.named_parameters()).items() if each.requires_grad}
        tables = [each for each in self.module.modules() if isinstance(each, Embedding | EmbeddingBag) and each.sparse]
        sparse = {name for name, each in trained.items() if any(each is table.weight for table in tables)}
        allows_unused = self.find_unused_parameters or self.static_graph
        self.reducer = Reducer(trained, sparse, self.process_group, self.bucket_bytes_cap, allows_unused)
        weakref.finalize(self, self.reducer.remove_hooks)

    def __getstate__(self) -> dict[str, Any]:
        if self.process_group is not _world.GroupMember.WORLD:
            raise RuntimeError(
                "DDP Pickling/Unpickling are only supported when using DDP with the default process group."
            )
        return {name: value for name, value in vars(self).items() if name not in ("process_group", "reducer")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.process_group = _world.member_of(None)
        self._make_reducer()

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        will_average = eagergrad.is_grad_enabled() and self.require_backward_grad_sync
        if eagergrad.is_grad_enabled():
            self.reducer.check_finished()
        if self.broadcast_buffers and self.require_forward_param_sync:
            buffers = list(self._own(self.module.named_buffers()).values())
            _broadcast_in_buckets(buffers, self.process_group, self.bucket_bytes_cap)
        if self.device_ids:
            inputs, kwargs = _moved((inputs, kwargs), eagergrad.device(self.device_ids[0]))
        output = self.module(*inputs, **kwargs)
        self.require_forward_param_sync = will_average
        if will_average:
            self.reducer.prepare_for_backward()
        return output

    @property
    def require_forward_param_sync(self) -> bool:
        """Whether the next forward pass broadcasts the buffers, as it does after one whose gradients are averaged."""
        return self.reducer.needs_buffers

    @require_forward_param_sync.setter
    def require_forward_param_sync(self, value: bool) -> None:
        self.reducer._assign(needs_buffers=value)

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Gradients of forward passes in this block stay local, until those of a later one are averaged with them."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def register_comm_hook(self, state: Any, hook: Any) -> None:
        raise NotImplementedError("eagergrad lacks the communication hooks of DistributedDataParallel")

    def join(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError("eagergrad lacks DistributedDataParallel.join. Give every rank as many batches.")

    def _get_ddp_logging_data(self) -> dict[str, Any]:
        """PyTorch's statistics, which Lightning asks for. None are kept."""
        return {}

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(module: Module, params_and_buffers_to_ignore: Any) -> None:
        module._ddp_params_and_buffers_to_ignore = params_and_buffers_to_ignore


_lazy.attach(globals())
