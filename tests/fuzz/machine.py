"""Runs a generated program in one framework. Only public API is used, so PyTorch runs the very same code.

A program is a list of steps, and a step is an action, a grad mode and a few bytes. The action spends
the bytes on choosing its operands among the tensors made so far, and its other arguments, so every
program is valid and stays so while Hypothesis shrinks it.

Compiling kernels is what costs time. So any view may be made and looked at, but only tensors of a
few shapes take part in arithmetic, and each further shape would multiply the number of kernels.
"""

import contextlib
import itertools
import math
from typing import NamedTuple

import numpy as np

COMPUTED_SHAPES = {(), (2,), (2, 2)}
MAX_NUMEL = 8
ACTIONS = {}
WEIGHTS = {}


class Step(NamedTuple):
    action: str
    mode: str  # "grad", "no_grad" or "inference"
    choices: bytes


class Skip(Exception):
    """The step has no suitable operands, or PyTorch is no reference for it."""


def action(weight):
    def register(function):
        ACTIONS[function.__name__], WEIGHTS[function.__name__] = function, weight
        return function

    return register


def numbers(shape, seed):
    """Distinct values between -1.5 and 1.5, none near zero."""
    count = math.prod(shape)
    return ((0.5 + (np.arange(count) * 0.37 + seed * 0.113) % 1) * (-1) ** (np.arange(count) + seed)).reshape(shape)


def addresses(tensor):
    """Where each element starts, in bytes."""
    places = itertools.product(*map(range, tensor.shape))
    steps = [stride * tensor.element_size() for stride in tensor.stride()]
    return [tensor.data_ptr() + sum(map(math.prod, zip(place, steps, strict=True))) for place in places]


def overlaps_itself(tensor):
    return len(set(addresses(tensor))) < tensor.numel()


def same_storage(first, second):
    return first.untyped_storage().data_ptr() == second.untyped_storage().data_ptr()


def is_computable(tensor):
    return tuple(tensor.shape) in COMPUTED_SHAPES


class Machine:
    def __init__(self, torch):
        self.torch = torch
        self.matrix = torch.tensor(numbers((2, 2), 0), requires_grad=True)
        self.vector = torch.tensor(numbers((2,), 1), requires_grad=True)
        self.leaves = [self.matrix, self.vector]
        self.pool = [self.matrix, self.vector, torch.tensor(numbers((2, 2), 2)), self.matrix.clone()]
        self.with_grad = list(self.leaves)  # those whose `.grad` is compared
        self.saved = []  # operands that a node may have saved
        self.arrays = []  # of NumPy, on the memory of tensors
        self.trace = []  # the program as Python, for the report of a difference

    def run(self, step):
        """Returns what the step showed, if anything."""
        self._choices = itertools.cycle(step.choices)
        self.mode = step.mode
        modes = {"grad": contextlib.nullcontext, "no_grad": self.torch.no_grad, "inference": self.torch.inference_mode}
        with modes[step.mode]():
            return ACTIONS[step.action](self)

    def choose(self, options):
        if not options:
            raise Skip
        return options[next(self._choices) % len(options)]

    def pick(self, suits=lambda tensor: True):
        """A tensor made earlier. Recent ones are likelier, which makes for longer chains."""
        candidates = [tensor for tensor in reversed(self.pool) if suits(tensor)]
        return self.choose(candidates[:2] + candidates)

    def name(self, tensor):
        return next((f"t{index}" for index, each in enumerate(self.pool) if each is tensor), None)

    def do(self, code, **values):
        """Run a line of Python on tensors of the pool. The new tensors that it gives join the pool."""
        shown = {key: self.name(value) or repr(value) for key, value in values.items()}
        self.trace.append(f"[{self.mode}] {code}  # {', '.join(f'{key}={text}' for key, text in shown.items())}")
        names = {"torch": self.torch, "constant": self.constant, **values}
        if " = " in code or " += " in code:
            return exec(code, names)
        result = eval(code, names)
        for each in result if isinstance(result, tuple) else (result,):
            if isinstance(each, self.torch.Tensor) and self.name(each) is None:
                self.trace[-1] += f" -> t{len(self.pool)}"
                self.pool.append(each)
        return result

    def constant(self, values):
        with self.torch.inference_mode(False):
            return self.torch.tensor(values)

    def cotangent(self, tensor):
        values = numbers(tuple(tensor.shape), 5)
        return self.constant(values + 1j * numbers(tuple(tensor.shape), 6) if tensor.is_complex() else values)

    def state(self):
        """Everything that can be asked without side effects in PyTorch, where `grad_fn` and `is_leaf` have some."""
        facts, values = {}, {}
        for index, tensor in enumerate(self.pool):
            name = f"t{index}"
            values[name] = tensor.detach().tolist()
            facts[name] = {
                "geometry": (tuple(tensor.shape), tensor.stride(), tensor.storage_offset()),
                "bits": (tensor.is_conj(), tensor.is_neg()),
                "version": None if tensor.is_inference() else tensor._version,
                "requires_grad": tensor.requires_grad,
                "base": self.name(tensor._base) if tensor._is_view() else False,
            }
        for index, array in enumerate(self.arrays):
            facts[f"a{index}"], values[f"a{index}"] = array.shape, array.tolist()
        return facts, values
