"""Run the GPT-2 example on PyTorch and on eagergrad, and compare logits, losses and peak memory: `make gpt2`.

Arguments go to the example. It downloads its model and needs about 3 GB, so it is not part of `make test`.
"""

import os
import sys
import tempfile
from pathlib import Path

EXAMPLE = Path(__file__).parent.parent / "docs" / "examples" / "gpt2.py"
RTOL, MEMORY_RATIO = 1e-3, 1.5


def peak_memory(launcher, results):
    """Run the example, and return its peak resident size in MB."""
    command = [sys.executable, *launcher, str(EXAMPLE), "--top-k", "1", "--results", results, *sys.argv[1:]]
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def main():
    with tempfile.TemporaryDirectory() as folder:
        their_peak = peak_memory([], f"{folder}/theirs.pt")
        our_peak = peak_memory(["-m", "eagergrad", "run"], f"{folder}/ours.pt")
        import torch  # only now: a child's peak starts at its parent's size

        ours, theirs = torch.load(f"{folder}/ours.pt"), torch.load(f"{folder}/theirs.pt")
    errors = {}
    for name in ("logits", "losses"):
        got, expected = (torch.as_tensor(each[name], dtype=torch.float64) for each in (ours, theirs))
        errors[name] = ((got - expected) / expected).abs().max().item()
        print(f"{name}: largest relative difference {errors[name]:.1e}")
    print(f"text: {'the same' if ours['text'] == theirs['text'] else 'differs'}")
    print(f"peak memory: {our_peak:.0f} MB against PyTorch's {their_peak:.0f} MB, {our_peak / their_peak:.2f} times")
    return int(not all(error <= RTOL for error in errors.values()) or our_peak > MEMORY_RATIO * their_peak)


if __name__ == "__main__":
    sys.exit(main())
