"""A call that the interpreter gives up on while it runs is compiled."""

import eagergrad as eg


def test_a_gather_from_no_elements():
    assert eg.nn.functional.adaptive_max_pool2d(eg.ones(0, 2, 4, 4), 2).shape == (0, 2, 2, 2)
