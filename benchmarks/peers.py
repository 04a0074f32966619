"""Each peer runs in a process of its own, so that none inherits another's threads, caches or memory."""

import importlib
import multiprocessing
import os
import time
from unittest import mock

from benchmarks import torch_steps

PYTORCH, EAGER, COMPILED, JIT = "PyTorch", "eagergrad", "eagergrad.compile", "jax.jit"
PEERS = (PYTORCH, "torch.compile", EAGER, COMPILED, "jax.grad", JIT)


class Missing(Exception):
    """The peer is not installed, lacks the device, or cannot run the step."""


def framework_of(peer):
    return importlib.import_module("eagergrad" if peer.startswith("eagergrad") else "torch")


def trainer(peer, problem):
    if peer.startswith("jax"):
        return importlib.import_module("benchmarks.jax_steps").trainer(problem, jitted=peer == JIT)
    return torch_steps.trainer(framework_of(peer), problem, compiled=peer.endswith("compile"))


def _serve(pipe):
    while True:
        function, arguments = pipe.recv()
        try:
            pipe.send((function(*arguments), None))
        except Exception as error:
            pipe.send((None, f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:160]}"))


class Process:
    """Calls module-level functions in a fresh interpreter."""

    def __init__(self, **environment):
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs,))
        # Several peers share an accelerator, so JAX may not reserve most of its memory.
        with mock.patch.dict(os.environ, XLA_PYTHON_CLIENT_PREALLOCATE="false", **environment):
            self._process.start()
        theirs.close()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._process.kill()
        self._process.join()

    def __call__(self, function, *arguments):
        time.sleep(0.05)  # the previous peer's worker threads spin for a moment after its last op
        try:
            self._pipe.send((function, arguments))
            result, failure = self._pipe.recv()
        except (EOFError, BrokenPipeError):
            raise Missing("its process died") from None
        if failure is not None:
            raise Missing(failure)
        return result
