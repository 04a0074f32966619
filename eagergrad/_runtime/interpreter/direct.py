"""Run a kernel's own source on NumPy, with no trace."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from eagergrad._backend.namespaces import switch
from eagergrad._backend.numbers import Number
from eagergrad._backend.value_checks import Failure
from eagergrad._runtime.interpreter import meter
from eagergrad._runtime.interpreter.arrays import HostArray, host
from eagergrad._runtime.interpreter.elementwise import Array
from eagergrad._runtime.interpreter.functions import FUNCTIONS
from eagergrad._runtime.interpreter.meter import Meter


class _Violation(Exception):
    """Carries the error of a failed value check past the handlers that give up on this route."""


def _require(holds: Any, failure: Failure, culprit: Any) -> None:
    meter.running.checks_values = True
    holds = host(holds).values
    if not holds.all():
        raise _Violation(failure.about(int(np.broadcast_to(host(culprit).values, holds.shape).flat[holds.argmin()])))


_TABLE = {**FUNCTIONS, "value_checks.require": _require}


def run(
    function: Callable[..., Any], arrays: Sequence[Array], numbers: Sequence[Number]
) -> tuple[list[Array], Meter] | None:
    """The results and their cost; or None if the call has to be traced, as it has for any error but a failed check."""
    outer = switch.functions, meter.running
    cost = meter.running = Meter()
    switch.functions = _TABLE
    try:
        return [host(result).values for result in function(*map(HostArray, arrays), *map(host, numbers))], cost
    except _Violation as violation:
        raise violation.args[0] from None
    except Exception:
        return None
    finally:
        switch.functions, meter.running = outer
