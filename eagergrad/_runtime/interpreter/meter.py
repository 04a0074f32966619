"""Count the work of interpreting a call. The count, and never the clock, decides when the call is compiled."""

from __future__ import annotations

from eagergrad._runtime import policy


class Unsupported(Exception):
    """This route cannot run the call, or should not, and leaves it to the next."""


class Meter:
    __slots__ = ("checks_values", "elements", "multiplications", "repeated_steps", "steps")

    def __init__(self) -> None:
        self.steps = 0  # primitives applied
        self.repeated_steps = 0  # those of a loop's later rounds, which add nothing to the compiled program
        self.elements = 0  # that the steps computed or copied
        self.multiplications = 0  # in matrix products and convolutions
        self.checks_values = False

    def count(self, elements: int) -> None:
        """One step of the direct route, which does not know its own cost ahead and so stops at large arrays."""
        self.steps += 1
        self.elements += elements
        if elements > policy.MOST_UNTRACED_ELEMENTS:
            raise Unsupported("the arrays are large")

    @property
    def overhead(self) -> float:
        """The nanoseconds that go to Python, whatever the sizes."""
        return policy.CALL + self.steps * policy.STEP

    @property
    def traffic(self) -> float:
        """The nanoseconds of arithmetic and copying that compiled code would save."""
        return self.elements * policy.ELEMENT + self.multiplications * policy.MULTIPLICATION


# Of the call that is running on the direct route. The runtime's lock admits one at a time.
running = Meter()
