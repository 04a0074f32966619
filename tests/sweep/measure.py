"""`measure.py FOLDER [PATTERN ...]`: save each model's loss and gradients, in whichever framework `torch` is."""

import argparse
import pathlib
import re
import sys
import traceback

import numpy as np
import torch

IS_PYTORCH = "eagergrad" not in sys.modules
# These loop over the experts that were chosen, or check their labels in Python, and so cannot be one program.
READ_VALUES = {"deepseek_v3", "gpt_oss", "granitemoe", "mixtral", "olmoe", "qwen2_moe", "qwen3_moe"}
READ_VALUES |= {"switch_transformers", "hubert", "wav2vec2"}


def _catalogue():
    if IS_PYTORCH:
        _allow_torchvision_without_its_extension()
    import transformers_models
    import vision_models

    return transformers_models.MODELS | vision_models.MODELS


def _allow_torchvision_without_its_extension():
    """PyPI's build needs CUDA. Beside a CPU build of PyTorch, its import then fails for want of these two ops."""
    if torch.version.cuda is None:
        for name in ("nms", "qnms"):
            torch.library.define(f"torchvision::{name}", "(Tensor dets, Tensor scores, float iou_threshold) -> Tensor")


def _fill_weights(model):
    rng = np.random.default_rng(0)
    for name, parameter in sorted(model.named_parameters()):
        values = rng.standard_normal(tuple(parameter.shape), np.float32)
        is_matrix = parameter.ndim > 1
        values = values / np.sqrt(values[0].size) if is_matrix else 0.1 * values + name.endswith("weight")
        parameter.detach().copy_(torch.tensor(values))


def _results(make, compiles):
    model, loss_of = make()
    _fill_weights(model)

    def step():
        model.zero_grad()
        loss = loss_of(model)
        loss.backward()
        return loss.detach()

    if compiles:
        step = torch.compile(step, fullgraph=True)
        for _ in range(2):  # these calls may run eagerly, to find out which of the library's code is used
            step()
    loss = step()
    gradients = {name: each.grad.numpy() for name, each in model.named_parameters() if each.grad is not None}
    return {"loss": loss.numpy(), **gradients}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("patterns", nargs="*", default=[""])
    parser.add_argument("--compile", action="store_true")
    given = parser.parse_args()
    for name, make in _catalogue().items():
        path = given.folder / f"{name}.npz"
        if not any(re.search(pattern, name) for pattern in given.patterns) or path.exists():
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".error").unlink(missing_ok=True)
        try:
            np.savez(path, **_results(make, given.compile and name.partition("/")[2] not in READ_VALUES))
        except Exception:
            path.with_suffix(".error").write_text(traceback.format_exc())


if __name__ == "__main__":
    main()
