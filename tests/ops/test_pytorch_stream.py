"""Under `EAGERGRAD_RNG=pytorch`, a seed gives the numbers that it gives on PyTorch's CPU."""

import copy
import io
import warnings

import pytest
import torch as pytorch
from side_by_side import matches_pytorch

import eagergrad as eg
from eagergrad._core import random

pytestmark = pytest.mark.filterwarnings("error:EAGERGRAD_RNG")
FLOATS = ["float32", "float64", "float16", "bfloat16"]


@pytest.fixture(autouse=True)
def pytorchs_stream(monkeypatch):
    position = eg.default_generator._position()
    monkeypatch.setenv("EAGERGRAD_RNG", "pytorch")
    monkeypatch.setattr(random, "_has_warned", False)
    eg.manual_seed(7)
    pytorch.manual_seed(7)
    yield
    eg.default_generator._restart(*position)


def targets(torch, dtype):
    for size in (), (0,), (5,), (15,), (16,), (17,), (3, 16), (7, 100):
        yield torch.zeros(size, dtype=dtype)
    yield torch.zeros(6, 5, dtype=dtype).t()
    yield torch.zeros(6, 10, dtype=dtype)[1:, ::2]
    yield torch.zeros(3, 20, dtype=dtype)[1]
    yield torch.zeros(2, 3, 2, 2, dtype=dtype).to(memory_format=torch.channels_last)


@pytest.mark.parametrize("dtype", [*FLOATS, "complex64", "complex128"])
@matches_pytorch
def test_uniform_and_normal(torch, dtype):
    for target in targets(torch, getattr(torch, dtype)):
        yield torch.rand_like(target), torch.randn_like(target)
        yield target.uniform_(-0.3, 0.8)
        yield target.normal_(1, 0.5)
    yield torch.rand(3, dtype=getattr(torch, dtype)), torch.randn(2, 9, dtype=getattr(torch, dtype))


@matches_pytorch
def test_normal_around_tensors(torch):
    for size in 3, 20:
        mean, std = torch.arange(float(size)), torch.full((2, 1), 0.5)
        yield torch.normal(mean, 2.0), torch.normal(1.0, mean), torch.normal(mean, std), torch.normal(1, 2, (size,))


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int8", "int16", "int32", "int64", *FLOATS])
@matches_pytorch
def test_integers(torch, dtype):
    for target in targets(torch, getattr(torch, dtype)):
        yield target.random_().tolist(), target.random_(0, None).tolist(), torch.randint_like(target, 2).tolist()


@matches_pytorch
def test_ranges_and_permutations(torch):
    for low, high in (0, 100), (-5, 5), (0, 2**28 - 1), (0, 2**28), (-(2**40), 2**33), (-(2**63), 2**63 - 1):
        yield torch.randint(low, high, (5,)).tolist()
    yield torch.empty(3, dtype=torch.int64).random_(-(2**63), None).tolist()
    yield [torch.randperm(n) for n in (0, 1, 2, 9, 1000)], torch.randperm(5, dtype=torch.float32)


@pytest.mark.parametrize("dtype", FLOATS[:2])
@matches_pytorch
def test_other_distributions(torch, dtype):
    for target in targets(torch, getattr(torch, dtype)):
        for name, *parameters in ("exponential_", 2), ("cauchy_",), ("log_normal_", 0, 1), ("geometric_", 0.3):
            yield getattr(target, name)(*parameters)
        p = torch.rand_like(target)
        yield torch.bernoulli(p), torch.bernoulli(p, 0.3), target.bernoulli_(0.3).clone(), target.bernoulli_(p)
    weights = torch.rand(3, 9, dtype=getattr(torch, dtype))
    for each in weights, weights[0], weights.t():
        yield each.multinomial(1), each.multinomial(3), each.multinomial(1, True), each.multinomial(20, True)


@matches_pytorch
def test_dropout(torch):
    functional, x = torch.nn.functional, torch.randn(2, 3, 4, 5, requires_grad=True)
    for drop in functional.dropout, functional.dropout2d, functional.alpha_dropout, functional.feature_alpha_dropout:
        yield drop(x, 0.3, True), drop(x.transpose(1, 3), 0.6, True), drop(x, 1.0, True)
    attended = functional.scaled_dot_product_attention(x, x, x, dropout_p=0.4)
    yield attended, torch.autograd.grad(attended.sum(), x)


@matches_pytorch
def test_initialisers(torch):
    init = torch.nn.init
    for shape in (3, 4), (9, 5), (5, 9):
        for fill in init.xavier_uniform_, init.kaiming_normal_, init.trunc_normal_, init.orthogonal_:
            yield fill(torch.empty(shape))
        yield init.trunc_normal_(torch.empty(shape), 0.1, 1, 0.5, 1.2), init.sparse_(torch.empty(shape), 0.4)


@matches_pytorch
def test_layers_start_from_the_same_weights(torch):
    nn = torch.nn
    yield nn.Linear(5, 4).state_dict(), nn.Bilinear(2, 3, 4).state_dict()
    yield nn.Conv2d(2, 4, 3).state_dict(), nn.ConvTranspose1d(2, 4, 3).state_dict()
    yield nn.Embedding(7, 4, padding_idx=1).state_dict(), nn.EmbeddingBag(3, 2).state_dict()
    yield nn.LSTM(3, 4, 2, bidirectional=True, proj_size=2).state_dict(), nn.GRUCell(3, 4).state_dict()
    yield nn.MultiheadAttention(4, 2, add_bias_kv=True, kdim=3).state_dict()
    yield nn.Transformer(4, 2, 1, 1, 8, batch_first=True).state_dict()
    yield nn.utils.spectral_norm(nn.Linear(3, 4)).weight_u
    yield nn.LazyLinear(3)(torch.ones(2))
    yield nn.Linear(5, 4, device="meta").weight.shape, torch.rand(2)


@matches_pytorch
def test_splits_and_shuffles(torch):
    data = torch.utils.data
    yield [part.indices for part in data.random_split(range(10), [0.7, 0.3])]
    for generator in None, torch.Generator().manual_seed(2**40 + 1):
        for sampler in (
            data.RandomSampler(range(7), generator=generator),
            data.RandomSampler(range(7), num_samples=10, generator=generator),
            data.RandomSampler(range(7), True, 40, generator),
            data.SubsetRandomSampler([3, 5, 8, 9], generator),
            data.WeightedRandomSampler([1, 2, 3, 4], 9, generator=generator),
            data.DistributedSampler(range(7), 2, 1),
        ):
            yield list(sampler), list(sampler)
        loader = data.DataLoader(range(10), 4, shuffle=True, generator=generator)
        yield list(loader), list(loader), torch.rand(2, generator=generator)


@pytest.mark.filterwarnings("ignore:.*fork", "ignore:This DataLoader will create")
@matches_pytorch
def test_workers_draw_the_same(torch):
    options = {"shuffle": True, "num_workers": 1, "persistent_workers": True, "multiprocessing_context": "fork"}
    loader = torch.utils.data.DataLoader(range(4), 2, collate_fn=lambda rows: rows + torch.rand(1).tolist(), **options)
    yield list(loader), list(loader), torch.rand(2)


@matches_pytorch
def test_states_are_pytorchs(torch):
    for count in 0, 3, 618, 1000:
        torch.randn(count)
        state = torch.get_rng_state()
        yield state.tolist()[:5024], torch.randn(3)
        yield torch.randn(3, generator=torch.Generator().set_state(state))
        torch.set_rng_state(state)
        with torch.random.fork_rng():
            yield torch.randn(3)
    generator = torch.Generator()
    yield torch.rand(2, generator=generator), torch.rand(2, generator=copy.deepcopy(generator))
    with pytest.raises(RuntimeError, match="Invalid mt19937 state"):
        torch.set_rng_state(torch.zeros(5056, dtype=torch.uint8))


@pytest.mark.parametrize(("writer", "reader"), [(eg, pytorch), (pytorch, eg), (eg, eg)])
def test_a_saved_generator_goes_on_in_either_framework(writer, reader):
    generator, file = writer.Generator().manual_seed(3), io.BytesIO()
    writer.randn(3, generator=generator)
    writer.save(generator, file)
    loaded = reader.load(io.BytesIO(file.getvalue()), weights_only=False)
    assert reader.randn(3, generator=loaded).tolist() == pytest.approx(writer.randn(3, generator=generator).tolist())


@pytest.mark.parametrize("use_reentrant", [False, True])
@matches_pytorch
def test_a_checkpoint_draws_the_same_again(torch, use_reentrant):
    x = torch.ones(5, requires_grad=True)
    y = torch.utils.checkpoint.checkpoint(lambda x: x * torch.randn(5), x, use_reentrant=use_reentrant)
    yield torch.rand(2)
    y.sum().backward()
    yield y, x.grad, torch.randn(2)


def test_a_compiled_step_that_draws_runs_eagerly():
    step = eg.compile(lambda: eg.rand(3))
    with pytest.warns(UserWarning, match="falls back to eager.*drawn on the host"):
        assert [step().tolist() for _ in range(3)] == [pytorch.rand(3).tolist() for _ in range(3)]


def test_a_compiled_step_keeps_the_stream():
    def seeding(torch):
        torch.manual_seed(1)
        return torch.rand(3)

    doubling, step = eg.compile(lambda x: x * 2, fullgraph=True), eg.compile(lambda: seeding(eg), fullgraph=True)
    for _ in range(2):
        assert doubling(eg.rand(2)).tolist() == (pytorch.rand(2) * 2).tolist()
        assert step().tolist() == seeding(pytorch).tolist()


def test_a_draw_that_is_not_covered_warns_once_and_is_repeatable():
    rates, state = eg.full((20,), 9.0), eg.get_rng_state()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        first, later_state, second = eg.poisson(rates), eg.get_rng_state(), eg.poisson(rates)
    assert [(each.filename, "does not cover" in str(each.message)) for each in caught] == [(__file__, True)]
    assert not first.equal(second)
    for saved, expected in (state, first), (later_state, second):
        eg.set_rng_state(saved)
        assert eg.poisson(rates).equal(expected)


def test_the_variable_is_read_at_seeding(monkeypatch):
    monkeypatch.delenv("EAGERGRAD_RNG")
    assert eg.manual_seed(0).get_state().shape == (16,)
    monkeypatch.setenv("EAGERGRAD_RNG", "torch")
    with pytest.raises(ValueError, match="EAGERGRAD_RNG must be"):
        eg.manual_seed(0)
