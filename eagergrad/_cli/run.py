"""`eagergrad run`: a PyTorch program, unchanged."""

from __future__ import annotations

import argparse
import importlib.machinery
import importlib.util
import os
import pkgutil
import runpy
import sys
import types
from typing import Any

import eagergrad
from eagergrad._cli import launcher, process
from eagergrad._compat import lacks


def declare(commands: Any) -> None:
    parser = commands.add_parser(
        "run",
        help="run a PyTorch program on eagergrad",
        usage="eagergrad run [--strict] [--rng pytorch] [--nproc-per-node N ...] (SCRIPT | -m MODULE) [ARGS ...]",
        description="Run a program as `python` would, except that `import torch` gives eagergrad.",
        allow_abbrev=False,
    )
    parser.add_argument("--strict", action="store_true", help="turn strict mode on")
    parser.add_argument("--rng", choices=["pytorch"], help="draw the random numbers that PyTorch draws on a CPU")
    parser.add_argument("-m", dest="module", action="store_true", help="run a module, as `python -m` does")
    launcher.declare(parser)
    parser.add_argument(
        "program", nargs=argparse.REMAINDER, metavar="SCRIPT ARGS", help="the program and its arguments"
    )
    parser.set_defaults(command=execute, refuse=parser.error)


def execute(arguments: argparse.Namespace) -> int:
    program = arguments.program[1:] if arguments.program[:1] == ["--"] else arguments.program
    if not program:
        arguments.refuse("give a script, or a module after -m")
    target = program[0]
    if not arguments.module and not os.path.exists(target):
        arguments.refuse(f"no such file: {target}")
    if launcher.is_wanted(arguments):
        flags = ["--strict"] * arguments.strict + ["--rng", arguments.rng] * bool(arguments.rng)
        return launcher.launch(arguments, [*flags, *["-m"] * arguments.module, "--", *program])
    launcher.set_up_rank()
    if arguments.rng:
        os.environ["EAGERGRAD_RNG"] = arguments.rng
        eagergrad.seed()  # a generator chooses its stream when it is seeded
    process.install(strict=arguments.strict)
    sys.argv = program
    try:
        if arguments.module:
            return _run_module(target)
        _run_script(target)
    except SystemExit as error:
        if error.code not in (None, 0):
            _name_what_is_lacking(error)
        raise
    except Exception as error:
        traceback = error.__traceback__
        while traceback is not None and traceback.tb_frame.f_globals.get("__name__") in (__name__, "runpy"):
            traceback = traceback.tb_next
        sys.excepthook(type(error), error.with_traceback(traceback), traceback)
        _name_what_is_lacking(error)
        return 1
    return 0


def _name_what_is_lacking(error: BaseException) -> None:
    if explanation := lacks.explain(error):
        print(f"eagergrad run: {explanation}", file=sys.stderr)


def _search_first(folder: str) -> None:
    """Put the program's folder where Python had put the launcher's."""
    if not sys.flags.safe_path:
        sys.path[0] = folder


def _is_module(name: str) -> bool:
    try:
        return all(name.split(".")) and importlib.util.find_spec(name) is not None
    except ModuleNotFoundError as error:
        if f"{name}.".startswith(f"{error.name}."):
            return False
        raise  # one of its packages imports something that is missing


def _run_module(name: str) -> int:
    _search_first(os.getcwd())
    if not _is_module(name):
        print(f"eagergrad run: error: no module named {name}", file=sys.stderr)
        return 2
    runpy.run_module(name, run_name="__main__", alter_sys=True)
    return 0


def _run_script(path: str) -> None:
    if pkgutil.get_importer(path) is not None:  # a folder or a zip file with a __main__.py
        runpy.run_path(path, run_name="__main__")
        return
    _search_first(os.path.dirname(os.path.realpath(path)))
    # Unlike runpy's, this `__main__` outlives the script's last line, as exit handlers and threads expect.
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = os.path.abspath(path)
    loader = module.__loader__ = importlib.machinery.SourceFileLoader("__main__", module.__file__)
    exec(compile(loader.get_data(module.__file__), module.__file__, "exec", dont_inherit=True), vars(module))
