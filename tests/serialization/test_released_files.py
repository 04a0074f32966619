"""A file of each released format version still opens whole. Never write one again: add a file for a new version."""

from pathlib import Path

import eagergrad as eg


def test_format_1_opens_whole():
    """Release 0.1.0 saved it, after one step of SGD with momentum and one draw from the generator."""
    with eg.serialization.safe_globals([eg.nn.Linear, eg.Generator]):
        saved = eg.load(Path(__file__).with_name("format_1.pt"))
    assert (saved["halves"].dtype, saved["halves"].tolist()) == (eg.bfloat16, [1.5, -2])
    saved["column"].neg_()
    assert saved["base"].tolist() == [[0, -1, 2], [3, -4, 5]]

    layer = saved["layer"]
    optimizer = eg.optim.SGD(layer.parameters(), lr=1)
    optimizer.load_state_dict(saved["optimizer"])
    layer(eg.ones(2)).backward()
    optimizer.step()
    assert (layer.weight.tolist(), layer.bias.tolist()) == ([[-0.25, 0.75]], [1.75])

    for generator in (saved["generator"], eg.Generator().set_state(saved["state"])):
        assert generator.initial_seed() == 7
        assert eg.rand(3, generator=generator).tolist() == saved["next_draw"].tolist()
