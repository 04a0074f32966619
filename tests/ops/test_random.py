"""Random sampling. The stream is not PyTorch's, so samples are judged by their distribution, from fixed seeds."""

import numpy as np
import pytest
from scipy import stats
from side_by_side import matches_pytorch, outcome

import eagergrad as eg

COUNT = 20_000
UNLIKELY = 1e-4


@pytest.fixture(autouse=True)
def seeded():
    eg.manual_seed(0)


def many(value=0.0):
    return eg.full((COUNT,), value)


CONTINUOUS = {
    "rand": (lambda: eg.rand(COUNT), stats.uniform()),
    "randn": (lambda: eg.randn(COUNT), stats.norm()),
    "randn in double": (lambda: eg.randn(COUNT, dtype=eg.float64), stats.norm()),
    "complex randn": (lambda: eg.randn(COUNT, dtype=eg.complex64).imag, stats.norm(0, 0.5**0.5)),
    "normal": (lambda: eg.normal(many(2.0), 3), stats.norm(2, 3)),
    "uniform_": (lambda: many().uniform_(-2, 5), stats.uniform(-2, 7)),
    "log_normal_": (lambda: many().log_normal_(0.5, 2), stats.lognorm(2, scale=np.exp(0.5))),
    "exponential_": (lambda: many().exponential_(4), stats.expon(scale=0.25)),
    "cauchy_": (lambda: many().cauchy_(1, 2), stats.cauchy(1, 2)),
}
WEIGHTS = np.array([1.0, 0.0, 2.0, 5.0])
CATEGORICAL = stats.rv_discrete(values=(range(4), WEIGHTS / 8))
DISCRETE = {
    "randint": (lambda: eg.randint(-3, 4, (COUNT,)), stats.randint(-3, 4)),
    "random_": (lambda: many().random_(5), stats.randint(0, 5)),
    "bernoulli": (lambda: eg.bernoulli(many(0.3)), stats.bernoulli(0.3)),
    "bernoulli_": (lambda: many().bernoulli_(0.9), stats.bernoulli(0.9)),
    "geometric_": (lambda: many().geometric_(0.2), stats.geom(0.2)),
    **{f"poisson {r}": (lambda r=r: eg.poisson(many(r)), stats.poisson(r)) for r in (0.5, 9.5, 10.0, 4000.0)},
    **{
        f"binomial {n} {p}": (lambda n=n, p=p: eg.binomial(many(float(n)), many(p)), stats.binom(n, p))
        for n, p in ((3, 0.5), (40, 0.9), (20, 0.5), (1000, 0.75))
    },
    "multinomial": (lambda: eg.multinomial(eg.tensor(WEIGHTS), COUNT, True), CATEGORICAL),
    "first of a multinomial": (lambda: eg.tensor(WEIGHTS).expand(COUNT, 4).multinomial(2)[:, 0], CATEGORICAL),
}


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name):
    draw, distribution = CONTINUOUS[name]
    assert stats.kstest(draw().numpy(), distribution.cdf).pvalue > UNLIKELY


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name):
    draw, distribution = DISCRETE[name]
    values = draw().numpy()
    assert (distribution.pmf(values) > 0).all()
    # Spread over each value's step of the distribution function, exact samples are uniform.
    spread = distribution.cdf(values) - distribution.pmf(values) * np.random.default_rng(0).random(COUNT)
    assert stats.kstest(spread, "uniform").pvalue > UNLIKELY


def test_neighbours_and_successive_draws_are_uncorrelated():
    first, second = eg.rand(COUNT).numpy(), eg.rand(COUNT).numpy()
    for a, b in ((first, second), (first[1:], first[:-1]), (first[1:], second[:-1])):
        assert stats.pearsonr(a, b).pvalue > UNLIKELY


def test_permutations_are_equally_likely():
    counts = np.unique([eg.randperm(3).tolist() for _ in range(600)], axis=0, return_counts=True)[1]
    assert len(counts) == 6
    assert stats.chisquare(counts).pvalue > UNLIKELY


def test_sampling_without_replacement_never_repeats():
    chosen = eg.tensor(WEIGHTS).expand(50, 4).multinomial(3).numpy()
    assert (np.sort(chosen) == [0, 2, 3]).all()


@pytest.mark.parametrize("dtype", [eg.float16, eg.bfloat16])
def test_half_precision_samples_stay_below_one(dtype):
    values = eg.rand(COUNT, dtype=dtype)
    assert 0 <= values.min().item() < 0.01 < 0.99 < values.max().item() < 1


@matches_pytorch
def test_seeds_and_states_repeat_a_stream(torch):
    torch.manual_seed(7)
    first, state, second = torch.rand(3), torch.get_rng_state(), torch.rand(3)
    assert not torch.equal(first, second)
    torch.set_rng_state(state)
    assert torch.equal(torch.rand(3), second)
    torch.manual_seed(7)
    assert torch.equal(torch.rand(3), first)
    yield torch.initial_seed()


@matches_pytorch
def test_a_generator_leaves_the_default_stream_alone(torch):
    state = torch.get_rng_state()
    draws = [torch.rand(3, generator=torch.Generator().manual_seed(seed)) for seed in (1, 1, 2)]
    assert torch.equal(draws[0], draws[1])
    assert not torch.equal(draws[0], draws[2])
    assert torch.equal(torch.get_rng_state(), state)


@matches_pytorch
def test_bad_parameters_are_refused(torch):
    x = torch.ones(3)
    yield outcome(x.uniform_, 2, 1), outcome(x.normal_, 0, -1), outcome(x.exponential_, 0), outcome(x.geometric_, 1.5)
    yield (
        outcome(x.bernoulli_, 2),
        outcome(torch.bernoulli, x * 2),
        outcome(torch.poisson, -x),
        outcome(torch.normal, x, -x),
    )
    yield outcome(x.multinomial, 4), outcome((x * 0).multinomial, 1), outcome(torch.rand, 2, dtype=torch.int64)
    yield outcome(torch.randint, 300, (2,), dtype=torch.uint8), x


def test_low_rank_factors_rebuild_a_matrix_of_that_rank():
    a = eg.randn(8, 2, dtype=eg.float64) @ eg.randn(2, 5, dtype=eg.float64)
    for factorise, expected in ((eg.svd_lowrank, a), (eg.pca_lowrank, a - a.mean(0))):
        u, s, v = factorise(a, q=2)
        np.testing.assert_allclose(((u * s) @ v.T).numpy(), expected.numpy(), atol=1e-10)
