"""Each device has its own random stream. Host devices stand in for the GPUs."""

import jax
import pytest

import eagergrad as eg
from eagergrad._backend import devices
from eagergrad.utils import checkpoint

pytestmark = pytest.mark.usefixtures("host_gpus")
PLACES = ("cpu", "cuda:0", "cuda:1")


def draws():
    return [eg.rand(3, device=place).tolist() for place in PLACES]


def test_one_seed_serves_all_devices_and_their_draws_leave_each_other_alone():
    eg.manual_seed(1)  # before the GPUs' generators exist
    cpu, first, second = draws()
    assert first == second != cpu
    eg.manual_seed(1)
    eg.rand(3, device="cuda:0")
    again = draws()
    assert (again[0], again[2]) == (cpu, second) and again[1] != first
    assert eg.rand(3, device="cuda", generator=eg.Generator("cuda").manual_seed(1)).tolist() == first


def test_seeding_one_gpu_or_all():
    def seeds():
        return [eg.initial_seed(), *(each.initial_seed() for each in eg.cuda.default_generators)]

    eg.manual_seed(1)
    with eg.cuda.device(1):
        eg.cuda.manual_seed(2)
        assert eg.cuda.initial_seed() == 2
    assert seeds() == [1, 1, 2]
    eg.cuda.manual_seed_all(3)
    assert seeds() == [1, 3, 3]
    assert [eg.seed()] * 3 == seeds()


def test_saving_and_restoring_states():
    states, of_arguments = eg.cuda.get_rng_state_all(), checkpoint.get_device_states(eg.ones(1, device="cuda:1"))
    before = draws()
    eg.cuda.set_rng_state_all(states)
    assert [a == b for a, b in zip(before, draws(), strict=True)] == [False, True, True]
    checkpoint.set_device_states(*of_arguments)
    assert [a == b for a, b in zip(before, draws(), strict=True)] == [False, False, True]


@pytest.mark.parametrize(
    ("options", "restored"),
    [({}, [1, 1, 1]), ({"devices": [1]}, [1, 0, 1]), ({"devices": []}, [1, 0, 0]), ({"enabled": False}, [0, 0, 0])],
)
def test_fork_rng(options, restored):
    with eg.random.fork_rng(**options):
        inside = draws()
    assert [a == b for a, b in zip(inside, draws(), strict=True)] == restored


def test_a_refused_op_draws_nothing():
    state = eg.cuda.get_rng_state()
    with pytest.raises(RuntimeError, match="cannot sample"):
        eg.multinomial(eg.ones(2, device="cuda"), 3)
    assert eg.equal(state, eg.cuda.get_rng_state())


@pytest.mark.parametrize("reentrant", [False, True])
def test_a_checkpoint_draws_the_same_mask_again(reentrant):
    x = eg.ones(64, device="cuda:1", requires_grad=True)
    y = checkpoint.checkpoint(eg.nn.functional.dropout, x, use_reentrant=reentrant)
    after = eg.cuda.get_rng_state(1)
    y.sum().backward()
    assert eg.equal(x.grad, y) and eg.equal(after, eg.cuda.get_rng_state(1))


def test_a_compiled_step_draws_what_the_eager_one_does():
    def run(step):
        eg.manual_seed(4)
        return [step(eg.zeros(3, device="cuda:1")).tolist() for _ in range(3)], draws()

    assert run(eg.compile(eg.rand_like, fullgraph=True)) == run(eg.rand_like)


def test_a_step_that_starts_the_gpu_does_not_repeat_its_numbers(monkeypatch):
    monkeypatch.setattr(devices, "before_lookup", lambda device_type: None)
    step = eg.compile(lambda: eg.rand(3, device="cuda"))
    with pytest.warns(UserWarning, match="random generator"):
        assert len({tuple(step().tolist()) for _ in range(3)}) == 3


def test_as_jax_takes_a_gpus_numbers_from_its_key():
    function, x = eg.as_jax(eg.rand_like), jax.numpy.zeros(3)
    first, again, other = (function(x, key=jax.random.key(seed)).tolist() for seed in (0, 0, 1))
    assert first == again != other


def test_pytorchs_numbers_are_the_cpus_on_any_device(monkeypatch):
    with eg.random.fork_rng():
        monkeypatch.setenv("EAGERGRAD_RNG", "pytorch")
        eg.manual_seed(5)
        on_cpu = [eg.rand(3).tolist() for _ in PLACES]
        eg.manual_seed(5)
        assert draws() == on_cpu
