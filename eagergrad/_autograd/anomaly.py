"""Anomaly mode: remember the user's line behind every node and every write."""

from __future__ import annotations

import os
import traceback
import warnings
from typing import TYPE_CHECKING

from eagergrad._autograd.modes import Mode

if TYPE_CHECKING:
    from eagergrad._autograd.node import Node

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep

enabled = False
checks_nan = True


def user_frames() -> list[traceback.FrameSummary]:
    """The current stack without eagergrad's own frames, outermost first."""
    return [frame for frame in traceback.extract_stack() if not frame.filename.startswith(_PACKAGE)]


def user_line() -> str:
    return "".join(traceback.format_list(user_frames()[-1:]))


def annotate(node: Node, running: Node | None) -> None:
    node.metadata["traceback_"] = traceback.format_list(user_frames())
    if running is not None:
        node.metadata["parent_"] = running


def warn_about(node: Node) -> None:
    """Show where the forward call of a failing node was made."""
    stack = node.metadata.get("traceback_")
    if stack is None:
        text = "No forward pass information available. Enable detect anomaly during forward pass for more information."
    else:
        text = "Traceback of forward call that caused the error:\n" + "".join(stack)
    warnings.warn(f"Error detected in {node.name()}. {text}", stacklevel=2)
    while "parent_" in node.metadata:
        node = node.metadata["parent_"]
        warnings.warn(
            f"\n\nPrevious calculation was induced by {node.name()}. Traceback of forward call that induced the "
            f"previous calculation:\n{''.join(node.metadata.get('traceback_', ()))}",
            stacklevel=2,
        )


class _AnomalyMode(Mode):
    def __init__(self, mode: bool, check_nan: bool) -> None:
        super().__init__()
        self._setting = mode, check_nan

    def _get(self) -> tuple[bool, bool]:
        return enabled, checks_nan

    def _set(self, value: tuple[bool, bool]) -> None:
        global enabled, checks_nan
        enabled, checks_nan = value

    def _wanted(self) -> tuple[bool, bool]:
        return self._setting


class detect_anomaly(_AnomalyMode):
    """Make a failing backward pass show the forward line behind it, and fail on the first NaN gradient."""

    def __init__(self, check_nan: bool = True) -> None:
        super().__init__(True, check_nan)
        warnings.warn("Anomaly Detection has been enabled. It slows every op: use it only for debugging.", stacklevel=2)


class set_detect_anomaly(_AnomalyMode):
    """Turn anomaly mode on or off, as a call or a context manager."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        super().__init__(mode, check_nan)
        super().__enter__()

    def __enter__(self) -> None:
        """It is already in effect."""


def is_anomaly_enabled() -> bool:
    """Whether anomaly mode is on."""
    return enabled


def is_anomaly_check_nan_enabled() -> bool:
    """Whether anomaly mode also fails on NaN gradients."""
    return checks_nan
