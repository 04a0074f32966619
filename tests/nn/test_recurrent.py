"""Recurrent layers, their cells and packed sequences, against PyTorch."""

import pytest
import torch
from side_by_side import matches_pytorch, outcome, sample
from twin_modules import described, gradients, seeded

import eagergrad as eg

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def flat(state):
    return list(state) if isinstance(state, tuple) else [state]


def start_state(torch, layer, *batch):
    scans = layer.num_layers * (1 + layer.bidirectional)
    hidden = sample(torch, scans, *batch, layer.proj_size or layer.hidden_size, seed=1)
    return (hidden, sample(torch, scans, *batch, layer.hidden_size, seed=2)) if layer.mode == "LSTM" else hidden


@pytest.mark.parametrize(
    ("kind", "settings", "shape", "batch"),
    [
        ("RNN", {}, (5, 2, 3), None),
        ("RNN", {"nonlinearity": "relu", "bias": False, "batch_first": True}, (2, 5, 3), (2,)),
        ("GRU", {"num_layers": 2, "batch_first": True}, (5, 3), ()),
        ("GRU", {"bidirectional": True}, (5, 2, 3), (2,)),
        ("LSTM", {"num_layers": 2, "dropout": 1.0}, (5, 2, 3), None),
        ("LSTM", {"num_layers": 2, "bidirectional": True, "proj_size": 2, "bias": False}, (5, 2, 3), (2,)),
    ],
)
@matches_pytorch
def test_layers(torch, kind, settings, shape, batch):
    layer = seeded(torch, getattr(torch.nn, kind)(3, 4, **settings))
    x, hx = sample(torch, *shape), None if batch is None else start_state(torch, layer, *batch)
    out, last = layer(x, hx)
    yield described(layer), out, last
    yield gradients(torch, [out, *flat(last)], [x, *layer.parameters(), *([] if hx is None else flat(hx))])


@pytest.mark.parametrize(("kind", "settings"), [("GRU", {}), ("LSTM", {"proj_size": 2})])
@matches_pytorch
def test_packed_sequences_to_second_order(torch, kind, settings):
    rnn = torch.nn.utils.rnn
    layer = seeded(torch, getattr(torch.nn, kind)(3, 4, bidirectional=True, **settings))
    x, hx = sample(torch, 5, 3, 3), start_state(torch, layer, 3)
    packed, last = layer(rnn.pack_padded_sequence(x, [2, 4, 1], enforce_sorted=False), hx)
    yield packed, last, rnn.pad_packed_sequence(packed, True, -1.0, total_length=6)
    leaves = [x, *flat(hx), *layer.parameters()]
    first = gradients(torch, [packed.data, *flat(last)], leaves, create_graph=True)
    yield first, gradients(torch, first[:2], leaves)


@pytest.mark.parametrize("kind", ["RNNCell", "GRUCell", "LSTMCell"])
@matches_pytorch
def test_cells(torch, kind):
    cell, x = seeded(torch, getattr(torch.nn, kind)(3, 4)), sample(torch, 2, 3)
    state = cell(x, cell(x))
    yield described(cell), state, gradients(torch, flat(state)[:1], [x, *cell.parameters()])
    yield cell(x[0], cell(x[1]))


@matches_pytorch
def test_the_output_may_be_overwritten_and_the_state_may_go_unused(torch):
    layer, x = seeded(torch, torch.nn.GRU(3, 4)), sample(torch, 5, 2, 3)
    yield gradients(torch, [layer(x)[0].relu_()], [x])
    yield gradients(torch, [layer(x)[1]], [x])


def test_a_sequence_is_one_node_whatever_its_length():
    node = eg.nn.LSTM(3, 4)(eg.ones(40, 2, 3))[0].grad_fn
    assert {type(earlier).__name__ for earlier, _ in node.next_functions if earlier is not None} == {"AccumulateGrad"}


def test_dropout_between_layers_acts_only_in_training():
    layer, x = eg.nn.RNN(3, 3, 2, dropout=0.5), eg.ones(5, 2, 3)
    assert not eg.equal(layer(x)[0], layer(x)[0])
    assert eg.equal(layer.eval()(x)[0], layer(x)[0])


def test_weights_start_uniform_within_the_inverse_root_of_the_hidden_size():
    assert 0.24 < eg.nn.GRU(16, 16).weight_hh_l0.abs().max() <= 0.25


@matches_pytorch
def test_padding_and_packing(torch):
    rnn = torch.nn.utils.rnn
    members = [sample(torch, length, 2) for length in (3, 1, 2)]
    padded = rnn.pad_sequence(members, padding_value=7.0)
    yield padded, gradients(torch, [padded], members), rnn.pad_sequence(members, True, padding_side="left")
    yield rnn.unpad_sequence(padded.clone(), torch.tensor([3, 1, 2]))
    packed = rnn.pack_sequence(members, enforce_sorted=False)
    yield packed, packed.float(), rnn.unpack_sequence(packed), packed.is_cuda, packed.double() is packed
    yield rnn.PackedSequence(packed.data, packed.batch_sizes, packed.sorted_indices)
    yield rnn.pad_packed_sequence(rnn.pack_padded_sequence(padded, torch.tensor([3, 3, 1]), batch_first=True))


@matches_pytorch
def test_mistakes(torch):
    nn, rnn, x, h = torch.nn, torch.nn.utils.rnn, torch.ones(5, 2, 3), torch.ones(1, 2, 4)
    lstm, gru, cell = nn.LSTM(3, 4), nn.GRU(3, 4), nn.LSTMCell(3, 4)
    for mistake in (
        lambda: nn.LSTM(3, 0),
        lambda: nn.LSTM(3, 4.0),
        lambda: nn.LSTM(3, 4, 0),
        lambda: nn.LSTM(3, 4, dropout=2),
        lambda: nn.LSTM(3, 4, proj_size=4),
        lambda: nn.LSTM(3, 4, 1, 0.5),
        lambda: nn.GRU(3, 4, proj_size=2),
        lambda: nn.RNN(3, 4, nonlinearity="gelu"),
        lambda: nn.RNNCell(3, 4, nonlinearity="gelu")(x[0]),
        lambda: gru(x[None]),
        lambda: gru(x[:0]),
        lambda: gru(x.double()),
        lambda: gru(x[..., :2]),
        lambda: gru(x, h[0]),
        lambda: gru(x[:, 0], h),
        lambda: gru(x, h[:, :1]),
        lambda: gru(x, h.double()),
        lambda: lstm(x, (h, h[..., :3])),
        lambda: lstm(x, torch.ones(2, 2, 4)),
        lambda: cell(x),
        lambda: cell(x[0, :, :2]),
        lambda: cell(x[0], (h[0, :1], h[0])),
        lambda: cell(x[0], (h[0], h[0, :, :3])),
        lambda: cell(x[0], (h, h)),
        lambda: rnn.pack_padded_sequence(x, [1, 2]),
        lambda: rnn.pack_padded_sequence(x, [2, 0]),
        lambda: rnn.pack_padded_sequence(x, [2]),
        lambda: rnn.pad_packed_sequence(rnn.pack_padded_sequence(x, [3, 2]), total_length=2),
        lambda: rnn.pad_sequence([]),
        lambda: rnn.pad_sequence([x[0], h[0]]),
        lambda: rnn.pad_sequence([x], padding_side="top"),
    ):
        raised = outcome(mistake)
        assert isinstance(raised, type), mistake
        yield mistake.__code__.co_firstlineno, raised


def test_lengths_beyond_the_padding_are_refused():
    with pytest.raises(RuntimeError, match="at most the 5 padded steps"):
        eg.nn.utils.rnn.pack_padded_sequence(eg.ones(5, 2, 3), [6, 2])


def test_a_compiled_language_model_trains_as_the_eager_one_does():
    def losses(wrap):
        eg.manual_seed(0)
        table, lstm = eg.nn.Embedding(4, 3), eg.nn.LSTM(3, 4, 2, dropout=0.5)
        optimizer, text = eg.optim.SGD([*table.parameters(), *lstm.parameters()], lr=1.0), eg.randint(4, (5, 2))

        def step():
            optimizer.zero_grad()
            loss = eg.nn.functional.cross_entropy(lstm(table(text))[0].flatten(0, 1), text.flatten())
            loss.backward()
            optimizer.step()
            return loss.detach()

        step = wrap(step)
        return [step().item() for _ in range(4)]

    assert losses(lambda step: eg.compile(step, fullgraph=True)) == pytest.approx(losses(lambda step: step), rel=1e-5)


def test_pytorch_loads_a_pickled_layer(tmp_path):
    layer = eg.nn.GRU(3, 4)
    eg.save(layer, tmp_path / "layer.pt")
    loaded = torch.load(tmp_path / "layer.pt", weights_only=False)
    assert loaded(torch.ones(5, 3))[1].tolist()[0] == pytest.approx(layer(eg.ones(5, 3))[1].tolist()[0], abs=1e-6)
