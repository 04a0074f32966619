"""The noise behind Gamma, Beta, Dirichlet and StudentT, against its known law."""

import pytest
from scipy import special, stats

import eagergrad as eg
from eagergrad.distributions._log_gamma import log_gamma_noise


@pytest.mark.parametrize("dtype", [eg.float32, eg.float64], ids=str)
@pytest.mark.parametrize("concentration", [0.01, 0.4, 1.0, 7.0, 3000.0])
def test_its_law_and_its_gradient(concentration, dtype, tier):
    eg.manual_seed(0)
    given = eg.full((40_000,), concentration, dtype=dtype, requires_grad=True)
    logs = log_gamma_noise(given)
    assert stats.kstest(logs.detach().double().numpy(), stats.loggamma(concentration).cdf).pvalue > 1e-3
    logs.mean().backward()  # the mean is digamma(concentration)
    assert given.grad.sum().item() == pytest.approx(special.polygamma(1, concentration), rel=0.02)


def test_it_ends_for_concentrations_that_have_no_law():
    found = log_gamma_noise(eg.tensor([0.0, float("inf"), -1.0, float("nan")]))
    assert str(found.tolist()) == "[-inf, inf, nan, nan]"
