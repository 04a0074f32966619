"""Check the built-in ops on one device, from the table of samples."""

from __future__ import annotations

import contextlib
import dataclasses
import fnmatch
import functools
import warnings
from collections.abc import Iterator
from typing import Any

import eagergrad
from eagergrad._backend import devices
from eagergrad._samples import table
from eagergrad._samples.rows import Row, Sample
from eagergrad.check._compare import Tolerance
from eagergrad.check._examination import Examination
from eagergrad.check._passes import Results, Unavailable, summary
from eagergrad.check._pytorch import Job, results_in_pytorch
from eagergrad.check._recorder import op_of, unwrapped
from eagergrad.check._report import DIFFERENCES, NODES, PYTORCH, Report
from eagergrad.check._subject import Subject
from eagergrad.check._tape import Run
from eagergrad.check._translation import installed_pytorch

_CPU = "the CPU"


def rows_matching(patterns: list[str]) -> list[Row]:
    """The rows whose name, or family, matches one of these shell patterns; all of them if there is none."""
    return [
        row
        for family, rows in table().items()
        for row in rows
        if any(fnmatch.fnmatchcase(name, pattern) for name in (row.name, family) for pattern in patterns or ["*"])
    ]


class _Case:
    """A sample as a function of its tensors, in either framework."""

    def __init__(self, row: Row, sample: Sample, seed: int) -> None:
        self.row, self.sample, self.seed = row, sample, seed

    def tensors(self, framework: Any, device: Any = "cpu", wide: bool = False) -> list[Any]:
        tensors = []

        def make(data: Any, values: Any) -> None:
            tensor = framework.tensor(values, dtype=getattr(framework, data.dtype), device=device)
            if wide and (tensor.is_floating_point() or tensor.is_complex()):
                tensor = tensor.to(framework.promote_types(tensor.dtype, framework.float64))
            tensors.append(tensor.requires_grad_(data.requires_grad))

        self.sample.build(self.row.rng(self.seed), framework, make)
        return tensors

    def call(self, framework: Any, *inputs: Any) -> Any:
        supply = iter(inputs)
        args, kwargs = self.sample.build(self.row.rng(self.seed), framework, lambda data, values: next(supply))
        returned = self.row.function(framework)(*args, **kwargs)
        parts = returned if isinstance(returned, tuple | list) else [returned]
        return [framework.tensor(each) if isinstance(each, int | float | complex) else each for each in parts]

    def subject(self, device: devices.device) -> Subject:
        return Subject.of(functools.partial(self.call, eagergrad), self.tensors(eagergrad, device), self.seed)

    def in_pytorch(self, run: Run) -> Results:
        torch = installed_pytorch()
        inputs = self.tensors(torch, wide=run.wide)
        leaves = dict(zip(run.subject.leaves, (each for each in inputs if each.requires_grad), strict=True))
        try:
            return results_in_pytorch(torch, functools.partial(self.call, torch), inputs, leaves, Job.of(run))
        except RuntimeError as error:  # it lacks some second derivatives
            raise Unavailable(summary(error)) from error

    def on_cpu(self, run: Run) -> Results:
        with _default_device(devices.CPU):
            return Run(self.subject(devices.CPU), run.probe, run.order, wide=run.wide, recorded=False).results


@contextlib.contextmanager
def _default_device(device: devices.device) -> Iterator[None]:
    outer = devices.get_default_device()
    devices.set_default_device(device)
    try:
        yield
    finally:
        devices.set_default_device(outer)


@dataclasses.dataclass
class Sweep:
    """Backward kernels are counted by op.

    `jax.vjp` is no check of one that JAX derives, or that shares a hand-written derivative with its forward kernel.
    """

    device: devices.device
    tolerance: Tolerance
    order: int = 1
    seed: int = 0
    every_sample: bool = False
    passed: int = 0
    skipped: dict[str, str] = dataclasses.field(default_factory=dict)  # no reference could run
    mismatches: dict[str, Report] = dataclasses.field(default_factory=dict)
    errors: dict[str, str] = dataclasses.field(default_factory=dict)
    independent: set[str] = dataclasses.field(default_factory=set)
    derived: set[str] = dataclasses.field(default_factory=set)
    shared: set[str] = dataclasses.field(default_factory=set)
    agreements: dict[str, int] = dataclasses.field(default_factory=dict)  # by reference

    def check(self, row: Row) -> None:
        samples = [(number, sample) for number, sample in enumerate(row.samples) if sample.refusal is None]
        for number, sample in samples if self.every_sample else samples[:1]:
            name = f"{row.name}[{number}]"
            try:
                with warnings.catch_warnings(action="ignore"), _default_device(self.device):
                    report = self._report(_Case(row, sample, self.seed))
            except Exception as error:
                self.errors[name] = summary(error)
                continue
            for outcome in report.outcomes:
                has_passed = outcome.status in ("agrees", "explained")
                self.agreements[outcome.reference] = self.agreements.get(outcome.reference, 0) + has_passed
            if report.status == "mismatch":
                self.mismatches[name] = report
            elif report.status == "error":
                self.skipped[name] = report.outcomes[-1].detail
            self.passed += report.ok

    def _report(self, case: _Case) -> Report:
        subject = case.subject(self.device)
        examination = Examination(subject, self.order, self.tolerance)
        others = {PYTORCH: case.in_pytorch} | ({} if self.device is devices.CPU else {_CPU: case.on_cpu})
        # At a kink, a tie or a NaN, only another implementation can say what is right.
        report = examination.report(others, differentiates=case.sample.smooth and bool(subject.leaves))
        vouched = any(each.status == "agrees" and each.reference in (DIFFERENCES, PYTORCH) for each in report.outcomes)
        for node, verdict in examination.verdicts.items():
            op = op_of(unwrapped(node))
            if op is None or verdict.kind not in ("agrees", "explained", "derived"):
                continue
            if not op.is_derived and not op.shares_derivative:
                self.independent.add(op.name)
            elif vouched:
                (self.derived if op.is_derived else self.shared).add(op.name)
        return report

    @property
    def status(self) -> str:
        return "mismatch" if self.mismatches else "error" if self.errors or not self.passed else "ok"

    def as_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "ok": self.status == "ok",
            "device": str(self.device),
            "passed": self.passed,
            "skipped": self.skipped,
            "mismatches": {name: report.as_dict() for name, report in self.mismatches.items()},
            "errors": self.errors,
            "references": self.agreements,
            "backward_kernels": {
                "independent": sorted(self.independent),
                "derived": sorted(self.derived),
                "shared": sorted(self.shared),
            },
        }

    def __str__(self) -> str:
        lines = [f"{name}: {report}\n" for name, report in self.mismatches.items()]
        lines += [f"{name}: ERROR: {error}" for name, error in self.errors.items()]
        lines.append(
            f"Samples on {self.device}: {self.passed} passed, {len(self.mismatches)} mismatched, "
            f"{len(self.errors)} raised, {len(self.skipped)} skipped because no reference could run"
        )
        lines += [f"  {count:>5} agree with {name}" for name, count in self.agreements.items() if name != NODES]
        lines.append("Backward kernels:")
        lines.append(f"  {len(self.independent):>5} hand-written, and independently checked against jax.vjp")
        lines.append(f"  {len(self.derived):>5} derived by JAX, so checked only by finite differences or PyTorch")
        lines.append(f"  {len(self.shared):>5} share their derivative with the forward kernel, so checked likewise")
        return "\n".join(lines)
