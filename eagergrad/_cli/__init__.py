"""The command line: `eagergrad check` and `eagergrad run`."""

from __future__ import annotations

import argparse
from collections.abc import Sequence

from eagergrad._cli import check, run, version


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="eagergrad", description="PyTorch's eager autograd, hosted on JAX.")
    parser.add_argument("--version", action=version.Show, nargs=0, help="show the versions and the devices, and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    check.declare(commands)
    run.declare(commands)
    arguments = parser.parse_args(argv)
    return arguments.command(arguments)
