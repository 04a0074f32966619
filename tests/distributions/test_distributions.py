import importlib
import itertools
import pkgutil

import numpy as np
import pytest
import torch
from scipy import stats
from side_by_side import matches_pytorch, outcome

import eagergrad as eg

D = eg.distributions


def covariance(T, b):
    return b.unsqueeze(-1) * b.unsqueeze(-2) + T.eye(3, dtype=b.dtype)


# `a` is real and `b` is positive; both have the shape (2, 3).
FAMILIES = {
    "Normal": lambda T, D, a, b: D.Normal(a, b),
    "Bernoulli": lambda T, D, a, b: D.Bernoulli(logits=a),
    "Bernoulli-probs": lambda T, D, a, b: D.Bernoulli(b / 4),
    "Categorical": lambda T, D, a, b: D.Categorical(logits=a),
    "Categorical-probs": lambda T, D, a, b: D.Categorical(b),
    "MultivariateNormal": lambda T, D, a, b: D.MultivariateNormal(a, covariance(T, b)),
    "MultivariateNormal-precision": lambda T, D, a, b: D.MultivariateNormal(a[0], precision_matrix=covariance(T, b)),
    "MultivariateNormal-tril": lambda T, D, a, b: D.MultivariateNormal(a, scale_tril=covariance(T, b[0]).tril()),
    "OneHotCategorical": lambda T, D, a, b: D.OneHotCategorical(logits=a),
    "Multinomial": lambda T, D, a, b: D.Multinomial(5, b),
    "Uniform": lambda T, D, a, b: D.Uniform(-b, b + a * a),
    "Uniform-narrow": lambda T, D, a, b: D.Uniform(b / 8, b / 8 + a.sigmoid()),
    "Exponential": lambda T, D, a, b: D.Exponential(b),
    "Laplace": lambda T, D, a, b: D.Laplace(a, b),
    "Cauchy": lambda T, D, a, b: D.Cauchy(a, b),
    "Gumbel": lambda T, D, a, b: D.Gumbel(a, b),
    "HalfNormal": lambda T, D, a, b: D.HalfNormal(b),
    "LogNormal": lambda T, D, a, b: D.LogNormal(a, b / 8),
    "Gamma": lambda T, D, a, b: D.Gamma(b, a.exp()),
    "Chi2": lambda T, D, a, b: D.Chi2(b),
    "Beta": lambda T, D, a, b: D.Beta(b, a.exp()),
    "Dirichlet": lambda T, D, a, b: D.Dirichlet(b),
    "StudentT": lambda T, D, a, b: D.StudentT(b + 8, a, b),
    "Poisson": lambda T, D, a, b: D.Poisson(b),
    "Binomial": lambda T, D, a, b: D.Binomial(5, logits=a),
    "Independent": lambda T, D, a, b: D.Independent(D.Normal(a, b), 1),
    "Mixture": lambda T, D, a, b: D.MixtureSameFamily(D.Categorical(b), D.Normal(a, b)),
    "Transformed": lambda T, D, a, b: D.TransformedDistribution(
        D.Normal(a, 0.5), [D.SoftplusTransform(), D.AffineTransform(a, -b), D.SigmoidTransform()]
    ),
    "Transformed-events": lambda T, D, a, b: D.TransformedDistribution(
        D.Normal(a[0], 0.5), D.ComposeTransform([D.TanhTransform(), D.AffineTransform(0.0, b, event_dim=1)])
    ),
    "ContinuousBernoulli": lambda T, D, a, b: D.ContinuousBernoulli(logits=a),
    "ContinuousBernoulli-even": lambda T, D, a, b: D.ContinuousBernoulli(0.5 + a / 2000),
    "FisherSnedecor": lambda T, D, a, b: D.FisherSnedecor(b, 3 + a.exp()),
    "GeneralizedPareto": lambda T, D, a, b: D.GeneralizedPareto(a, b, a * (b > 1)),
    "Geometric": lambda T, D, a, b: D.Geometric(b / 4),
    "HalfCauchy": lambda T, D, a, b: D.HalfCauchy(b),
    "InverseGamma": lambda T, D, a, b: D.InverseGamma(b, a.exp()),
    "Kumaraswamy": lambda T, D, a, b: D.Kumaraswamy(b, a.exp()),
    "LKJCholesky": lambda T, D, a, b: D.LKJCholesky(4, b[0]),
    "LogisticNormal": lambda T, D, a, b: D.LogisticNormal(a, b / 2),
    "LowRank": lambda T, D, a, b: D.LowRankMultivariateNormal(a, a.T * b.T, b[0]),
    "NegativeBinomial": lambda T, D, a, b: D.NegativeBinomial(b, logits=a),
    "Pareto": lambda T, D, a, b: D.Pareto(a.exp(), b),
    "RelaxedBernoulli": lambda T, D, a, b: D.RelaxedBernoulli(b[0, 0], logits=a),
    "RelaxedOneHotCategorical": lambda T, D, a, b: D.RelaxedOneHotCategorical(b[0, 0], logits=a),
    "VonMises": lambda T, D, a, b: D.VonMises(a, b),
    "Weibull": lambda T, D, a, b: D.Weibull(a.exp(), b),
    "Wishart": lambda T, D, a, b: D.Wishart(b[:, 0] + 3, covariance(T, b)),
    "Wishart-precision": lambda T, D, a, b: D.Wishart(5, precision_matrix=covariance(T, b[0])),
}
# PyTorch's results for these are not the distribution's. Other tests check them.
WRONG_IN_PYTORCH = {("Kumaraswamy", "mode"), ("LKJCholesky", "sample"), ("Wishart", "kl"), ("Wishart-precision", "kl")}
DRAWS = 4000


def make(T, name, seed=0):
    rng = np.random.default_rng(seed)
    leaves = [T.tensor(each, requires_grad=True) for each in (rng.normal(size=(2, 3)), rng.uniform(0.5, 3, (2, 3)))]
    return FAMILIES[name](T, T.distributions, *leaves), leaves


def public_bases(instance):
    return [cls.__name__ for cls in type(instance).__mro__ if cls.__name__[0] != "_" and cls.__name__ != "Generic"]


def observe(T, name, quantity, points, differentiates):
    distribution, leaves = make(T, name)
    value = T.tensor(points)
    result = {
        "log_prob": lambda: distribution.log_prob(value),
        "expanded": lambda: distribution.expand((1, *distribution.batch_shape)).log_prob(value[0]),
        "cdf": lambda: distribution.cdf(value).detach(),
        "icdf": lambda: distribution.icdf(T.tensor(0.3, dtype=T.float64)),
        "entropy": distribution.entropy,
        "support": distribution.enumerate_support,
        "kl": lambda: T.distributions.kl_divergence(distribution, make(T, name, 1)[0]),
    }.get(quantity, lambda: getattr(distribution, quantity))()
    wanted = differentiates and result.requires_grad and quantity in ("log_prob", "entropy", "kl")
    grads = T.autograd.grad(result.sum(), leaves, materialize_grads=True) if wanted else ()
    return [each.detach().numpy() for each in (result, *grads)]


@pytest.mark.parametrize("name", FAMILIES)
def test_values_and_gradients_match_pytorch(name, every_sample, request):
    if name == "GeneralizedPareto":  # PyTorch's works only in the default dtype
        request.addfinalizer(lambda: torch.set_default_dtype(torch.float32))
        torch.set_default_dtype(torch.float64)
    # All are made of ops whose gradients the op table checks, so most are differentiated only on request.
    differentiates = every_sample or name in ("Normal", "Bernoulli", "Categorical", "MultivariateNormal")
    torch.manual_seed(0)
    ours, theirs = make(eg, name)[0], make(torch, name)[0]
    traits = ("batch_shape", "event_shape", "has_rsample", "has_enumerate_support")
    assert [getattr(ours, each) for each in traits] == [getattr(theirs, each) for each in traits]
    assert list(ours.arg_constraints) == list(theirs.arg_constraints)
    assert type(ours.support).__name__ == type(theirs.support).__name__
    assert public_bases(ours) == public_bases(theirs)
    points = theirs.sample((4,)).numpy()
    for quantity in ("log_prob", "expanded", "entropy", "kl", "mean", "mode", "variance", "cdf", "icdf", "support"):
        if (name, quantity) in WRONG_IN_PYTORCH:
            continue
        try:
            expected = observe(torch, name, quantity, points, differentiates)
        except NotImplementedError:
            continue
        for got, want in zip(observe(eg, name, quantity, points, differentiates), expected, strict=True):
            assert got.shape == want.shape, quantity
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-9, err_msg=quantity)


@pytest.mark.parametrize("name", [name for name in FAMILIES if (name, "sample") not in WRONG_IN_PYTORCH])
def test_samples_are_distributed_as_pytorchs(name):
    """The two-sample Kolmogorov-Smirnov distance, which chance takes past 0.05 once in ten thousand."""
    eg.manual_seed(0)
    torch.manual_seed(0)
    ours, theirs = (make(T, name)[0].sample((DRAWS,)).numpy() for T in (eg, torch))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    columns = [np.c_[each.reshape(DRAWS, -1), each.reshape(DRAWS, -1).sum(1).round(6)] for each in (ours, theirs)]
    for mine, other in zip(*(np.sort(each, 0).T for each in columns), strict=True):
        assert np.abs(mine.searchsorted(other, "right") - other.searchsorted(other, "right")).max() < 0.05 * DRAWS


@pytest.mark.parametrize("name", ["Normal", "MultivariateNormal", "Gamma", "ContinuousBernoulli"])
def test_rsample_estimates_the_gradient_of_the_mean(name):
    eg.manual_seed(0)
    distribution, leaves = make(eg, name)
    exact = eg.autograd.grad(distribution.mean.sum(), leaves, retain_graph=True, materialize_grads=True)
    estimate = eg.autograd.grad(distribution.rsample((DRAWS,)).sum() / DRAWS, leaves, materialize_grads=True)
    for got, want in zip(estimate, exact, strict=True):
        np.testing.assert_allclose(got.numpy(), want.numpy(), rtol=0.05, atol=0.05)


def test_impossible_categories_add_nothing_or_infinity():
    masked, even = D.Categorical(logits=eg.tensor([0.0, 0.0, -eg.inf])), D.Categorical(eg.ones(3))
    assert masked.entropy().item() == pytest.approx(np.log(2))
    assert D.kl_divergence(masked, even).item() == pytest.approx(np.log(1.5))
    assert D.kl_divergence(even, masked).item() == eg.inf


def test_a_registered_divergence_wins_for_its_subclass_only():
    class Narrow(D.Normal):
        pass

    D.register_kl(Narrow, D.Normal)(lambda p, q: eg.tensor(7.0))
    assert [D.kl_divergence(cls(0.0, 1.0), Narrow(0.0, 1.0)).item() for cls in (Narrow, D.Normal)] == [7, 0]


@pytest.mark.parametrize("T", [eg, torch])
@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda T, D: D.Normal(0.0, 0.0), "Expected parameter scale.*GreaterThan"),
        (lambda T, D: D.Normal(T.nan, 1.0), "Expected parameter loc"),
        (lambda T, D: D.Normal(T.zeros(2), 1.0).log_prob(T.zeros(3)), "not broadcastable"),
        (lambda T, D: D.Normal(0.0, 1.0).log_prob(0.0), "must be a Tensor"),
        (lambda T, D: D.Bernoulli(0.5, 0.0), "but not both"),
        (lambda T, D: D.Bernoulli(0.5).log_prob(T.tensor(0.5)), "within the support"),
        (lambda T, D: D.Categorical(T.tensor([-1.0, 2.0])), "Simplex"),
        (lambda T, D: D.Categorical(T.ones(2)).log_prob(T.tensor(2)), "within the support"),
        (lambda T, D: D.MultivariateNormal(T.zeros(2), -T.eye(2)), "PositiveDefinite"),
        (lambda T, D: D.MultivariateNormal(T.zeros(2), T.eye(2)).log_prob(T.zeros(3)), "must match event_shape"),
        (lambda T, D: D.Geometric(0.0), "to be positive"),
        (lambda T, D: D.LKJCholesky(1), "greater than or equal to 2"),
        (lambda T, D: D.Wishart(1.0, T.eye(2)), "greater than ndim - 1"),
        (lambda T, D: D.LowRankMultivariateNormal(T.zeros(2), T.ones(3, 1), T.ones(2)), "shape 2 x m"),
        (lambda T, D: D.Pareto(2.0, 1.0).log_prob(T.tensor(1.0)), "within the support"),
    ],
)
def test_bad_arguments(T, call, message):
    with pytest.raises(ValueError, match=message):
        call(T, T.distributions)


def test_validation_can_be_turned_off():
    assert D.Normal(0.0, -1.0, validate_args=False).entropy().isnan()


def test_a_large_vocabulary_passes_for_a_simplex():
    eg.manual_seed(0)
    assert D.Categorical((3 * eg.randn(16, 50257)).softmax(-1)).sample().shape == (16,)


def test_a_compiled_function_still_validates():
    log_prob = eg.compile(lambda scale: D.Normal(0.0, scale).log_prob(scale), fullgraph=True)
    for _ in range(3):
        assert log_prob(eg.ones(())).item() == pytest.approx(-1.4189385)
    with pytest.raises(ValueError, match="Expected parameter scale"):
        log_prob(-eg.ones(())).item()


def test_every_name_of_pytorchs_is_there():
    for module in pkgutil.iter_modules(torch.distributions.__path__):
        theirs, ours = (importlib.import_module(f"{T.__name__}.distributions.{module.name}") for T in (torch, eg))
        assert set(ours.__all__) >= set(theirs.__all__)
    assert sorted(D.__all__) == sorted(torch.distributions.__all__)


def test_lkj_correlations_all_have_the_known_marginal():
    eg.manual_seed(0)
    factors = D.LKJCholesky(4, 1.5).sample((DRAWS,))
    assert D.constraints.corr_cholesky.check(factors).all()
    for correlations in D.utils.tril_matrix_to_vec(factors @ factors.mT, -1).T:
        assert stats.kstest(correlations.numpy(), stats.beta(2.5, 2.5, -1, 2).cdf).pvalue > 1e-3


def test_the_divergence_of_wisharts_is_their_mean_log_ratio():
    eg.manual_seed(0)
    p, q = make(eg, "Wishart")[0], make(eg, "Wishart", 1)[0]
    draws = p.sample((DRAWS,))
    eg.testing.assert_close(D.kl_divergence(p, q), (p.log_prob(draws) - q.log_prob(draws)).mean(0), rtol=0.05, atol=0)


def test_the_mode_of_kumaraswamy_is_its_peak():
    distribution, grid = D.Kumaraswamy(2.0, 3.0), eg.linspace(0.01, 0.99, 981)
    assert distribution.mode.item() == pytest.approx(grid[distribution.log_prob(grid).argmax()].item(), abs=1e-3)


UNIVARIATE = [
    *("Bernoulli", "Beta", "Binomial", "ContinuousBernoulli", "Exponential", "Gamma", "Gumbel", "Laplace", "Normal"),
    *("Pareto", "Poisson", "Uniform", "Uniform-narrow"),
]


@pytest.mark.parametrize("names", [UNIVARIATE, ["LowRank", "MultivariateNormal", "MultivariateNormal-tril"]])
@matches_pytorch
def test_divergences_across_families(torch, names):
    firsts, seconds = ([make(torch, name, seed)[0] for name in names] for seed in (0, 1))
    for p, q in itertools.product(firsts, seconds):
        result = outcome(torch.distributions.kl_divergence, p, q)
        yield type(p).__name__, type(q).__name__, result if isinstance(result, type) else result.detach()


@pytest.mark.parametrize("name", ["Normal", "Gamma", "Exponential", "Bernoulli", "ContinuousBernoulli", "Wishart"])
def test_the_natural_parameters_give_the_entropy(name):
    distribution, leaves = make(eg, name)
    general, special = D.ExponentialFamily.entropy(distribution), distribution.entropy()
    eg.testing.assert_close(general, special)
    grads = [
        eg.autograd.grad(each.sum(), leaves, retain_graph=True, materialize_grads=True) for each in (general, special)
    ]
    eg.testing.assert_close(*grads)


@matches_pytorch
def test_a_subclass_expands_its_own_state(torch):
    class Shifted(torch.distributions.Normal):
        def __init__(self, shift):
            self.shift = shift
            super().__init__(shift + 1, 1.0)

        @torch.distributions.utils.lazy_property
        def doubled(self):
            return 2 * self.loc

        def expand(self, batch_shape, _instance=None):
            new = self._get_checked_instance(Shifted, _instance)
            new.shift = self.shift.expand(batch_shape)
            return super().expand(batch_shape, new)

    class Unit(torch.distributions.Normal):
        def __init__(self):
            super().__init__(0.0, 1.0)

    yield outcome(Unit().expand, (2,))
    small = Shifted(torch.ones(2))
    yield small.doubled
    large = small.expand((3, 2))
    yield large.shift, large.doubled, large.scale


@matches_pytorch
def test_an_ambiguous_divergence_warns(torch):
    class Narrow(torch.distributions.Normal):
        pass

    torch.distributions.register_kl(Narrow, torch.distributions.Normal)(lambda p, q: 1)
    torch.distributions.register_kl(torch.distributions.Normal, Narrow)(lambda p, q: 2)
    with pytest.warns(RuntimeWarning, match="Ambiguous"):
        yield torch.distributions.kl_divergence(Narrow(0.0, 1.0), Narrow(0.0, 1.0))
