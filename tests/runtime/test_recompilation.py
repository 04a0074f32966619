import collections
import sys

import numpy as np
import pytest

import eagergrad as eg
from eagergrad._runtime import recompilation


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(recompilation, "_has_warned", False)
    monkeypatch.setattr(recompilation, "_shapes", collections.defaultdict(set))
    monkeypatch.setattr(recompilation, "_MOST_SHAPES", 4)


def test_changing_shapes_warn_once_with_the_op_and_the_line(impatient, compiled):
    with pytest.warns(UserWarning) as caught:
        for size in range(901, 911):
            line = eg.tensor(np.ones(size)).sinh().shape and sys._getframe().f_lineno
    (warning,) = caught
    assert f"'sinh' at {__file__}:{line} " in str(warning.message)
    assert (warning.filename, warning.lineno) == (__file__, line)


def test_changing_dtypes_do_not_warn(impatient, recwarn, compiled):
    for dtype in (np.float16, np.float32, np.float64, np.int8, np.int32):
        eg.tensor(np.ones(911, dtype)).sinh()
    assert not recwarn.list


def test_shapes_that_are_interpreted_do_not_warn(impatient, recwarn, interpreted):
    for size in range(901, 911):
        eg.tensor(np.ones(size)).sinh()
    assert not recwarn.list
