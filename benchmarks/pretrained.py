"""Load a pretrained model with transformers and generate text, in a new process with no kernel on disk."""

import importlib.util
import json
import os
import pathlib
import subprocess
import sys
import tempfile
import time

import numpy as np

from benchmarks.peers import EAGER, PYTORCH

MODEL, TOKENS = "distilbert/distilgpt2", 100
_LAUNCHERS = {PYTORCH: [], EAGER: ["-m", "eagergrad", "run"]}
# torchvision is hidden, since transformers would import it, and its build need not match PyTorch's.
_PROGRAM = f"""
import json, sys
sys.modules["torchvision"] = None
from transformers import AutoModelForCausalLM, AutoTokenizer

prompt = AutoTokenizer.from_pretrained({MODEL!r})("The capital of France is", return_tensors="pt").to(sys.argv[1])
model = AutoModelForCausalLM.from_pretrained({MODEL!r}).to(sys.argv[1])
tokens = model.generate(**prompt, min_new_tokens={TOKENS}, max_new_tokens={TOKENS}, do_sample=False)
print(json.dumps(tokens[0, -{TOKENS}:].tolist()))
"""


def _run(peer, script, device, *, is_offline=True):
    """The seconds from start to exit, the host's peak memory in MB, and the tokens."""
    command = [sys.executable, "-W", "ignore", *_LAUNCHERS[peer], script, device]
    environment = (
        os.environ | {"JAX_ENABLE_COMPILATION_CACHE": "false"} | ({"HF_HUB_OFFLINE": "1"} if is_offline else {})
    )
    began = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{MODEL}: the program fails on {peer}")
    return seconds, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10), json.loads(output)


def _one_round(script, device):
    (*theirs, expected), (*ours, found) = (_run(peer, script, device) for peer in (PYTORCH, EAGER))
    if found != expected:
        raise SystemExit(f"{MODEL}: eagergrad generates {found}, but PyTorch generates {expected}")
    return [(their, our, our / their) for their, our in zip(theirs, ours, strict=True)]


def measure(device, rounds):
    """The targets are twice PyTorch's time and 1.3 times its memory."""
    for package in ("torch", "transformers"):
        if importlib.util.find_spec(package) is None:
            return {"seconds": {EAGER: f"{package} is not installed"}}
    with tempfile.TemporaryDirectory() as folder:
        script = pathlib.Path(folder, "generate.py")
        script.write_text(_PROGRAM)
        _run(PYTORCH, script, device, is_offline=False)  # downloads the model, so that no timed run uses the network
        figures = np.median([_one_round(script, device) for _ in range(rounds)], 0).tolist()
    columns = PYTORCH, EAGER, "over PyTorch's"
    return {
        row: dict(zip(columns, each, strict=True)) for row, each in zip(("seconds", "peak MB"), figures, strict=True)
    }
