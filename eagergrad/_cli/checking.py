"""`eagergrad check`: run the checks of a file or the sweep, and print what they found."""

from __future__ import annotations

import argparse
import contextlib
import functools
import json
import os
import shutil
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TextIO

import eagergrad
from eagergrad._backend import devices
from eagergrad._cli import process
from eagergrad._runtime import queue
from eagergrad._samples.rows import Row
from eagergrad.check import _drawing, _files
from eagergrad.check._compare import Tolerance
from eagergrad.check._examination import Examination
from eagergrad.check._files import UsageError
from eagergrad.check._pytorch_process import PyTorchProcess
from eagergrad.check._report import PYTORCH
from eagergrad.check._subject import Subject
from eagergrad.check._sweep import Sweep, rows_matching

_EXIT = {"ok": 0, "mismatch": 1, "error": 2}
_PICTURES = (".svg", ".png", ".pdf")
_BAR = 30


@queue.always_compiling()
def execute(arguments: argparse.Namespace) -> int:
    process.keep_kernels()
    with _results_stream(arguments.json) as out:
        try:
            result = _check_file(arguments, out) if arguments.target is not None else _sweep(arguments, out)
        except (Exception, SystemExit) as error:
            result = _failure(error, "eagergrad check")
        if arguments.json:
            print(json.dumps(result, indent=2, allow_nan=False), file=out)
    return _EXIT[result["status"]]


@contextlib.contextmanager
def _results_stream(is_json: bool) -> Iterator[TextIO]:
    """Whatever the user's code prints must stay out of the JSON."""
    out = sys.stdout
    with contextlib.redirect_stdout(sys.stderr if is_json else out):
        yield out


def _failure(error: BaseException, who: str) -> dict[str, Any]:
    """Say why something could not run. The traceback of an error in the user's code starts at their first frame."""
    message, details = str(error), None
    if not isinstance(error, UsageError):
        frames = error.__traceback__
        while frames is not None and str(frames.tb_frame.f_globals.get("__name__")).startswith(("eagergrad.", "jax.")):
            frames = frames.tb_next
        details = "".join(traceback.format_exception(type(error), error, frames))
        message = f"{type(error).__name__}: {error}"
    print(f"{who}: could not run:" + (f" {message}" if details is None else f"\n{details}"), file=sys.stderr)
    return {"status": "error", "ok": False, "error": message, "traceback": details}


def _device(name: str | None) -> devices.device | None:
    try:
        return None if name is None else devices.resolve(name)
    except RuntimeError as error:
        raise UsageError(str(error)) from None


def _check_file(arguments: argparse.Namespace, out: TextIO) -> dict[str, Any]:
    path, _, only = arguments.target.partition("::")
    device, source = _device(arguments.device), os.path.abspath(path)
    if not os.path.isfile(path):
        raise UsageError(f"no such file: {path}")
    draw = arguments.graph and _painter(arguments.graph, source)
    results: dict[str, Any] = {}
    without_port: list[str] = []
    drawn: dict[str, Examination] = {}
    with contextlib.nullcontext() if arguments.only else PyTorchProcess() as pytorch:
        process.stand_in_for_pytorch(strict=False)
        devices.set_default_device(device)
        sys.argv = [path]
        _files.seed_all(eagergrad, arguments.seed)
        for name, check in _files.checks_in(_files.load(path), only or None).items():
            try:
                _files.seed_all(eagergrad, arguments.seed)
                fn, inputs, port = _files.unpack(name, check())
                if arguments.only and port is None:
                    without_port.append(name)
                    continue
                subject = _subject(name, fn, inputs, port, arguments.seed, device)
                examination = Examination(subject, arguments.order, Tolerance(arguments.rtol, arguments.atol))
                others = {PYTORCH: functools.partial(pytorch.results, source, name)} if pytorch else {}
                report = examination.report(others, port, differentiates=not arguments.only)
            except (Exception, SystemExit) as error:
                results[name] = _failure(error, name)
                continue
            results[name] = report.as_dict()
            if draw:
                drawn[name] = examination
            if not arguments.json:
                print(f"{name}: {report}\n", file=out, flush=True)
    if not results:
        raise UsageError(f"--only port found no port: {', '.join(without_port)} must return (fn, inputs, port)")
    if drawn:
        draw(_drawing.dot(drawn))
    statuses = [result["status"] for result in results.values()]
    if not arguments.json:
        passed, mismatched, failed = (statuses.count(status) for status in _EXIT)
        print(f"{passed} ok, {mismatched} mismatched, {failed} could not run", file=out)
    status = max(statuses, key=_EXIT.__getitem__)
    return {"status": status, "ok": status == "ok", "file": path, "checks": results}


def _subject(name: str, *parts: Any) -> Subject:
    try:
        return Subject.checked(*parts)
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} must return (fn, inputs) or (fn, inputs, port), and {error}") from None


def _painter(target: str, source: str) -> Callable[[str], None]:
    """What writes Graphviz source to `target`. It is asked for first, so that a bad target fails at once."""
    path, suffix = os.path.abspath(target), os.path.splitext(target)[1].lower()
    if not os.path.isdir(os.path.dirname(path)) or os.path.isdir(path):
        raise UsageError(f"cannot write the graph to {target}: it must name a file in a folder that exists")
    if suffix == ".py" or path == source:
        raise UsageError(f"--graph would overwrite Python code: {target}")
    if suffix in _PICTURES and shutil.which("dot") is None:
        raise UsageError(f"a {suffix} graph needs Graphviz's `dot` program. Install it, or ask for a .dot file")

    def draw(graph: str) -> None:
        picture = graph.encode()
        if suffix in _PICTURES:
            picture = subprocess.run(
                ["dot", f"-T{suffix[1:]}"], input=picture, stdout=subprocess.PIPE, check=True
            ).stdout
        with open(path, "wb") as file:
            file.write(picture)

    return draw


def _sweep(arguments: argparse.Namespace, out: TextIO) -> dict[str, Any]:
    device = _device(arguments.device or devices.accelerator_type()) or devices.CPU
    for pattern in arguments.only or ():
        if not rows_matching([pattern]):
            raise UsageError(f"no built-in op matches {pattern!r}")
    tolerance = Tolerance(arguments.rtol, arguments.atol)
    sweep = Sweep(device, tolerance, arguments.order, arguments.seed, arguments.every_sample)
    for row in _with_progress(rows_matching(arguments.only or [])):
        try:
            sweep.check(row)
        except KeyboardInterrupt:  # it takes minutes, so say what it has found so far
            sweep.errors[row.name] = "interrupted; the ops from here on were not checked"
            break
    if not arguments.json:
        print(sweep, file=out)
    return sweep.as_dict()


def _with_progress(rows: Sequence[Row]) -> Iterator[Row]:
    """A bar on standard error: redrawn in a terminal, and a line for each tenth in a log."""
    is_terminal = sys.stderr.isatty()

    def show(done: int, name: str) -> None:
        bar = f"[{'#' * (_BAR * done // len(rows)):.<{_BAR}}] {done}/{len(rows)} {name}"
        if is_terminal:
            print(f"\r{bar:<79.79}", end="" if name else "\n", file=sys.stderr, flush=True)
        elif 10 * done // len(rows) != 10 * (done - 1) // len(rows):
            print(bar, file=sys.stderr, flush=True)

    for done, row in enumerate(rows):
        show(done, row.name)
        yield row
    show(len(rows), "")
