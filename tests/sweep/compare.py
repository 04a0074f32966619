"""Compare the loss and gradients of tiny models of transformers, timm and torchvision with PyTorch's."""

import argparse
import pathlib
import shutil
import subprocess
import sys
import tempfile

import numpy as np

MEASURE = pathlib.Path(__file__).with_name("measure.py")
TOLERANCE = 1e-3  # of an array's norm
NOISE = 1e-6  # of the norm of all gradients: some, such as that of a bias before a norm, are only rounding errors


def _difference(ours, theirs):
    """What is wrong with one model's results, or None."""
    for who, path in ("PyTorch", theirs), ("eagergrad", ours):
        if not path.exists():
            error = path.with_suffix(".error")
            return f"fails in {who}: {error.read_text().splitlines()[-1] if error.exists() else 'its process died'}"
    found, expected = dict(np.load(ours)), dict(np.load(theirs))
    if found.keys() != expected.keys():
        return f"only one framework has gradients for {sorted(found.keys() ^ expected.keys())}"
    norms = {name: np.linalg.norm(array) for name, array in expected.items()}
    total = np.linalg.norm([norm for name, norm in norms.items() if name != "loss"])
    if not 0 < total < np.inf:
        return f"PyTorch's gradients have the norm {total}, so they show nothing"
    for name, array in expected.items():
        error = np.linalg.norm(found[name] - array)
        if found[name].shape != array.shape or not error <= TOLERANCE * norms[name] + NOISE * total:
            return f"{name} is off by {error:.2g}, and its norm is {norms[name]:.2g}"
    return None


def _compare(folder, patterns, options):
    ours, theirs = folder / "eagergrad", folder / "pytorch"
    shutil.rmtree(ours, ignore_errors=True)
    subprocess.run([sys.executable, MEASURE, theirs, *patterns], check=True)
    subprocess.run([sys.executable, "-m", "eagergrad", "run", MEASURE, ours, *patterns, *options], check=True)
    names = sorted(path.relative_to(ours).with_suffix("") for path in ours.glob("*/*"))
    differences = {name: _difference(ours / f"{name}.npz", theirs / f"{name}.npz") for name in names}
    for name, difference in differences.items():
        print(f"{name}: {difference or 'matches'}")
    matching = list(differences.values()).count(None)
    print(f"{matching} of {len(names)} models match")
    return 0 < matching == len(names)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions for the models' names (default: all)")
    parser.add_argument("--compile", action="store_true", help="compile eagergrad's step, with fullgraph=True")
    parser.add_argument("--keep", type=pathlib.Path, help="a folder for results and tracebacks; PyTorch's are reused")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        return _compare(given.keep or pathlib.Path(scratch), given.patterns, ["--compile"] * given.compile)


if __name__ == "__main__":
    sys.exit(not main())
