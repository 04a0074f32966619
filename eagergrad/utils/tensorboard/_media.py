"""Tensors as arrays, pictures and sounds, and the summaries that hold those."""

from __future__ import annotations

import io
import wave
from collections.abc import Sequence
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import Summary

import eagergrad

Array = np.ndarray[Any, Any]
_GRID_COLUMNS = 8


def as_array(value: Any) -> Array:
    if isinstance(value, eagergrad.Tensor):
        value = value.detach().cpu()
        return np.array((value.float() if value.dtype is eagergrad.bfloat16 else value).numpy(force=True))
    if np.isscalar(value) or hasattr(value, "__array__"):
        return np.asarray(value)
    raise NotImplementedError(f"Got {type(value)}, but numpy array or torch tensor are expected.")


def _as_bytes(pixels: Array) -> Array:
    """Any dtype but uint8 has its values between 0 and 1."""
    return pixels if pixels.dtype == np.uint8 else (pixels.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)


def _tiled(images: Array, columns: int) -> Array:
    """From NHWC to one HWC picture, row by row."""
    count, height, width, channels = images.shape
    rows = -(-count // columns)
    padded = np.concatenate([images, np.zeros((rows * columns - count, height, width, channels), images.dtype)])
    grid = padded.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, channels)


def picture(tensor: Any, dataformats: str, columns: int = _GRID_COLUMNS) -> Any:
    """A PIL image of a tensor whose dims are named by some of the letters N, H, W and C."""
    from PIL import Image

    pixels, letters = _as_bytes(as_array(tensor)), dataformats.upper()
    if len(set(letters)) != len(letters) or not set("HW") <= set(letters) <= set("NHWC"):
        raise AssertionError(f"dataformats must have H and W, and may have N and C, each once; but got {dataformats}")
    if len(letters) != pixels.ndim:
        raise AssertionError(
            f"size of input tensor and input format are different. tensor shape: {pixels.shape}, "
            f"input_format: {dataformats}"
        )
    absent = [letter for letter in "NC" if letter not in letters]
    order = [*letters, *absent]
    images = pixels.reshape(*pixels.shape, *[1] * len(absent)).transpose([order.index(each) for each in "NHWC"])
    grid = _tiled(images, min(columns, len(images)))
    return Image.fromarray(grid.repeat(3, 2) if grid.shape[2] == 1 else grid)


def _image_summary(tag: str, first: Any, format: str = "PNG", **saving: Any) -> Any:
    first.save(stream := io.BytesIO(), format, **saving)
    size = {"height": first.height, "width": first.width, "colorspace": len(first.getbands())}
    return Summary(value=[Summary.Value(tag=tag, image=Summary.Image(**size, encoded_image_string=stream.getvalue()))])


def image(tag: str, tensor: Any, rescale: float = 1, dataformats: str = "NCHW") -> Any:
    """A picture, or a grid of them."""
    return image_boxes(tag, tensor, np.zeros((0, 4)), rescale, dataformats)


def image_boxes(
    tag: str,
    tensor_image: Any,
    tensor_boxes: Any,
    rescale: float = 1,
    dataformats: str = "CHW",
    labels: Sequence[str] | None = None,
) -> Any:
    """A picture with a red frame for each row (left, top, right, bottom) of the boxes."""
    from PIL import Image, ImageDraw

    drawn = picture(tensor_image, dataformats)
    pen = ImageDraw.Draw(drawn)
    for index, (left, top, right, bottom) in enumerate(as_array(tensor_boxes)[:, :4].tolist()):
        pen.line([(left, top), (left, bottom), (right, bottom), (right, top), (left, top)], "red", width=2)
        if labels:
            pen.rectangle(pen.textbbox((left, bottom), labels[index], anchor="ld"), fill="red")
            pen.text((left, bottom), labels[index], fill="black", anchor="ld")
    size = int(drawn.width * rescale), int(drawn.height * rescale)
    summary = _image_summary(tag, drawn.resize(size, Image.Resampling.LANCZOS))
    summary.value[0].image.width, summary.value[0].image.height = drawn.size  # PyTorch states the size before scaling
    return summary


def rendered(figure: Any, close: bool) -> Array:
    """A matplotlib figure's pixels, as HWC."""
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    pixels = np.array(canvas.buffer_rgba())[..., :3]
    if close:
        pyplot.close(figure)
    return pixels


def video(tag: str, tensor: Any, fps: float = 4) -> Any:
    """NTCHW clips, side by side in one GIF."""
    clips = as_array(tensor)
    if clips.ndim != 5:
        raise ValueError(f"A video has the dims NTCHW, but got shape {clips.shape}")
    columns = 2 ** -(-(len(clips) - 1).bit_length() // 2)
    first, *later = (picture(frames, "NCHW", columns) for frames in clips.swapaxes(0, 1))
    return _image_summary(tag, first, "GIF", save_all=True, append_images=later, duration=1000 / fps, loop=0)


def audio(tag: str, tensor: Any, sample_rate: int = 44100) -> Any:
    """One channel of samples between -1 and 1."""
    samples = as_array(tensor).squeeze()
    if samples.ndim != 1:
        raise AssertionError("input tensor should be 1 dimensional.")
    if np.abs(samples).max() > 1:
        print("warning: audio amplitude out of range, auto clipped.")
    with wave.open(stream := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, sample_rate, 0, "NONE", ""))
        file.writeframes((samples.clip(-1, 1) * 32767).astype("<i2").tobytes())
    sound = Summary.Audio(
        sample_rate=sample_rate,
        num_channels=1,
        length_frames=len(samples),
        encoded_audio_string=stream.getvalue(),
        content_type="audio/wav",
    )
    return Summary(value=[Summary.Value(tag=tag, audio=sound)])
