"""A subject's results in real PyTorch, which always runs on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from eagergrad.check._passes import Probe, Results, Unavailable, tape_derivatives, to_host
from eagergrad.check._structure import flatten

if TYPE_CHECKING:
    from eagergrad.check._tape import Run


class Job(NamedTuple):
    """What PyTorch needs to know of a run."""

    probe: Probe
    order: int
    wide: bool
    outputs: list[str]

    @staticmethod
    def of(run: Run) -> Job:
        return Job(run.probe, run.order, run.wide, list(run.results[0]))


def results_in_pytorch(
    torch: Any, fn: Callable[..., Any], inputs: Sequence[Any], leaves: Mapping[str, Any], job: Job
) -> Results:
    default, stream = torch.get_default_dtype(), torch.get_rng_state()
    try:
        torch.set_default_dtype(torch.float64 if job.wide else default)
        with torch.enable_grad():
            tensors = [tensor for _, tensor in flatten(fn(*inputs), torch.Tensor, "")]
            if len(tensors) != len(job.outputs):
                raise Unavailable(f"the function returns {len(tensors)} tensors there, not {len(job.outputs)}")
            outputs = dict(zip(job.outputs, tensors, strict=True))
            values = {name: to_host(output) for name, output in outputs.items()}
            if any(values[name].shape != seed.shape for name, seed in job.probe.cotangents.items()):
                return [values]
            orders = range(1, job.order + 1)
            return [values, *(tape_derivatives(torch, outputs, leaves, job.probe, order) for order in orders)]
    finally:
        torch.set_default_dtype(default)
        torch.set_rng_state(stream)
