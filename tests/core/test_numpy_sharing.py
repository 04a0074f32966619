"""Tensors and NumPy arrays on one memory, side by side with PyTorch."""

import copy
import pickle

import numpy as np
import pytest
from side_by_side import matches_pytorch, outcome

import eagergrad as eg
from eagergrad._runtime import policy

pytestmark = pytest.mark.usefixtures("tier")

LAYOUTS = {
    "whole": lambda a: a,
    "transposed": lambda a: a.T,
    "rows": lambda a: a[1:3],
    "columns": lambda a: a[:, 1::2],
    "scalar": lambda a: a[2, 1, ...],
}


@pytest.fixture(params=["snapshot", "in place"])
def reading(request, monkeypatch):
    if request.param == "in place":
        monkeypatch.setattr(policy, "MOST_SNAPSHOT_BYTES", 0)


def grid():
    return np.arange(20, dtype=np.float32).reshape(4, 5)


def in_both(program):
    import torch

    assert list(program(eg)) == list(program(torch))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_writes_show_on_both_sides(layout, reading):
    def program(torch):
        array = grid()
        tensor = torch.from_numpy(layout(array))
        earlier = [tensor * 2, tensor.clone(), tensor.flatten()[:1] + 0, copy.deepcopy(tensor), tensor.double()]
        array += 100
        yield tensor.tolist(), tensor.stride(), [each.tolist() for each in earlier]
        tensor.neg_()
        tensor[..., None][0] = 7
        yield array.tolist(), np.shares_memory(tensor.numpy(), array), pickle.loads(pickle.dumps(tensor)).tolist()

    in_both(program)


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_an_array_of_a_view_follows_the_whole_storage(layout, reading):
    def program(torch):
        tensor = torch.tensor(grid()) + 1
        twin, array = tensor.clone(), layout(tensor).numpy()
        array[...] = -1
        yield tensor.tolist(), twin.tolist(), array.strides
        tensor *= 3
        yield array.tolist(), np.asarray(tensor).base is not None, np.shares_memory(np.array(tensor), array)

    in_both(program)


@matches_pytorch
def test_which_constructors_share(torch):
    source, raw = np.zeros(3), bytearray(3)
    made = [torch.tensor(source), torch.as_tensor(source), torch.as_tensor(source, dtype=torch.float32)]
    made += [torch.asarray(source), torch.asarray(source, copy=True), torch.frombuffer(raw, dtype=torch.uint8)]
    source[:], raw[0] = 1, 1
    made[-1][2] = 9
    yield [each.tolist() for each in made], list(raw)
    yield outcome(torch.from_numpy(source).resize_, 4)


@matches_pytorch
def test_training_reaches_an_array_on_the_weights(torch):
    weight = torch.nn.Parameter(torch.zeros(3))
    weight.data.numpy()[:] = 1
    array, optimizer = weight.detach().numpy(), torch.optim.SGD([weight], lr=0.25)
    loss = (weight * weight).sum()
    array[0] = 2  # what the graph has saved changes too
    loss.backward()
    optimizer.step()
    yield array.tolist(), weight


@matches_pytorch
def test_an_overlapping_view_of_shared_memory_gives_results_their_usual_layout(torch):
    array = np.arange(9.0).reshape(3, 3) * (1 + 1j)
    x = torch.from_numpy(array)
    for view in (x[1].expand(3, 3), x[:, 1].expand(3, 3), x.view(-1)[2:7].unfold(0, 3, 1)):
        product = view * x.T
        yield product, product.stride(), (view.conj() * x).tolist()
    x[:, 1].expand(2, 3).fill_(2j)
    yield array.tolist()


def test_a_compiled_step_reads_and_writes_shared_memory():
    source, total = np.ones(3, np.float32), np.zeros(3, np.float32)
    step = eg.compile(lambda x, into: into.add_(x).sum(), fullgraph=True)
    tensors = eg.from_numpy(source), eg.from_numpy(total)
    for value in (1, 2, 3):
        source[:] = value
        step(*tensors)
    assert total.tolist() == [6] * 3


def test_a_jax_array_keeps_the_values_that_it_was_given():
    array = np.zeros(4096, np.float32)
    exported = eg.from_numpy(array).jax()
    array[:] = 1
    assert not np.asarray(exported).any()


def test_sharing_ends_with_the_last_array():
    tensor = eg.ones(3)
    array = tensor.numpy()[1:]
    tensor.add_(1)
    assert tensor._storage.value.flags
    del array
    tensor.add_(1)
    assert (tensor._storage.value.flags, tensor.tolist()) == (0, [3] * 3)


@pytest.mark.parametrize(
    "use",
    [
        lambda x, y: eg.compile(lambda: x.add_(y))(),
        lambda x, y: (x.clone(), y.clone()),
        lambda x, y: (x.jax(), y.jax()),
    ],
)
def test_any_use_notices_that_the_last_array_is_gone(use):
    written, read = eg.ones(3), eg.ones(3)
    assert (written.numpy() + read.numpy()).tolist() == [2] * 3
    use(written, read)
    assert (written._storage.value.flags, read._storage.value.flags) == (0, 0)


def test_an_array_that_no_tensor_can_lie_on_is_copied():
    frozen = np.arange(3.0)
    frozen.flags.writeable = False
    assert eg.from_numpy(frozen)[1:].add_(1).tolist() == [2, 3]
    assert frozen.tolist() == [0, 1, 2]
    assert eg.from_numpy(frozen[::-1]).tolist() == [2, 1, 0]


def test_taking_batches_from_a_large_array_never_copies_it(interpreted, runs):
    data = np.ones((4000, 1000), np.float32)
    tensor, rows = eg.from_numpy(data), eg.arange(8)
    for value in range(1500):
        data[0, 0] = value
        assert tensor[rows].numpy()[0, 0] == value
    assert +runs == {"interpreted": 1500}
