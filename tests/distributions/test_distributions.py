import numpy as np
import pytest
import torch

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
}
LACKING = {
    ("Multinomial", "entropy"),
    ("Binomial", "entropy"),
    ("Binomial", "support"),
    ("Binomial", "kl"),
    ("Gumbel", "kl"),
}
DRAWS = 4000


def make(T, name, seed=0):
    rng = np.random.default_rng(seed)
    leaves = [T.tensor(each, requires_grad=True) for each in (rng.normal(size=(2, 3)), rng.uniform(0.5, 3, (2, 3)))]
    return FAMILIES[name](T, T.distributions, *leaves), leaves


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
def test_values_and_gradients_match_pytorch(name, every_sample):
    # All are made of ops whose gradients the op table checks, so most are differentiated only on request.
    differentiates = every_sample or name in ("Normal", "Bernoulli", "Categorical", "MultivariateNormal")
    torch.manual_seed(0)
    ours, theirs = make(eg, name)[0], make(torch, name)[0]
    traits = ("batch_shape", "event_shape", "has_rsample")
    assert [getattr(ours, each) for each in traits] == [getattr(theirs, each) for each in traits]
    points = theirs.sample((4,)).numpy()
    for quantity in ("log_prob", "expanded", "entropy", "kl", "mean", "mode", "variance", "cdf", "icdf", "support"):
        try:
            expected = observe(torch, name, quantity, points, differentiates)
        except NotImplementedError:
            continue
        if (name, quantity) in LACKING:
            with pytest.raises(NotImplementedError):
                observe(eg, name, quantity, points, differentiates)
            continue
        for got, want in zip(observe(eg, name, quantity, points, differentiates), expected, strict=True):
            assert got.shape == want.shape, quantity
            np.testing.assert_allclose(got, want, rtol=1e-6, atol=1e-9, err_msg=quantity)


@pytest.mark.parametrize("name", FAMILIES)
def test_samples_are_distributed_as_pytorchs(name):
    """The two-sample Kolmogorov-Smirnov distance, which chance takes past 0.05 once in ten thousand."""
    eg.manual_seed(0)
    torch.manual_seed(0)
    ours, theirs = (make(T, name)[0].sample((DRAWS,)).numpy() for T in (eg, torch))
    assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
    columns = [np.c_[each.reshape(DRAWS, -1), each.reshape(DRAWS, -1).sum(1).round(6)] for each in (ours, theirs)]
    for mine, other in zip(*(np.sort(each, 0).T for each in columns), strict=True):
        assert np.abs(mine.searchsorted(other, "right") - other.searchsorted(other, "right")).max() < 0.05 * DRAWS


@pytest.mark.parametrize("name", ["Normal", "MultivariateNormal", "Gamma"])
def test_rsample_estimates_the_gradient_of_the_mean(name):
    eg.manual_seed(0)
    distribution, leaves = make(eg, name)
    exact = eg.autograd.grad(distribution.mean.sum(), leaves, retain_graph=True, materialize_grads=True)
    estimate = eg.autograd.grad(distribution.rsample((DRAWS,)).sum() / DRAWS, leaves)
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
