"""`eagergrad check`: its arguments. The checker itself loads only when the command runs."""

from __future__ import annotations

import argparse
from typing import Any

_DESCRIPTION = """\
Compare outputs and gradients among the tape, jax.vjp, finite differences, PyTorch and your JAX port.
Each function named check_* in FILE returns (fn, inputs) or (fn, inputs, port).
The port is a JAX function, or a Flax or Equinox model.
Without FILE, check the built-in ops on one device.
"""


def _tolerance(text: str) -> float:
    if not float(text) >= 0:
        raise argparse.ArgumentTypeError(f"must be zero or more, but got {text}")
    return float(text)


def _seed(text: str) -> int:
    if not 0 <= int(text) < 2**63:
        raise argparse.ArgumentTypeError(f"must be from 0 to 2**63 - 1, but got {text}")
    return int(text)


def declare(commands: Any) -> None:
    parser = commands.add_parser(
        "check",
        help="find where gradients disagree",
        description=_DESCRIPTION,
        epilog="Exit status: 0 if all agree, 1 on a mismatch, 2 if it could not run.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("target", nargs="?", metavar="FILE[::NAME]", help="a Python file, or one check in it")
    parser.add_argument("--rtol", type=_tolerance, help="relative tolerance (default: by dtype)")
    parser.add_argument("--atol", type=_tolerance, help="absolute tolerance (default: rtol times the largest element)")
    parser.add_argument("--order", type=int, choices=(1, 2), default=1, help="2 checks second derivatives too")
    parser.add_argument("--device", help="where the tape runs, such as cpu or cuda:0")
    parser.add_argument("--seed", type=_seed, default=0, help="of the inputs, cotangents and directions (default: 0)")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--graph", metavar="OUT", help="draw the tape: .svg, .png or .pdf, or else Graphviz source")
    only = "with FILE, `port` runs only that comparison; without, only these ops, such as 'linalg.*'"
    parser.add_argument("--only", action="append", metavar="PATTERN", help=only)
    sweep = parser.add_argument_group("without FILE")
    sweep.add_argument("--every-sample", action="store_true", help="all samples of each op, not only its first")
    parser.set_defaults(command=execute, refuse=parser.error)


def execute(arguments: argparse.Namespace) -> int:
    if arguments.target is None and arguments.graph is not None:
        arguments.refuse("--graph needs a FILE")
    if arguments.target is not None and arguments.every_sample:
        arguments.refuse("--every-sample is for the built-in ops")
    if arguments.target is not None and set(arguments.only or ()) - {"port"}:
        arguments.refuse("with a FILE, --only takes just `port`; to choose a check, write FILE::NAME")
    from eagergrad._cli import checking

    return checking.execute(arguments)
