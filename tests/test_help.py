"""Every example in a docstring gives the output that it shows, and what users call most has one."""

import ast
import doctest
import inspect
import operator
import os
import pydoc
import re
import subprocess
import sys
from pathlib import Path

import pytest

import eagergrad

PACKAGE = Path(eagergrad.__file__).parent
PREDEFINED = {"torch": eagergrad, "nn": eagergrad.nn, "F": eagergrad.nn.functional}

MOST_USED = {
    "": """no_grad enable_grad set_grad_enabled inference_mode set_strict is_strict install from_jax tensor as_tensor
        from_numpy zeros ones full zeros_like arange linspace eye rand randn randint randperm multinomial manual_seed
        cat stack split chunk reshape flatten squeeze unsqueeze transpose permute sum mean std var max min argmax topk
        sort cumsum matmul bmm einsum where clamp gather index_select tril triu allclose softmax save load compile
        as_jax call_jax""",
    "Tensor": "jax backward detach item tolist numpy to view expand repeat contiguous clone masked_fill register_hook",
    "autograd": "grad Function gradcheck",
    "func": "grad vmap functional_call jacrev vjp jvp",
    "nn": """Linear Identity Conv1d Conv2d Conv3d ConvTranspose2d Embedding LayerNorm RMSNorm GroupNorm Dropout Flatten
        ReLU LeakyReLU GELU SiLU Sigmoid Tanh Softmax LogSoftmax MaxPool2d AvgPool2d AdaptiveAvgPool2d Upsample
        TransformerEncoderLayer TransformerEncoder TransformerDecoderLayer Transformer Sequential ModuleList ModuleDict
        ParameterList Parameter Module CrossEntropyLoss NLLLoss MSELoss L1Loss SmoothL1Loss HuberLoss BCELoss
        BCEWithLogitsLoss KLDivLoss BatchNorm1d BatchNorm2d RNN GRU LSTM MultiheadAttention""",
    "nn.Module": """parameters named_parameters children modules named_modules register_buffer state_dict
        load_state_dict train eval to apply zero_grad requires_grad_ register_forward_hook""",
    "nn.functional": """linear relu gelu silu softmax log_softmax dropout embedding one_hot layer_norm normalize pad
        interpolate mse_loss l1_loss binary_cross_entropy_with_logits cosine_similarity cross_entropy
        scaled_dot_product_attention conv2d max_pool2d""",
    "nn.init": "xavier_uniform_ kaiming_normal_ normal_ constant_",
    "nn.utils": "clip_grad_norm_",
    "nn.utils.rnn": "pad_sequence pack_padded_sequence",
    "optim": "SGD Adam AdamW RMSprop Adagrad LBFGS Optimizer",
    "optim.Optimizer": "zero_grad state_dict load_state_dict",
    "optim.lr_scheduler": """StepLR MultiStepLR ExponentialLR LinearLR LambdaLR CosineAnnealingLR OneCycleLR
        SequentialLR ReduceLROnPlateau""",
    "utils.checkpoint": "checkpoint",
    "utils.data": """DataLoader Dataset IterableDataset TensorDataset Subset ConcatDataset random_split default_collate
        WeightedRandomSampler""",
}
NAMES = [f"{owner}.{name}".lstrip(".") for owner, names in MOST_USED.items() for name in names.split()]


def examples_in(path):
    """Read from the source, which also has the texts that are attached at run time or hidden by a wrapper."""
    source = path.read_text(encoding="utf-8")
    for node in ast.walk(ast.parse(source)) if ">>>" in source else ():
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and re.search(r"^ *>>> ", node.value, re.M):
            yield pytest.param(node.value, path, node.lineno, id=f"{path.relative_to(PACKAGE)}:{node.lineno}")


def failures_of(text, path, line):
    test = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__", **PREDEFINED}, path.stem, path, line - 1)
    if all(example.options.get(doctest.SKIP) for example in test.examples):
        pytest.skip("every line of the example is marked +SKIP")
    report = []
    doctest.DocTestRunner(verbose=False, optionflags=doctest.NORMALIZE_WHITESPACE).run(test, out=report.append)
    return "".join(report)


def failures_in_a_new_process(text, folder):
    (folder / "example.txt").write_text(text)
    command = [sys.executable, "-m", "doctest", "example.txt"]
    environment = {**os.environ, "PYTHONPATH": str(PACKAGE.parent), "XDG_CACHE_HOME": str(folder)}
    finished = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    return f"It failed:\n{finished.stdout}{finished.stderr}" if finished.returncode else ""


@pytest.mark.parametrize(
    ("text", "path", "line"), [each for path in sorted(PACKAGE.rglob("*.py")) for each in examples_in(path)]
)
def test_example_gives_its_output(text, path, line, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    eagergrad.manual_seed(0)
    cannot_be_undone = ".install(" in text
    report = failures_in_a_new_process(text, tmp_path) if cannot_be_undone else failures_of(text, path, line)
    assert not report, report


def test_a_wrong_output_is_reported():
    assert "tensor([1., 1.])" in failures_of(">>> torch.ones(2)\ntensor([1., 2.])", Path("wrong.py"), 1)


@pytest.mark.parametrize("name", NAMES)
def test_help_shows_an_example_with_its_output(name):
    public = operator.attrgetter(name)(eagergrad)
    examples = doctest.DocTestParser().get_examples(public.__doc__ or "")
    assert any(example.want for example in examples)
    assert any(name.rpartition(".")[2] in example.source for example in examples) or name == "optim.Optimizer"
    shown = pydoc.render_doc(public, renderer=pydoc.plaintext)
    assert all(example.source.splitlines()[0] in shown for example in examples)


@pytest.mark.parametrize("name", NAMES)
def test_help_lists_only_arguments_that_exist(name):
    public = operator.attrgetter(name)(eagergrad)
    section = inspect.getdoc(public).partition("\nArgs:\n")[2].partition("\n\n")[0]
    listed = {each.strip("* ") for names in re.findall(r"^    (\S[^:]*):", section, re.M) for each in names.split(",")}
    # A constructor may hand its arguments on to that of a base class.
    functions = [base.__init__ for base in public.__mro__] if isinstance(public, type) else []
    assert listed <= {each for function in (public, *functions) for each in inspect.signature(function).parameters}
