"""Sums of small integers, random draws that are refused, and fills of expanded tensors."""

import warnings

import pytest
from side_by_side import matches_pytorch

import eagergrad as eg


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32", "bool"])
@matches_pytorch
def test_einsum_sums_within_one_operand_in_int64(torch, dtype):
    def product(equation, *shapes):
        return torch.einsum(equation, *(torch.full(shape, 100).to(getattr(torch, dtype)) for shape in shapes))

    yield product("ij,k->ik", (2, 3), (2,))
    yield product("ij,jk->", (2, 3), (3, 2))
    yield product("i,i->", (1,), (3,))
    yield product("i,->", (3,), ())
    yield product("ij,k->ik", (2, 1), (2,))
    if dtype != "bool":
        yield product("ij,jk->ik", (2, 3), (3, 2))


REFUSED = {
    "normal_": lambda torch, leaf: leaf.normal_(),
    "uniform_": lambda torch, leaf: torch.zeros(1).expand(3).uniform_(),
    "random_": lambda torch, leaf: torch.zeros(1).expand(3).random_(5),
    "bernoulli_": lambda torch, leaf: torch.zeros(3).bernoulli_(torch.ones(4)),
    "dropout": lambda torch, leaf: torch.nn.functional.dropout(leaf, inplace=True),
    "rrelu": lambda torch, leaf: torch.nn.functional.rrelu(leaf, training=True, inplace=True),
    "multinomial": lambda torch, leaf: torch.ones(2).multinomial(3),
    "normal": lambda torch, leaf: torch.normal(torch.ones(2), torch.ones(3)),
    "rand": lambda torch, leaf: torch.rand(3, out=leaf),
}


@pytest.fixture(params=["eagergrad", "pytorch"])
def stream(request, monkeypatch):
    position = eg.default_generator._position()
    monkeypatch.setenv("EAGERGRAD_RNG", request.param)
    yield
    eg.default_generator._restart(*position)


@pytest.mark.filterwarnings("ignore:EAGERGRAD_RNG")
@pytest.mark.parametrize("name", REFUSED)
@matches_pytorch
def test_a_refused_draw_leaves_the_generator_alone(torch, stream, name):
    torch.manual_seed(3)
    before = torch.get_rng_state()
    with pytest.raises(RuntimeError):
        REFUSED[name](torch, torch.ones(3, requires_grad=True))
    if torch is eg or name not in ("dropout", "rrelu", "rand"):  # PyTorch may draw for these before it refuses
        assert torch.equal(torch.get_rng_state(), before)


@matches_pytorch
def test_an_expanded_element_is_filled_if_any_copy_is_picked(torch):
    base = torch.zeros(4)
    x = base.expand(2, 4)
    for name, arguments in [
        ("masked_fill_", (torch.tensor([[1, 0, 0, 0], [0, 1, 0, 0]]).bool(), 1)),
        ("masked_fill_", (torch.tensor([0, 0, 1, 0]).bool(), torch.tensor(2.0))),
        ("index_fill_", (1, torch.tensor([-1]), 3)),
        ("index_fill_", (0, torch.tensor([], dtype=torch.int64), 4)),
        ("index_fill_", (0, torch.tensor([1]), 5)),
    ]:
        with pytest.warns(UserWarning, match=f"Use of {name} on expanded tensors is deprecated"):
            assert getattr(x, name)(*arguments) is x
        yield x, base, base._version


@pytest.mark.filterwarnings("ignore:Use of")
@matches_pytorch
def test_a_refused_fill_of_an_expanded_tensor(torch):
    x = torch.zeros(3).expand(2, 3)
    for mask in torch.ones(2, 3), torch.ones(2, 2).bool():
        with pytest.raises(RuntimeError):
            x.masked_fill_(mask, 1)
    with pytest.raises(IndexError):
        x.index_fill_(0, torch.tensor([2]), 1)
    yield x


def test_a_tracked_fill_of_an_expanded_tensor_is_refused():
    x = (eg.ones(3, requires_grad=True) * 2).expand(2, 3)
    with pytest.raises(RuntimeError, match="single memory location"):
        x.masked_fill_(x > 0, 1)


@matches_pytorch
def test_copying_a_tensor_with_a_constructor_warns(torch):
    x = torch.ones(2, requires_grad=True)
    for copy in torch.tensor, x.new_tensor:
        with pytest.warns(UserWarning, match="To copy construct from a tensor") as caught:
            result = copy(x)
        yield result, [each.filename for each in caught]
    with warnings.catch_warnings(action="error"):
        yield torch.as_tensor(x), torch.asarray(x.detach(), copy=True), torch.Tensor(x), torch.tensor([x.detach()[0]])
