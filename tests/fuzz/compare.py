"""Run one program in eagergrad and in PyTorch, and compare them after every step."""

import cmath

import torch
from fuzz import actions  # noqa: F401 (fills ACTIONS)
from fuzz.machine import WEIGHTS, Machine, Skip, Step
from hypothesis import strategies as st

import eagergrad as eg

_DETACHED = "saved tensor that has been detached in-place"
_STALE_VIEW = "its base or another view of its base has been modified"
_INTERIOR = "moved into the graph interior"
PHRASES = [
    _DETACHED,
    "a view of a leaf Variable",
    "a leaf Variable that requires grad",
    "modified by an inplace operation",
    "Inference tensors cannot be saved",
    "backward through the graph a second time",
    "returns multiple views",
    "created in no_grad mode",
    "created in inference mode",
    "Inplace update to inference tensor",
    "more than one element of the written-to tensor",
    "some elements of the input tensor and the written-to tensor",
    "view size is not compatible",
    "out of bounds for storage",
    "detach views in-place",
    "requires_grad flags of leaf variables",
    "cannot resize variables that require grad",
    _INTERIOR,
    "does not require grad",
]
BACKWARD_ACTIONS = ("backward", "grad", "second_order")
_NAMES = [name for name, weight in WEIGHTS.items() for _ in range(round(weight * 10))]
_MODES = ["grad"] * 26 + ["no_grad"] * 5 + ["inference"]
_STEP_BYTES = 8
# Every program ends by asking for the gradients of its latest tensors.
_ENDING = [Step("backward", "grad", bytes([recent, 0])) for recent in (0, 1, 4)]


def decode(data):
    return Step(_NAMES[int.from_bytes(data[:2]) % len(_NAMES)], _MODES[data[2] % len(_MODES)], data[3:])


steps = st.binary(min_size=_STEP_BYTES, max_size=_STEP_BYTES).map(decode)
programs = st.lists(steps, min_size=12, max_size=30)


class Difference(AssertionError):
    pass


def attempt(machine, step):
    """One of ("ok", what was shown), ("skipped", None) and ("raised", the error's class and key phrase)."""
    try:
        return "ok", machine.run(step)
    except Skip:
        return "skipped", None
    except (RuntimeError, IndexError) as error:
        machine.error = error
        return "raised", (isinstance(error, IndexError), next((each for each in PHRASES if each in str(error)), None))


def close(ours, theirs):
    if isinstance(ours, list) and isinstance(theirs, list):
        return len(ours) == len(theirs) and all(map(close, ours, theirs))
    if isinstance(ours, float | complex) and isinstance(theirs, float | complex):
        return cmath.isclose(ours, theirs, rel_tol=1e-9, abs_tol=1e-11)
    return ours == theirs


def replayed(history):
    machine = Machine(torch)
    for step in history:
        attempt(machine, step)
    return machine


def run_both(program, looks_every=1):
    """Raises `Difference` at the first one. Looking at all tensors less often lets more calls wait in the queue."""
    ours, theirs = Machine(eg), Machine(torch)
    history = []

    def require(holds, what, mine, reference):
        if not holds:
            errors = [
                f"{m.torch.__name__} last raised: {m.error!r:.400}" for m in (ours, theirs) if hasattr(m, "error")
            ]
            raise Difference("\n".join([f"{what} differs: {mine} here, {reference} in PyTorch", *ours.trace, *errors]))

    for step in [*program, *_ENDING]:
        # Looking changes PyTorch's graph and must not change ours, so there it is done to a copy that is thrown away.
        oracle = replayed(history) if step.action == "look" else theirs
        outcome, shown = attempt(ours, step)
        expected, expected_shown = attempt(oracle, step)
        if expected_shown == (False, _DETACHED):
            return  # we saved the edge, so `detach_` does not disturb a graph that is already recorded
        if expected == "raised" and "INTERNAL ASSERT FAILED" in str(oracle.error):
            return  # PyTorch asks for a bug report
        if outcome == expected == "raised" and shown != expected_shown and _STALE_VIEW in str(oracle.error):
            return  # the step has two faults, and PyTorch meets a view's history before anything else
        if outcome == expected == "raised" and shown[1] == "Inplace update to inference tensor":
            return  # PyTorch raises this last, after any other fault and after it has made the write
        refused_backward = expected == "raised" and step.action in BACKWARD_ACTIONS
        lost_leaf = refused_backward and any(each in str(oracle.error) for each in (_INTERIOR, _STALE_VIEW))
        if lost_leaf and any(x._is_view() for x in ours.with_grad):
            return  # a view that was a leaf in the forward pass gets its gradient here, until an op uses it again
        agree = outcome == expected and close(shown, expected_shown)
        require(agree, "the outcome", (outcome, shown), (expected, expected_shown))
        if outcome == "skipped":
            continue
        if step.action != "look":
            history.append(step)
        if outcome == "raised" and step.action in BACKWARD_ACTIONS:
            return  # how far a failed pass gets depends on the order of its nodes, which is unspecified
        if len(history) % looks_every and step is not _ENDING[-1]:
            continue
        (facts, values), (expected_facts, expected_values) = ours.state(), theirs.state()
        require(facts.keys() == expected_facts.keys(), "the list of tensors", list(facts), list(expected_facts))
        for name in facts:
            require(facts[name] == expected_facts[name], name, facts[name], expected_facts[name])
            require(close(values[name], expected_values[name]), name, values[name], expected_values[name])
