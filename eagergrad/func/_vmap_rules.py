"""A custom Function's own `vmap` rule.

A rule takes whole batches, and the mapped function sees only one example. So the function is stopped at the call, and
gives the call's arguments as its outputs. The rule runs on those. Then the function starts again, and finds the rule's
results among its inputs. One that makes n such calls thus starts n + 1 times, with the same random draws.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from eagergrad import Tensor
from eagergrad._autograd.function import FunctionCall
from eagergrad._autograd.modes import state
from eagergrad._core.trace import local
from eagergrad.func._levels import Level, forwarded
from eagergrad.func._mapping import Mapped
from eagergrad.utils import _pytree


class VmapInfo(NamedTuple):
    batch_size: int
    randomness: str


class _Input(NamedTuple):
    """Stands for the example's row of one of the batches."""

    position: int


class _Argument(NamedTuple):
    """Stands for one of the call's own arguments, by its place among their leaves."""

    position: int


class _Answer(NamedTuple):
    """What a rule gave, and the new values of the arguments that it wrote to."""

    function: type
    spec: _pytree.TreeSpec
    results: list[Any]
    written: dict[int, _Input]


class _Stop(BaseException):
    """A call whose rule has yet to run. It is no `Exception`, so that the user's handlers let it pass."""

    def __init__(self, call: FunctionCall, args: Any, kwargs: dict[str, Any], varying: list[bool]) -> None:
        self.function, self.kwargs, self.varying = call.function, kwargs, varying
        self.leaves, self.spec = _pytree.tree_flatten(args)
        self.is_direct = state.transforms[-1].maps
        # A tensor that was made during the run may be traced, or have a history that ends with the run.
        self.exported = [
            position
            for position, leaf in enumerate(self.leaves)
            if varying[position] or (isinstance(leaf, Tensor) and leaf.requires_grad and not leaf.is_leaf)
        ]

    def outputs(self) -> list[Tensor]:
        tensors = [self.leaves[position] for position in self.exported]
        return tensors if self.is_direct else [tensor.detach() for tensor in tensors]


class _Mapping(Level):
    """One start of the function, on one example."""

    maps = True

    def __init__(self, answers: Sequence[_Answer], inputs: Sequence[Tensor]) -> None:
        self._answers, self._inputs, self._scope = iter(answers), inputs, local.scope

    def _varies(self, leaf: Any) -> bool:
        """For the examples of this level, or of one outside it, which the rule's own calls then reach."""
        return isinstance(leaf, Tensor) and self._scope.may_vary(leaf)  # type: ignore[union-attr]

    def apply_rule(self, call: FunctionCall, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if any(isinstance(value, Tensor) for value in kwargs.values()):
            raise NotImplementedError(
                "Run vmap on autograd.Function with kwarg-only Tensor args: pass them by position."
            )
        leaves = _pytree.tree_leaves(args)
        varying = list(map(self._varies, leaves))
        if local.scope is not self._scope or not any(varying):
            return forwarded(call, args, kwargs)
        answer = next(self._answers, None)
        if answer is None:
            raise _Stop(call, args, kwargs, varying)
        if answer.function is not call.function:
            raise RuntimeError(
                "vmap: a Function's vmap rule makes the function start again, but it now does otherwise."
            )

        def value_of(result: Any) -> Any:
            if type(result) is _Input:
                return self._inputs[result.position]
            return leaves[result.position] if type(result) is _Argument else result

        def replay(*args: Any, **kwargs: Any) -> Any:
            for position, values in answer.written.items():
                leaves[position].copy_(value_of(values))
            return answer.spec.unflatten(map(value_of, answer.results))

        if state.transforms[-1] is self:  # the tape outside has recorded what the rule did
            return replay()
        call.forward = replay  # a transform inside this one differentiates by the Function's `backward` or `jvp`
        return forwarded(call, args, kwargs)


def mapped_with_rules(mapped: Mapped, batches: Sequence[Tensor], start: int) -> list[Tensor]:
    """`mapped(batches, start)`, where each Function that has a rule is mapped by that."""
    inputs, answers = list(batches), list[_Answer]()
    while True:
        stops: list[_Stop] = []
        attempt = functools.partial(_attempt, mapped.function, len(batches), tuple(answers), stops)
        outputs, written = Mapped(attempt, mapped.randomness, mapped.keys)(tuple(inputs), start)
        if not stops:
            for position, values in written.items():
                inputs[position].copy_(values)
            return outputs
        answers.append(_run_rule(stops.pop(), outputs, inputs, VmapInfo(len(batches[0]), mapped.randomness)))
        stops.clear()


def _attempt(function: Callable[..., Any], count: int, answers: Any, stops: list[_Stop], *inputs: Tensor) -> Any:
    try:
        with _Mapping(answers, inputs).entered():
            return function(*inputs[:count])
    except _Stop as stop:
        stops[:] = [stop.with_traceback(None)]
        return stop.outputs()


def _run_rule(stop: _Stop, exported: Sequence[Tensor], inputs: list[Tensor], info: VmapInfo) -> _Answer:
    """The batches that the rule makes are added to `inputs`."""
    leaves = stop.leaves.copy()
    for position, batch in zip(stop.exported, exported, strict=True):
        leaves[position] = batch if stop.varying[position] else batch[0]
    if not stop.is_direct:
        leaves = [leaf.detach() if isinstance(leaf, Tensor) else leaf for leaf in leaves]
    versions = {
        position: leaf._counter and leaf._version for position, leaf in enumerate(leaves) if stop.varying[position]
    }
    in_dims = stop.spec.unflatten([0 if varies else None for varies in stop.varying])
    returned = stop.function.vmap(info, in_dims, *stop.spec.unflatten(leaves), **stop.kwargs)
    if not isinstance(returned, tuple) or len(returned) != 2:
        found = f"{len(returned)} returns" if isinstance(returned, tuple) else f"a {type(returned)}"
        raise RuntimeError(
            "Expected the vmap staticmethod to have two returns, an output and out_dims with pytree structure "
            f"compatible with the output. Got {found} instead"
        )
    results, spec = _pytree.tree_flatten(returned[0])
    dims = _pytree._broadcast_to_and_flatten(returned[1], spec)
    if dims is None:
        raise RuntimeError(
            "The autograd.Function's vmap staticmethod returned an incompatible (output, out_dims) tuple. "
            f"Expected out_dims={returned[1]} to be compatible with the structure of `output`, "
            f"{_pytree.treespec_pprint(spec)}."
        )

    def added(batch: Tensor) -> _Input:
        if len(batch) != info.batch_size:
            raise RuntimeError(
                f"{stop.function.__name__}.vmap returned a batch of size {len(batch)}, not {info.batch_size}: "
                "check its out_dims."
            )
        inputs.append(batch)
        return _Input(len(inputs) - 1)

    written = {at: added(leaves[at]) for at, old in versions.items() if old is not None and leaves[at]._version != old}
    arguments = {id(leaves[position]): _Argument(position) for position in written}
    for index, (result, dim) in enumerate(zip(results, dims, strict=True)):
        if isinstance(result, Tensor) and dim is not None:
            results[index] = arguments.get(id(result)) or added(result.movedim(dim, 0))
    return _Answer(stop.function, spec, results, written)
