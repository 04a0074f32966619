"""What the writer leaves in its folder, as TensorBoard reads it, beside PyTorch's."""

import importlib
import io

import numpy as np
import pytest
from side_by_side import matches_pytorch, outcome, sample

import eagergrad as eg

loading = pytest.importorskip("tensorboard.backend.event_processing.event_file_loader")
tensor_util = pytest.importorskip("tensorboard.util.tensor_util")
Image = pytest.importorskip("PIL.Image")


def writer_of(torch, folder, **options):
    return importlib.import_module(f"{torch.__name__}.utils.tensorboard").SummaryWriter(folder, **options)


def pixels(encoded):
    return np.array(Image.open(io.BytesIO(encoded))).tolist()


def contents(value):
    if value.HasField("image"):
        return value.image.height, value.image.width, value.image.colorspace, pixels(value.image.encoded_image_string)
    if value.HasField("histo"):
        return [
            value.histo.num,
            value.histo.sum_squares,
            value.histo.min,
            *value.histo.bucket,
            *value.histo.bucket_limit,
        ]
    return tensor_util.make_ndarray(value.tensor).tolist() if value.HasField("tensor") else str(value)


def logged(folder):
    for path in sorted(folder.rglob("events.*")):
        for event in loading.LegacyEventFileLoader(str(path)).Load():
            yield str(path.parent.relative_to(folder)), event.step, event.WhichOneof("what")
            for value in event.summary.value:
                yield value.tag, str(value.metadata), contents(value)


@matches_pytorch
def test_events(torch, tmp_path):
    folder, x = tmp_path / torch.__name__, sample(torch, 10, 3, 2, 4, dtype="float32")
    unit = x.detach().clamp(0, 1)
    with writer_of(torch, folder, purge_step=1) as writer:
        writer.add_scalar("loss", x[0, 0, 0, 0], torch.tensor(3))
        writer.add_scalar("rate", 0.1, 4, new_style=True, double_precision=True)
        writer.add_scalars("a/b", {"train": 1, "test": np.float32(2)}, 5)
        writer.add_text("note", "Größe", 1)
        writer.add_tensor("ids", torch.arange(6).view(2, 3))
        for options in ({}, {"bins": "auto"}, {"bins": 10, "max_bins": 3}):
            writer.add_histogram("weights", x, 2, **options)
        writer.add_histogram_raw("raw", 0, 1, 3, 2, 2, [0.5, 1], [1, 2])
        writer.add_image("one", x[0])
        writer.add_image("grey", (unit[0, 0] * 9).byte(), dataformats="HW")
        writer.add_images("grid", unit[:, :1])
        writer.add_image_with_boxes("boxes", torch.zeros(3, 9, 9), torch.tensor([[1, 1, 6, 6]]), rescale=2)
        writer.add_audio("sound", x.flatten(), sample_rate=8000)
        writer.add_pr_curve("curve", x.flatten() > 0.3, unit.flatten(), num_thresholds=5)
        writer.add_pr_curve_raw("counted", *unit.view(6, -1), num_thresholds=40)
        writer.add_mesh("mesh", unit.view(1, -1, 3), faces=torch.tensor([[[0, 1, 2]]]), config_dict={"b": 1})
        writer.add_custom_scalars({"c": {"lines": ["Multiline", ["a", "b"]], "band": ["Margin", ["a", "b", "c"]]}})
        for name, value in {"lr": 0.1, "optimizer": "sgd"}.items():
            writer.add_hparams({name: value, "unset": None}, {"accuracy": 0.5}, {name: [value]}, run_name=name)
        yield outcome(writer.add_scalar, "many", x), outcome(writer.add_image, "batch", x)
        yield outcome(writer.add_hparams, {"a": [1]}, {}), outcome(writer.add_histogram, "none", torch.empty(0))
    yield from logged(folder)


@matches_pytorch
def test_embeddings(torch, tmp_path):
    folder = tmp_path / torch.__name__
    with writer_of(torch, folder) as writer:
        writer.add_embedding(torch.eye(5), list("abcde"), sample(torch, 5, 3, 2, 2).detach().clamp(0, 1), 2, "a/b")
        writer.add_embedding(torch.eye(2), [[1, "x"], [2, "y"]], metadata_header=["n", "name"])
    for path in sorted(folder.rglob("*.*")):
        if not path.name.startswith("events"):
            yield str(path.relative_to(folder)), pixels(path.read_bytes()) if "png" in path.name else path.read_text()


def test_videos_figures_and_reopening(tmp_path):
    figure = pytest.importorskip("matplotlib.figure").Figure(figsize=(2, 1), dpi=10)
    writer = writer_of(eg, tmp_path)
    writer.close()
    writer.add_video("clip", eg.rand(3, 5, 3, 4, 6))
    writer.add_figure("plot", figure)
    writer.add_image_with_boxes("boxes", eg.zeros(3, 30, 30), eg.tensor([[2, 2, 28, 28]]), labels="cat")
    writer.close()
    events = loading.LegacyEventFileLoader(str(max(tmp_path.iterdir(), key=lambda path: path.stat().st_size))).Load()
    clip, plot, boxes = (Image.open(io.BytesIO(v.image.encoded_image_string)) for e in events for v in e.summary.value)
    assert (clip.size, clip.n_frames, plot.size, boxes.getpixel((15, 2))) == ((12, 8), 5, (20, 10), (255, 0, 0))
