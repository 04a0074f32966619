"""Compare one subject with every reference, and gather the results into a report."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from eagergrad._autograd.node import Node
from eagergrad._runtime import queue
from eagergrad.check import _models, _replay, _translation, _weight_map
from eagergrad.check._compare import Difference, Tolerance
from eagergrad.check._comparison import Comparison, Disagreements, Reference
from eagergrad.check._nodes import NodeCheck, Verdict, formula_of, is_surrogate, label
from eagergrad.check._passes import Unavailable
from eagergrad.check._port import OutputsDiffer, PortComparison
from eagergrad.check._recorder import Origin, has_user_hooks, unwrapped
from eagergrad.check._report import (
    DIFFERENCES,
    JAX,
    NODES,
    PORT,
    PYTORCH,
    Divergence,
    Fault,
    Outcome,
    Report,
    counted,
    listed,
)
from eagergrad.check._sites import at, definition
from eagergrad.check._subject import Subject, is_module
from eagergrad.check._tape import InvalidGradient, Run

_CONJUGATES = (
    "JAX's gradient for a complex input is the conjugate of PyTorch's. That is only a convention, "
    "so JAX's results were converted, as conj(vjp(conj(g))), before they were compared."
)


@queue.always_compiling()  # those are the kernels that training ends up on
def gradients(
    fn: Callable[..., Any],
    inputs: Sequence[Any],
    port: Callable[..., Any] | None = None,
    *,
    rtol: float | None = None,
    atol: float | None = None,
    order: int = 1,
    device: Any = None,
    seed: int = 0,
) -> Report:
    """Compare the gradients of `fn(*inputs)` on the tape with `jax.vjp`, finite differences, PyTorch and `port`.

    No tensor, `.grad`, buffer or random stream is left changed.

    Args:
        fn: a function or a Module that returns tensors, nested in any way.
        inputs: a tuple. Gradients are taken for those that require grad, and for a Module's parameters.
        port: the JAX version of `fn`. A function takes the inputs as arrays, after a dict of the parameters and
            buffers if `fn` is a Module. For a Module it may also be a Flax or Equinox model.
        rtol: the relative tolerance. By default it follows the coarsest dtype.
        atol: the absolute tolerance. By default it is `rtol` times a tensor's largest element.
        order: 2 checks second derivatives too.
        device: where the tape and the port run.
        seed: of the cotangents, the directions of the finite differences, and what `fn` draws.

    Returns:
        A report to print. It has `ok`, `as_dict()`, and the `divergence` of a port that differs.

    Example:
        >>> import jax
        >>> import eagergrad as torch
        >>> from eagergrad import check
        >>> x = torch.linspace(-2, 2, 8, requires_grad=True)
        >>> report = check.gradients(torch.nn.functional.gelu, (x,), jax.nn.gelu)  # JAX's default is the tanh form
        >>> report.ok, report.divergence.kind, report.divergence.operation
        (False, 'value', 'gelu')
    """
    subject = Subject.checked(fn, inputs, port, seed, device)
    return Examination(subject, order, Tolerance(rtol, atol)).report({PYTORCH: _translation.reference}, port)


class Examination:
    def __init__(self, subject: Subject, order: int, tolerance: Tolerance) -> None:
        if order not in (1, 2):
            raise ValueError(f"order must be 1 or 2, but got {order!r}")
        self.invalid: InvalidGradient | None = None
        try:
            self.run = Run(subject, order=order)
        except InvalidGradient as error:
            self.invalid, self.run = error, Run(subject, order=0)
        if not self.run.results[0]:
            raise TypeError("the function returns no tensor, so there is nothing to check")
        self.comparison = Comparison(self.run, tolerance)
        self.nodes = _replay.graph_of(self.run.roots.values())
        self.verdicts: dict[Node, Verdict] = {}
        self.found: dict[str, Disagreements] = {}
        self.notes: list[str] = []
        self.comparisons: dict[str, Comparison] = {}  # of the references that needed a run of their own
        self.divergence: Divergence | None = None
        self.weight_map: _weight_map.WeightMap | None = None

    def report(
        self, others: Mapping[str, Reference], port: Callable[..., Any] | None = None, *, differentiates: bool = True
    ) -> Report:
        """`others` run the same code elsewhere. Without `differentiates`, they and the port are the only references."""
        if self.invalid is not None:
            return self._invalid_report(self.invalid)
        references: dict[str, Callable[[], Outcome]] = {}
        if differentiates:
            self._judge_nodes(1)
            references |= {JAX: self._jax, DIFFERENCES: self._finite_differences}
        references |= {name: functools.partial(self._other, name, other) for name, other in others.items()}
        if port is not None:
            references[PORT] = functools.partial(self._port, port)
        outcomes = [_outcome(name, compare) for name, compare in references.items()]
        mismatches: dict[tuple[int, str], tuple[Difference, str]] = {}
        for name, found in self.found.items():
            for key, difference in found.items():
                mismatches.setdefault(key, (difference, name))
        worst = [
            self.comparisons.get(name, self.comparison).mismatch(*key, difference, name)
            for key, (difference, name) in sorted(mismatches.items(), key=lambda item: item[0][0])
        ]
        if any(leaf.dtype.is_complex for leaf in self.run.subject.leaves.values()):
            self.notes.append(_CONJUGATES)
        notes = list(dict.fromkeys([*self._reasons("explained"), *self.notes]))
        if differentiates or others:
            outcomes.insert(0, self._nodes_outcome())
        return Report(outcomes, self._faults(), worst, notes, self.divergence, self.weight_map)

    def _invalid_report(self, error: InvalidGradient) -> Report:
        fault = Fault(error.node.name(), *error.origin, definition(formula_of(error.node)), None, str(error))
        for node in self.nodes:
            if (unwrapped(node).name(), self.run.recorder.origins.get(node)) == (fault.node, error.origin):
                self.verdicts[node] = Verdict("fault", fault=fault)
        return Report(
            [Outcome(NODES, "differs", f"{fault.node} returns a gradient that does not fit")], [fault], [], []
        )

    def _judge_nodes(self, order: int) -> None:
        for visit in self.run.visits:
            if order == 1 or self.verdicts[visit.node].kind == "agrees":
                check = NodeCheck(visit, self.run.recorder, self.comparison.tolerance)
                self.verdicts[visit.node] = check.verdict(order)

    def _judge_in_float64(self) -> None:
        """Finite differences can see a fault that a coarse dtype's tolerance lets through."""
        wide = self.comparison.wide
        for visit in wide.visits if wide is not self.run else ():
            verdict = NodeCheck(visit, wide.recorder, self.comparison.tolerance).verdict()
            if verdict.fault is not None:
                place = verdict.fault.node, verdict.fault.site
                origins = self.run.recorder.origins
                same_place = (n for n in self.verdicts if (unwrapped(n).name(), origins.get(n, Origin()).site) == place)
                self.verdicts[next(same_place, visit.node)] = verdict

    def _judge_second_order(self, found: Disagreements) -> None:
        """Nodes cost much more at the second order, so they wait until something is known to be wrong there."""
        if any(order == 2 for order, _ in found) and not self._faults():
            self._judge_nodes(2)

    def _reasons(self, kind: str) -> list[str]:
        return [verdict.reason for verdict in self.verdicts.values() if verdict.kind == kind]

    def _faults(self) -> list[Fault]:
        """Once for each line, though a loop may have made many nodes there."""
        faults: dict[Any, Fault] = {}
        for verdict in self.verdicts.values():
            if verdict.fault is not None:
                faults.setdefault((verdict.fault.node, verdict.fault.site), verdict.fault)
        return list(faults.values())

    def _nodes_outcome(self) -> Outcome:
        kinds, total = [verdict.kind for verdict in self.verdicts.values()], counted(len(self.verdicts), "node")
        if faults := self._faults():
            return Outcome(NODES, "differs", f"{kinds.count('fault')} of {total}, first {faults[0].node}")
        if unchecked := self._reasons("unchecked"):
            return Outcome(NODES, "skipped", f"{len(unchecked)} of {total} could not be checked: {unchecked[0]}")
        if "explained" in kinds:
            return Outcome(NODES, "explained", f"{kinds.count('explained')} of {total} left JAX for a known reason")
        if "agrees" not in kinds:
            return Outcome(NODES, "skipped", "no node has a hand-written backward")
        derived = f", and {kinds.count('derived')} whose backward JAX derives" if "derived" in kinds else ""
        return Outcome(NODES, "agrees", counted(kinds.count("agrees"), "node") + derived)

    def _conclude(self, name: str, found: Disagreements) -> Outcome:
        comparison = self.comparisons.get(name, self.comparison)
        state = comparison.run.subject.state
        if found:
            self.found[name] = found
            return Outcome(name, "differs", _describe(found, state, has_outputs=name not in (JAX, DIFFERENCES)))
        compared = ["outputs"] * (name not in (JAX, DIFFERENCES)) + [counted(len(self.run.subject.leaves), "gradient")]
        compared += [counted(len(state), "buffer")] * bool(state)
        detail = " and ".join(compared) + ", to the second order" * (self.run.order == 2)
        detail += ", with dropout off" * bool(name == PORT and self.run.draws)
        if name in comparison.agree_only_in_float64:
            detail += f" (in float64; in {self.run.dtype._name} they differ by rounding)"
        return Outcome(name, "agrees", detail)

    def _conclude_unless_explained(self, name: str, found: Disagreements) -> Outcome:
        """For references that differentiate the forward pass, and so know no convention of the tape's."""
        self._judge_second_order(found)
        if found and not self._faults():
            if self._reasons("explained"):
                return Outcome(name, "explained", "differs only by convention or by declaration: see the notes")
            hooked = next(filter(has_user_hooks, self.nodes), None)
            if hooked is not None:
                raise Unavailable(f"a hook changes the gradient of {label(hooked, self.run.recorder)}")
        return self._conclude(name, found)

    def _jax(self) -> Outcome:
        if not self.run.visits and not set(self.run.roots.values()) & set(self.run.inputs.values()):
            raise Unavailable("on the tape, no output depends on an input that requires grad")
        return self._conclude_unless_explained(JAX, self.comparison.against(JAX, _replay.reference))

    def _finite_differences(self) -> Outcome:
        if self.run.recorder.cuts:
            raise Unavailable(f"the function stops gradients by {self.run.recorder.cuts[0]}")
        surrogate = next(filter(is_surrogate, self.nodes), None)
        if surrogate is not None:
            raise Unavailable(f"{label(surrogate, self.run.recorder)} is declared a surrogate")
        found = self.comparison.against_finite_differences()
        if found and not self._faults():
            self._judge_in_float64()
        self._judge_second_order(found)
        if found and self.run.python_reads and not self._faults():
            raise Unavailable(
                f"the function reads values into Python{at(self.run.python_reads[0])}, which stops gradients"
            )
        return self._conclude_unless_explained(DIFFERENCES, found)

    def _other(self, name: str, reference: Reference) -> Outcome:
        if name == PYTORCH and self.run.draws:
            raise Unavailable(f"the function draws random numbers{at(self.run.draws[0])}, and {name} would draw others")
        return self._conclude(name, self.comparison.against(name, reference))

    def _port(self, port: Any) -> Outcome:
        if is_module(self.run.subject.fn) and _models.kind_of(port) is not None:
            self.weight_map = _weight_map.find(self.run.subject, port)
            port = self.weight_map._port
        try:
            compared = PortComparison(port, self.comparison)
            found = compared.disagreements()
        except OutputsDiffer as error:
            return Outcome(PORT, "differs", f"the forward already differs: {error}")
        self.comparisons[PORT] = compared.comparison
        if found and (not self._faults() or any(order == 0 for order, _ in found)):
            self.divergence = compared.divergence(found)
        self.notes += compared.notes
        if not found and len(compared.comparison.results[PORT]) == 1:
            return Outcome(PORT, "differs", "an output of the port is not floating-point, so it has no gradient")
        if not found and self.weight_map is not None and (extra := self.weight_map._extra_parameters):
            return Outcome(PORT, "differs", f"the numbers agree, but only the port would train {listed(extra)}")
        return self._conclude(PORT, found)


def _outcome(name: str, compare: Callable[[], Outcome]) -> Outcome:
    try:
        return compare()
    except Unavailable as error:
        return Outcome(name, "skipped", str(error))


def _describe(found: Disagreements, state: Sequence[str], has_outputs: bool) -> str:
    outputs, first, second = ([name for each, name in found if each == order] for order in range(3))
    outputs, buffers = [name for name in outputs if name not in state], [name for name in outputs if name in state]
    parts = [f"the forward already differs, in {listed(outputs)}" if outputs else "the forward agrees"] * has_outputs
    parts += [f"updates differ for {listed(buffers)}"] * bool(buffers)
    parts += [f"gradients differ for {listed(first)}"] * bool(first)
    parts += [f"second-order gradients differ for {listed(second)}"] * bool(second)
    return "; ".join(parts)
