"""Real PyTorch on a checked file. It has a process of its own, since `import torch` gives eagergrad in ours.

That process runs the file and the check again. Its random stream is another, so every tensor that the function
can reach is then overwritten with the values that it has here.
"""

from __future__ import annotations

import importlib
import os
import pickle
import subprocess
import sys
import warnings
from typing import Any, NamedTuple, Self

from eagergrad._core.tensor import TensorBase
from eagergrad._redirect import Alias
from eagergrad.check import _files
from eagergrad.check._compare import Arrays, Tolerance
from eagergrad.check._passes import Results, Unavailable, summary, to_host
from eagergrad.check._pytorch import Job, results_in_pytorch
from eagergrad.check._structure import reachable, substitute
from eagergrad.check._subject import named_tensors
from eagergrad.check._tape import Run

_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"


class _Request(NamedTuple):
    path: str
    name: str
    seed: int
    stream: int  # the seed of PyTorch's own generator
    job: Job
    named: Arrays  # inputs, parameters and buffers
    others: Arrays  # other tensors, by their path from the function


class PyTorchProcess:
    def __enter__(self) -> Self:
        pipes: Any = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        # JAX is in that process only because the file may import it, and must not take an accelerator's memory.
        environment = os.environ | {"JAX_PLATFORMS": "cpu", "EAGERGRAD_REDIRECT": "0"}
        self._process: Any = subprocess.Popen([sys.executable, "-c", _SERVE, *sys.path], env=environment, **pipes)
        return self

    def __exit__(self, *exception: object) -> None:
        self._process.kill()
        self._process.communicate()

    def results(self, path: str, name: str, run: Run) -> Results:
        subject = run.subject
        named = {key: to_host(tensor) for key, tensor in subject.tensors.items()}
        others = {key: to_host(tensor) for key, tensor in reachable((subject.fn, subject.inputs), TensorBase)}
        request = _Request(path, name, subject.seed, subject.seed, Job.of(run), named, others)
        results = self._ask(request)
        if not _same(run.results, results, Tolerance(dtype=run.dtype)):
            again = self._ask(request._replace(stream=subject.seed + 1))
            if not _same(results, again, Tolerance(rtol=1e-9)):
                raise Unavailable("the results depend on random numbers that cannot be carried over to PyTorch")
        return results

    def _ask(self, request: _Request) -> Results:
        try:
            pickle.dump(request, self._process.stdin)
            self._process.stdin.flush()
            answer = pickle.load(self._process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            raise Unavailable(f"PyTorch's process ended with status {self._process.wait()}") from None
        if isinstance(answer, str):
            raise Unavailable(answer)
        return answer


def _same(ours: Results, theirs: Results, tolerance: Tolerance) -> bool:
    return not any(tolerance.differences(mine, other) for mine, other in zip(ours, theirs, strict=False))


def serve() -> None:
    """Answer requests until standard input closes."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    for stream in (0, 1):  # the file may print or read
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    warnings.simplefilter("ignore")
    try:
        torch, problem = importlib.import_module("torch"), None
    except Exception as error:
        is_absent = isinstance(error, ModuleNotFoundError) and error.name == "torch"
        torch, problem = None, "PyTorch is not installed" if is_absent else f"PyTorch does not load ({summary(error)})"
    else:
        _import_pytorch_as_eagergrad()
    files: dict[tuple[str, int], Any] = {}
    while requests.peek(1):
        request = pickle.load(requests)
        try:
            answer = problem or _compute(torch, request, files)
        except (Exception, SystemExit) as error:
            answer = f"the check does not run on PyTorch ({summary(error)})"
        pickle.dump(answer, answers)
        answers.flush()


def _import_pytorch_as_eagergrad() -> None:
    """From here on `import eagergrad` gives PyTorch. The checker's modules stay, for `pickle` to find."""
    for name in list(sys.modules):
        if name.partition(".")[0] == "eagergrad" and not name.startswith("eagergrad.check."):
            del sys.modules[name]
    Alias("eagergrad", "torch").install()


def _compute(torch: Any, request: _Request, files: dict[tuple[str, int], Any]) -> Results:
    key = request.path, request.stream
    if key not in files:
        _files.seed_all(torch, request.seed, request.stream)
        files[key] = _files.load(request.path)
    _files.seed_all(torch, request.seed, request.stream)
    fn, inputs, _ = _files.unpack(request.name, getattr(files[key], request.name)())
    leaves: dict[int, Any] = {}

    def as_leaf(tensor: Any) -> Any:
        if tensor.is_leaf and tensor._base is None:
            return tensor
        return leaves.setdefault(id(tensor), tensor.detach().clone().requires_grad_(tensor.requires_grad))

    inputs = tuple(substitute(each, torch.Tensor, as_leaf) for each in inputs)
    named = named_tensors(fn, inputs, torch.Tensor)
    if named.keys() != request.named.keys():
        raise Unavailable(f"only one framework has {sorted(named.keys() ^ request.named.keys())[0]}")
    others = [(tensor, request.others.get(path)) for path, tensor in reachable((fn, inputs), torch.Tensor)]
    pairs = [*others, *((tensor, request.named[name]) for name, tensor in named.items())]
    originals = [(tensor, tensor.data) for tensor, _ in pairs]
    try:
        for tensor, values in pairs:
            if values is not None and not tensor.is_sparse:
                is_wide = request.job.wide and (tensor.is_floating_point() or tensor.is_complex())
                dtype = torch.promote_types(tensor.dtype, torch.float64) if is_wide else tensor.dtype
                tensor.data = torch.tensor(values, dtype=dtype)
        _files.seed_all(torch, request.seed, request.stream)
        differentiated = {name: tensor for name, tensor in named.items() if tensor.requires_grad}
        return results_in_pytorch(torch, fn, inputs, differentiated, request.job)
    finally:
        for tensor, data in originals:  # a global may serve the next check too
            tensor.data = data
