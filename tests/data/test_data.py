import collections
import itertools
import random

import numpy as np
import pytest
import torch

import eagergrad as eg
from eagergrad.utils import data

Point = collections.namedtuple("Point", "x y")


def plain(value):
    if isinstance(value, eg.Tensor | torch.Tensor):
        return str(value.dtype), tuple(value.shape), value.tolist()
    if isinstance(value, dict):
        return type(value), {key: plain(each) for key, each in value.items()}
    return (type(value), [plain(each) for each in value]) if isinstance(value, list | tuple) else value


def rows(T):
    return T.utils.data.TensorDataset(T.arange(14.0).view(2, 7).t(), T.arange(7))


def mixed(T):
    return [
        collections.OrderedDict(
            tensor=T.full((2,), i),
            array=np.full(2, i, np.float32),
            point=Point(i, i / 2),
            rest=("a", np.int8(i), i > 1),
        )
        for i in range(3)
    ]


def stream(T):
    class Stream(T.utils.data.IterableDataset):
        def __iter__(self):
            return iter(range(5))

        def __len__(self):
            return 5

    return Stream()


LOADERS = {
    "tensors": lambda T, D: D.DataLoader(rows(T), 3),
    "drop_last": lambda T, D: D.DataLoader(rows(T), 3, drop_last=True),
    "subsets": lambda T, D: D.DataLoader(D.Subset(D.Subset(rows(T), [6, 4, -5, 0]), T.tensor([2, 0, 1])), 2),
    "concat": lambda T, D: D.DataLoader(rows(T) + D.Subset(rows(T), [1]), 3, sampler=[7, -1, 0, 3]),
    "stack": lambda T, D: D.DataLoader(D.StackDataset(a=rows(T), b=range(7)), batch_sampler=[[1, 2], [0]]),
    "structures": lambda T, D: D.DataLoader(mixed(T), 2),
    "unbatched": lambda T, D: D.DataLoader(mixed(T), None),
    "collate_fn": lambda T, D: D.DataLoader(rows(T), 4, collate_fn=len),
    "streams": lambda T, D: D.DataLoader(stream(T) + stream(T), 4),
    "distributed": lambda T, D: D.DataLoader(rows(T), sampler=D.DistributedSampler(rows(T), 3, 2, shuffle=False)),
}


@pytest.mark.parametrize("name", LOADERS)
def test_batches_match_pytorch(name):
    ours, theirs = (LOADERS[name](T, T.utils.data) for T in (eg, torch))
    assert (len(ours), plain(list(ours))) == (len(theirs), plain(list(theirs)))


@pytest.mark.filterwarnings("ignore:os.fork", "ignore:This process")  # PyTorch's forks
@pytest.mark.parametrize("name", LOADERS)
def test_batches_from_workers_match_pytorch(name):
    ours, theirs = (LOADERS[name](T, T.utils.data) for T in (eg, torch))
    ours.num_workers = theirs.num_workers = theirs.prefetch_factor = 2
    assert plain(list(ours)) == plain(list(theirs))


def test_shuffling_is_a_seeded_permutation_that_changes_each_epoch():
    def epochs(seed):
        eg.manual_seed(seed)
        loader = data.DataLoader(range(20), 20, shuffle=True)
        return [next(iter(loader)).tolist() for _ in range(2)]

    first, second = epochs(0)
    assert sorted(first) == sorted(second) == list(range(20))
    assert first != second
    assert epochs(0) == [first, second] != epochs(1)


def test_random_samplers():
    endless = data.RandomSampler(range(3), replacement=True, num_samples=10**10)
    assert set(itertools.islice(endless, 200)) == {0, 1, 2}
    assert sorted(collections.Counter(data.RandomSampler(range(3), num_samples=7)).values()) == [2, 2, 3]
    assert sorted(data.SubsetRandomSampler([5, 9, 7])) == [5, 7, 9]
    assert set(data.WeightedRandomSampler([0, 1, 0, 3], 200)) == {1, 3}


def test_random_split():
    parts = data.random_split(range(11), [0.5, 0.3, 0.2], eg.Generator().manual_seed(0))
    assert [len(part) for part in parts] == [6, 3, 2]
    assert sorted(itertools.chain(*parts)) == list(range(11))
    with pytest.raises(ValueError, match="Sum of input lengths"):
        data.random_split(range(11), [5, 5])


def test_gradients_flow_through_a_batch():
    x = eg.ones(3, requires_grad=True)
    for dataset in (data.TensorDataset(x), [(each,) for each in x]):
        next(iter(data.DataLoader(dataset, 2)))[0].sum().backward()
    assert x.grad.tolist() == [2, 2, 0]


def test_workers_shard_a_stream_and_take_turns():
    class Numbers(data.IterableDataset):
        start, step = 0, 1

        def __iter__(self):
            return iter(range(self.start, 7, self.step))

    def shard(number):
        info = data.get_worker_info()
        info.dataset.start, info.dataset.step = number, info.num_workers

    dataset = Numbers()
    batches = [each.tolist() for each in data.DataLoader(dataset, 2, num_workers=3, worker_init_fn=shard)]
    assert (batches, dataset.step, data.get_worker_info()) == ([[0, 3], [1, 4], [2, 5], [6]], 1, None)


def test_workers_have_random_streams_of_their_own():
    class Noise(data.Dataset):
        def __getitem__(self, index):
            return random.random(), np.random.rand(), eg.rand(()).item()

    def epoch():
        eg.manual_seed(0)
        return [tuple(each) for each in data.DataLoader(Noise(), None, sampler=range(4), num_workers=2)]

    before = random.getstate()
    assert epoch() == epoch()
    assert len(set(itertools.chain(*epoch()))) == 12
    assert random.getstate() == before


@pytest.mark.parametrize("T", [eg, torch])
@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda T, D: D.DataLoader([1], shuffle=True, sampler=[0]), ValueError, "mutually exclusive with shuffle"),
        (lambda T, D: D.DataLoader([1], 0), ValueError, "batch_size should be a positive integer"),
        (lambda T, D: D.DataLoader([], shuffle=True), ValueError, "num_samples should be a positive integer"),
        (lambda T, D: D.DataLoader(stream(T), shuffle=True), ValueError, "expected unspecified shuffle"),
        (lambda T, D: setattr(D.DataLoader([1]), "batch_size", 2), ValueError, "should not be set after"),
        (lambda T, D: iter(D.DataLoader([1], timeout=1)), AssertionError, "timeout == 0"),
        (lambda T, D: D.DataLoader([1], multiprocessing_context="fork"), ValueError, "multi-process loading"),
        (lambda T, D: D.DataLoader([1], num_workers=1, multiprocessing_context="x"), ValueError, "valid start method"),
        (lambda T, D: D.DataLoader([1], num_workers=1, multiprocessing_context=1), TypeError, "valid context object"),
        (lambda T, D: D.TensorDataset(T.ones(1), T.ones(2)), AssertionError, "Size mismatch"),
        (lambda T, D: D.default_collate([T.ones(1), T.ones(2)]), RuntimeError, "each tensor to be equal size"),
        (lambda T, D: D.default_collate([[1], [1, 2]]), RuntimeError, "should be of equal size"),
        (lambda T, D: D.default_collate([None]), TypeError, "batch must contain tensors"),
        (lambda T, D: list(D.DataLoader(rows(T), sampler=[7])), IndexError, "out of bounds"),
    ],
)
def test_bad_input(T, make, error, message):
    with pytest.raises(error, match=message):
        make(T, T.utils.data)
