"""Pruning, beside PyTorch."""

import copy
import pickle

import pytest
from side_by_side import matches_pytorch, outcome, sample


def pruning(torch):
    return __import__(f"{torch.__name__}.nn.utils.prune", fromlist=["remove"])


def layer(torch, seed=0):
    conv = torch.nn.Conv1d(3, 4, 2, dtype=torch.float64)
    conv.load_state_dict({"weight": sample(torch, 4, 3, 2, seed=seed), "bias": sample(torch, 4, seed=seed)})
    return conv


STEPS = {
    "identity": lambda T, P, m: P.identity(m, "weight"),
    "count": lambda T, P, m: P.l1_unstructured(m, "weight", 5),
    "fraction": lambda T, P, m: P.l1_unstructured(m, "weight", 0.3, sample(T, 4, 3, 2, seed=5)),
    "rows": lambda T, P, m: P.ln_structured(m, "weight", 1, 2, 0),
    "columns": lambda T, P, m: P.ln_structured(m, "weight", 0.4, float("-inf"), -2, sample(T, 4, 3, 2, seed=6)),
    "mask": lambda T, P, m: P.custom_from_mask(m, "weight", sample(T, 4, 3, 2, seed=7) > -1),
}


@pytest.mark.parametrize("first", STEPS)
@matches_pytorch
def test_pruning_repeatedly_training_and_removing(torch, first):
    prune, module, x = pruning(torch), layer(torch), sample(torch, 2, 3, 5)
    original = module.weight
    for name in (first, "rows", "count", "columns", "mask", "fraction"):
        STEPS[name](torch, prune, module)
        (hook,) = module._forward_pre_hooks.values()
        yield module.state_dict(), module.weight, type(hook).__name__
    module(x).square().sum().backward()
    yield original.grad, len(hook), prune.is_pruned(torch.nn.Sequential(module))
    prune.remove(module, "weight")
    yield module.state_dict(), module.weight is original, prune.is_pruned(module), copy.deepcopy(module)(x)


@matches_pytorch
def test_random_pruning_takes_its_share_of_what_is_left(torch):
    prune, module = pruning(torch), layer(torch)
    prune.random_structured(module, "weight", 0.5, 0)
    yield module.weight_mask.sum((1, 2)).sort().values
    prune.random_unstructured(module, "weight", 0.25)
    yield module.weight_mask.sum()
    yield torch.equal(pickle.loads(pickle.dumps(module)).weight, module.weight)


@matches_pytorch
def test_global_pruning(torch):
    prune, modules = pruning(torch), [layer(torch), layer(torch, 1)]
    pairs = [(modules[0], "weight"), (modules[1], "weight"), (modules[1], "bias")]
    for scores in (None, {pairs[2]: torch.zeros(4, dtype=torch.float64)}):
        prune.global_unstructured(pairs, prune.L1Unstructured, importance_scores=scores, amount=0.3)
        yield [each.state_dict() for each in modules]
    yield outcome(prune.global_unstructured, pairs, prune.LnStructured, amount=1, n=2)


@matches_pytorch
def test_a_method_of_ones_own_on_a_recurrent_layer(torch):
    class EveryOther(pruning(torch).BasePruningMethod):
        PRUNING_TYPE = "unstructured"

        def compute_mask(self, t, default_mask):
            mask = default_mask.clone()
            mask.view(-1)[::2] = 0
            return mask

    rnn = torch.nn.GRU(2, 2, dtype=torch.float64)
    rnn.load_state_dict({name: sample(torch, *each.shape) for name, each in rnn.state_dict().items()})
    for _ in range(2):
        EveryOther.apply(rnn, "weight_hh_l0")
        yield rnn(sample(torch, 3, 2)), rnn._flat_weights, EveryOther().prune(sample(torch, 4))


@matches_pytorch
def test_a_refusal_changes_nothing(torch):
    prune, module = pruning(torch), layer(torch)
    yield [outcome(prune.l1_unstructured, module, "weight", amount) for amount in ("1", -1, 1.5, 25)]
    yield (
        outcome(prune.ln_structured, module, "bias", 1, 2, 0),
        outcome(prune.random_structured, module, "weight", 1, 3),
    )
    yield outcome(prune.custom_from_mask, module, "weight", torch.ones(2)), outcome(prune.remove, module, "weight")
    yield sorted(module.state_dict()), prune.is_pruned(module)
