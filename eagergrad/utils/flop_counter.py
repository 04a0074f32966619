"""Count the multiplications and additions of matrix products, convolutions and attention, module by module."""

from __future__ import annotations

import collections
import math
from collections.abc import Callable
from typing import Any, Self

from eagergrad import Tensor, _lazy
from eagergrad._autograd.modes import state
from eagergrad.nn.modules import module as modules

__all__ = ["FlopCounterMode"]

_TOTAL = "Global"


def _contraction(operands: Any, options: Any, result: Tensor) -> int:
    labelled = zip((*options["left"], *options["right"]), (*operands[0].shape, *operands[1].shape), strict=True)
    summed = {label: size for label, size in labelled if label not in options["result"] and size > 1}
    shared = [size for label, size in summed.items() if label in options["left"] and label in options["right"]]
    return result.numel() * math.prod(shared) if shared else 0


def _attention(operands: Any, options: Any, result: Tensor) -> int:
    query, key, value = operands[:3]
    return math.prod(result.shape[:-1]) * key.shape[-2] * (query.shape[-1] + value.shape[-1])


def _product(first: int) -> Callable[..., int]:
    """As in PyTorch, a product with a vector on the right does not count."""
    return lambda operands, _, result: result.numel() * operands[first].shape[-1] * (operands[first + 1].ndim > 1)


# By op: the position of the first of its two factors, and how many multiplications it makes.
_MULTIPLICATIONS: dict[str, tuple[int, Callable[..., int]]] = {
    **dict.fromkeys(("matmul", "bmm", "linear"), (0, _product(0))),
    **dict.fromkeys(("addmm", "baddbmm"), (1, _product(1))),
    **dict.fromkeys(("einsum", "tensordot"), (0, _contraction)),
    "convolution": (0, lambda operands, _, result: result.numel() * math.prod(operands[1].shape[1:])),
    "conv_transpose": (0, lambda operands, _, result: operands[0].numel() * math.prod(operands[1].shape[1:])),
    "scaled_dot_product_attention": (0, _attention),
}


class FlopCounterMode:
    """A block that counts the floating-point operations of the forward and backward passes inside it.

    Args:
        mods: not needed, since modules are found as they are called.
        depth: how many levels of modules the table shows.
        display: print the table at the end of the block.
    """

    def __init__(self, mods: Any = None, depth: int = 2, display: bool = True, custom_mapping: Any = None) -> None:
        if custom_mapping:
            raise NotImplementedError("eagergrad lacks FlopCounterMode(custom_mapping=...)")
        self.depth, self.display = depth, display
        self.flop_counts: dict[str, dict[str, int]] = collections.defaultdict(lambda: collections.defaultdict(int))
        self._names: dict[int, str] = {}
        self._running: list[str] = []
        self._handles: list[Any] = []

    def __enter__(self) -> Self:
        self.flop_counts.clear()
        self._handles = [
            modules.register_module_forward_pre_hook(self._enter_module),
            modules.register_module_forward_hook(self._leave_module, always_call=True),
        ]
        state.interceptors = (*state.interceptors, self._count)
        return self

    def __exit__(self, *error: object) -> None:
        state.interceptors = tuple(each for each in state.interceptors if each != self._count)
        for handle in self._handles:
            handle.remove()
        self._names.clear()
        if self.display:
            print(self.get_table())

    def _enter_module(self, module: modules.Module, inputs: Any) -> None:
        if id(module) not in self._names:
            for name, each in module.named_modules(prefix=type(module).__name__):
                self._names.setdefault(id(each), name)
        self._running.append(self._names[id(module)])

    def _leave_module(self, *call: Any) -> None:
        del self._running[-1:]

    def _count(self, op: Any, operands: tuple[Any, ...], options: dict[str, Any]) -> Any:
        result = op(*operands, **options)
        if getattr(op, "name", None) in _MULTIPLICATIONS:
            first, multiplications = _MULTIPLICATIONS[op.name]
            flops, owners = 2 * multiplications(operands, options, result), dict.fromkeys((*self._running, _TOTAL))
            self._add(owners, op.name, flops)
            if result.grad_fn is not None:  # the gradient of each factor costs what the product did
                backward = flops * sum(each.requires_grad for each in operands[first : first + 2])
                hook = result.grad_fn.register_prehook(lambda _: self._add(owners, f"{op.name}_backward", backward))
                self._handles.append(hook)
        return result

    def _add(self, owners: dict[str, None], op: str, flops: int) -> None:
        for owner in owners if flops else ():
            self.flop_counts[owner][op] += flops

    def get_total_flops(self) -> int:
        """The count of the whole block."""
        return sum(self.flop_counts.get(_TOTAL, {}).values())

    def get_flop_counts(self) -> dict[str, dict[str, int]]:
        """The counts by the name of the op, for each module and for "Global"."""
        return {owner: dict(counts) for owner, counts in self.flop_counts.items()}

    def get_table(self, depth: int | None = None) -> str:
        """The counts as text, down to `depth` levels of modules."""
        depth, total = self.depth if depth is None else depth, self.get_total_flops()
        rows = []
        for owner in sorted(self.flop_counts, key=lambda name: (name != _TOTAL, name)):
            if depth is None or owner.count(".") < depth:
                counts, indent = self.flop_counts[owner], " " * owner.count(".")
                rows.append((indent + owner, sum(counts.values())))
                rows += [(f"{indent} - {op}", flops) for op, flops in counts.items()]
        width = max((len(label) for label, _ in rows), default=0)
        lines = [f"{label:<{width}}  {flops:>19,}  {flops / total:>7.2%}" for label, flops in rows]
        return "\n".join([f"{'Module':<{width}}  {'FLOP':>19}  % Total", *lines])


_lazy.attach(globals())
