"""Generated programs of views, writes, aliases, mode switches, prints and backward passes, against PyTorch."""

import os

import hypothesis
import pytest
from fuzz.compare import Difference, programs, run_both
from hypothesis import HealthCheck, Phase

import eagergrad as eg
from eagergrad._autograd import inplace

PROGRAMS = int(os.environ.get("EAGERGRAD_FUZZ_PROGRAMS", "60"))
SEED = int(os.environ.get("EAGERGRAD_FUZZ_SEED", "0"))

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def search(count, phases):
    """Returns how many programs ran."""
    ran = 0

    @hypothesis.seed(SEED)
    @hypothesis.settings(
        max_examples=count,
        phases=phases,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @hypothesis.given(programs)
    def check(program):
        nonlocal ran
        ran += 1
        run_both(program)

    with eg.set_strict(False):  # PyTorch lets an alias change its geometry
        check()
    return ran


def test_programs_behave_as_in_pytorch():
    assert search(PROGRAMS, [Phase.generate, Phase.shrink]) >= PROGRAMS


def test_a_dropped_version_bump_is_found(monkeypatch):
    bump_version = inplace.bump_version

    def faulty(tensor, writer):
        if not (writer == "mul_" and tensor._is_view()):
            bump_version(tensor, writer)

    monkeypatch.setattr(inplace, "bump_version", faulty)
    with pytest.raises(Difference, match="version"):
        search(1000, [Phase.generate])
