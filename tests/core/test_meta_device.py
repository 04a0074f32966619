"""The meta device and `with device(...)`, beside PyTorch."""

import concurrent.futures
import copy
import io
import pickle

import numpy as np
import pytest
import torch
from side_by_side import geometry, matches_pytorch, node_name, outcome

import eagergrad as eg


def facts(tensor):
    return tensor.device, tensor.dtype, geometry(tensor), tensor.requires_grad


@matches_pytorch
def test_ops_give_specs_and_allocate_nothing(torch):
    x = torch.empty(2**20, 2**20, device="meta")  # four terabytes
    index = torch.empty(3, dtype=torch.long, device="meta")
    results = [x @ x, x.t() * 2, x[5:9].sum(1), x[index], x.double(), x[:3].topk(2).indices, x + torch.tensor(1.0)]
    yield list(map(facts, results)), x.is_meta, x.is_cpu, x.untyped_storage().nbytes(), x.data_ptr()
    yield outcome(lambda: x[:2] @ x[:3]), outcome(lambda: x[0, :2] + torch.ones(2))


@matches_pytorch
def test_writes_change_only_versions_and_sizes(torch):
    x = torch.empty(300, 400, device="meta")
    x[0].add_(1)
    x.copy_(torch.ones(400))
    yield x._version, facts(x.resize_(500, 400).zero_()), facts(x[499] * 2)


@matches_pytorch
def test_gradients_are_on_the_meta_device(torch):
    weight = torch.ones(3, 2, device="meta", requires_grad=True)
    loss = torch.nn.functional.cross_entropy(weight.tanh(), torch.zeros(3, dtype=torch.long, device="meta"))
    loss.backward()
    torch.optim.SGD([weight], lr=0.1, momentum=0.9).step()
    yield facts(weight.grad), node_name(weight * 2)


@pytest.mark.parametrize(
    "read, error, phrase",
    [
        (lambda torch, x: x[0].item(), RuntimeError, r"item\(\) cannot be called on meta tensors"),
        (lambda torch, x: bool(x[0]), RuntimeError, r"item\(\) cannot be called on meta tensors"),
        (lambda torch, x: x.tolist(), NotImplementedError, "Cannot copy out of meta tensor"),
        (lambda torch, x: x.cpu(), NotImplementedError, "Cannot copy out of meta tensor"),
        (lambda torch, x: torch.ones(2).copy_(x), NotImplementedError, "Cannot copy out of meta tensor"),
        (lambda torch, x: x.numpy(), TypeError, "can't convert meta device type tensor"),
        (lambda torch, x: x[x > 0], NotImplementedError, "meta"),
        (lambda torch, x: setattr(torch.ones(2), "data", x), RuntimeError, "incompatible tensor type"),
        (lambda torch, x: torch.nn.Linear(2, 2, device="meta").to("cpu"), NotImplementedError, "to_empty"),
    ],
)
@matches_pytorch
def test_no_value_can_be_read(torch, read, error, phrase):
    with pytest.raises(error, match=phrase):
        read(torch, torch.empty(2, device="meta"))


def test_a_real_scalar_is_not_overwritten_from_the_meta_device():
    scalar = eg.tensor(1.0)
    with pytest.raises(NotImplementedError, match="Cannot copy out of meta tensor"):
        scalar.add_(eg.empty((), device="meta"))
    assert scalar.item() == 1.0


@matches_pytorch
def test_printing_and_copying(torch):
    x = torch.empty(2, 3, device="meta", requires_grad=True)
    yield [str(each) for each in (x, x * 2, x.long(), x.detach()[0, :0], torch.nn.Parameter(x))], f"{x.detach()[0, 0]}"
    yield facts(copy.deepcopy(x)), facts(pickle.loads(pickle.dumps(x.detach().t()))), facts(x.clone())
    with torch.device("meta"):
        yield str(torch.ones(1)), str(torch.ones(1, device="cpu"))


@matches_pytorch
def test_a_block_places_every_factory(torch):
    real = torch.ones(2)
    with torch.device("meta") as entered:
        made = [torch.zeros(2), torch.arange(3), torch.tensor([1]), torch.randn(2), torch.eye(2), torch.randperm(3)]
        made += [torch.linspace(0, 1, 3), torch.hann_window(4), torch.fft.fftfreq(4), torch.full((1,), 2)]
        made += [torch.tensor(np.ones(2)), torch.as_tensor(real), torch.asarray(real), torch.as_tensor(np.ones(2))]
        left = [torch.ones(1, device="cpu"), torch.ones_like(real), real.new_zeros(1), torch.from_numpy(np.ones(2))]
        left += [torch.Tensor([1.0]), real[[0]] + 1]
        yield entered, torch.get_default_device(), list(map(facts, made)), left


@matches_pytorch
def test_blocks_nest_and_belong_to_their_thread(torch):
    with torch.device("meta"), concurrent.futures.ThreadPoolExecutor(1) as thread:
        with torch.device("cpu"):
            yield torch.ones(1).device
        with pytest.raises(ZeroDivisionError), torch.device("cpu"):
            raise ZeroDivisionError
        yield torch.ones(1).device, thread.submit(lambda: torch.ones(1).device).result()
    yield torch.ones(1).device


def layers(nn):
    return nn.ModuleList(
        [nn.Conv2d(2, 2, 1), nn.BatchNorm1d(2), nn.Embedding(3, 2, padding_idx=0), nn.LSTM(2, 2), nn.PReLU(),
         nn.TransformerEncoderLayer(2, 1, 4), nn.Bilinear(2, 2, 2), nn.GroupNorm(1, 2), nn.GRUCell(2, 2)]
    )  # fmt: skip


@matches_pytorch
def test_building_on_the_meta_device_draws_nothing(torch):
    before = torch.get_rng_state()
    with torch.device("meta"):
        model = layers(torch.nn)
        torch.nn.init.trunc_normal_(model[0].weight)
        torch.nn.init.orthogonal_(model[0].weight)
        torch.nn.functional.dropout(torch.rand(2).bernoulli())
    skipped = torch.nn.utils.skip_init(torch.nn.Linear, 2, 3)
    assert torch.equal(before, torch.get_rng_state())
    yield {name: facts(each) for name, each in model.state_dict().items()}, facts(skipped.weight)
    yield outcome(torch.nn.utils.skip_init, torch.nn.ReLU)


@matches_pytorch
def test_a_module_enters_and_leaves_with_new_parameters(torch):
    model = torch.nn.BatchNorm1d(2)
    weight = model.weight
    weight.grad = torch.ones(2)
    model.to("meta")
    yield weight, model.weight is weight, facts(model.weight), facts(model.weight.grad), facts(model.running_mean)
    yield [facts(each) for each in model.to_empty(device="cpu").state_dict(keep_vars=True).values()]


def test_a_lazy_layer_stays_lazy():
    y = eg.nn.LazyLinear(4).to("meta")(eg.ones(3, 2, device="meta"))
    eg.testing.assert_close(y, eg.empty(3, 4, device="meta"))


@matches_pytorch
def test_loading_needs_assign(torch):
    model, state = torch.nn.Linear(2, 1, device="meta"), {"weight": torch.tensor([[2.0, 3.0]]), "bias": torch.ones(1)}
    with pytest.warns(UserWarning, match="copying from a non-meta parameter"):
        model.load_state_dict(state)
    yield model.weight.is_meta
    model.load_state_dict(state, assign=True)
    yield model(torch.ones(2)), model.weight.data_ptr() == state["weight"].data_ptr()


@pytest.mark.parametrize("writer, reader", [(eg, torch), (torch, eg)])
def test_checkpoints_pass_both_ways(writer, reader):
    file = io.BytesIO()
    writer.save([writer.nn.Parameter(writer.empty(2, 3, device="meta").t()), writer.ones(2).half()], file)
    for location, expected in ((None, [True, False]), ("meta", [True, True])):
        file.seek(0)
        parameter, half = loaded = reader.load(file, map_location=location)
        assert [each.is_meta for each in loaded] == expected and half.dtype is reader.float16
        assert isinstance(parameter, reader.nn.Parameter) and geometry(parameter) == ((3, 2), (1, 3), 0)


@matches_pytorch
def test_a_tensors_dict_is_the_users(torch):
    parameter = torch.nn.Parameter(torch.ones(2).detach())
    with torch.autograd.forward_ad.dual_level():
        dual = torch.autograd.forward_ad.make_dual(torch.ones(2), torch.ones(2))
        yield [dict(vars(each)) for each in (parameter, parameter.data, parameter.detach(), dual)]
