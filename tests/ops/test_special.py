"""The relative accuracy of the special functions that are computed here, over a wide range, against SciPy."""

import numpy as np
import pytest
from scipy import special

import eagergrad as eg

POSITIVE = np.geomspace(1e-4, 80, 200)
BOTH_SIDES = np.concatenate([-POSITIVE[::2], POSITIVE[::2]])
FUNCTIONS = {
    **{name: (getattr(special, name), BOTH_SIDES) for name in ("i0", "i0e", "i1", "i1e")},
    "erfcx": (special.erfcx, POSITIVE),
    "log_ndtr": (special.log_ndtr, -POSITIVE),
    "modified_bessel_k0": (special.k0, POSITIVE),
    "scaled_modified_bessel_k1": (special.k1e, POSITIVE),
}
PRECISIONS = pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-5)])


@PRECISIONS
@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_of_one_argument(name, dtype, tolerance):
    reference, points = FUNCTIONS[name]
    x = points.astype(dtype)
    np.testing.assert_allclose(getattr(eg.special, name)(eg.tensor(x)).numpy(), reference(x.astype(float)), tolerance)


@pytest.mark.parametrize("name", ["j0", "j1", "y0", "y1"])
def test_oscillating_bessel_functions(name):
    result = getattr(eg.special, f"bessel_{name}")(eg.tensor(POSITIVE)).numpy()
    np.testing.assert_allclose(result, getattr(special, name)(POSITIVE), rtol=1e-12, atol=1e-13)


@PRECISIONS
@pytest.mark.parametrize("n", [1, 3])
def test_polygamma_on_both_sides_of_zero(n, dtype, tolerance):
    x = BOTH_SIDES[1:-1].astype(dtype)
    np.testing.assert_allclose(eg.polygamma(n, eg.tensor(x)).numpy(), special.polygamma(n, x.astype(float)), tolerance)


@pytest.mark.parametrize("name", ["gammainc", "gammaincc"])
def test_incomplete_gamma_functions(name):
    a, x = np.geomspace(1e-2, 1e3, 30)[:, None], POSITIVE * 20
    result = getattr(eg.special, name)(eg.tensor(a), eg.tensor(x)).numpy()
    np.testing.assert_allclose(result, getattr(special, name)(a, x), rtol=1e-10, atol=1e-290)


def test_whole_powers_and_their_logarithms_are_exact():
    exponents = eg.arange(-20.0, 21.0)
    assert eg.exp2(exponents).tolist() == [2.0**each for each in range(-20, 21)]
    assert eg.equal(eg.exp2(exponents).log2(), exponents)
    assert eg.tensor([1e3, 1e6, 1e9]).log10().tolist() == [3, 6, 9]
    assert eg.ldexp(eg.tensor([2.0**-100]), eg.tensor([200])).item() == 2.0**100


def test_polar_has_the_true_gradient_for_a_negative_magnitude():
    size = eg.tensor([-2.0], requires_grad=True)
    eg.polar(size, eg.zeros(1)).real.backward()
    assert size.grad.item() == 1
