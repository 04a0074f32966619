"""Generated programs of views, writes, aliases, mode switches, prints and backward passes, against PyTorch."""

import os

import hypothesis
import pytest
from fuzz.compare import Difference, programs, run_both
from hypothesis import HealthCheck, Phase

import eagergrad as eg
from eagergrad._autograd import inplace
from eagergrad._runtime import policy

PROGRAMS = int(os.environ.get("EAGERGRAD_FUZZ_PROGRAMS", "60"))
SEED = int(os.environ.get("EAGERGRAD_FUZZ_SEED", "0"))

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def search(count, phases, run=run_both):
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
        run(program)

    with eg.set_strict(False):  # PyTorch lets an alias change its geometry
        check()
    return ran


def test_programs_behave_as_in_pytorch():
    assert search(PROGRAMS, [Phase.generate, Phase.shrink]) >= PROGRAMS


def test_programs_behave_alike_as_they_pass_through_the_tiers(interpreted, runs, start_afresh, monkeypatch):
    monkeypatch.setattr(policy, "COMPILATION", 2 * policy.CALL)
    monkeypatch.setattr(policy, "COMPILED_STEP", policy.STEP)

    def repeat(program):
        start_afresh()
        for _ in range(6):
            run_both(program, looks_every=8)

    search(max(PROGRAMS // 200, 4), [Phase.generate], repeat)
    assert runs["interpreted"] and runs["alone"] and runs["fused"]


def test_a_dropped_version_bump_is_found(monkeypatch):
    bump_version = inplace.bump_version

    def faulty(tensor, writer):
        if not (writer == "mul_" and tensor._is_view()):
            bump_version(tensor, writer)

    monkeypatch.setattr(inplace, "bump_version", faulty)
    with pytest.raises(Difference, match="version"):
        search(1000, [Phase.generate])
