"""The files of TensorBoard's projector, which reads no events."""

from __future__ import annotations

import io
import math
from collections.abc import Iterable
from typing import Any

from tensorboard.compat import tf  # its own small stand-in, without TensorFlow; both reach remote folders

from eagergrad.utils.tensorboard._media import as_array, picture


def _write(path: str, contents: bytes) -> None:
    with tf.io.gfile.GFile(path, "wb") as file:
        file.write(contents)


def _table(rows: Iterable[Iterable[Any]]) -> bytes:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


def add_embedding(
    config: Any, log_dir: str, tag: str, step: int, points: Any, labels: Any, header: Any, images: Any
) -> None:
    points = as_array(points)
    if points.ndim != 2:
        raise AssertionError("mat should be 2D, where mat.size(0) is the number of data points")
    for name, each in (("labels", labels), ("images", images)):
        if each is not None and len(each) != len(points):
            raise AssertionError(f"#{name} should equal with #data points")
    files = {"tensors.tsv": _table(points.tolist())}
    if labels is not None:
        labels = labels.tolist() if hasattr(labels, "tolist") else labels
        if header and any(len(row) != len(header) for row in labels):
            raise AssertionError("len of header must be equal to the number of columns in metadata")
        files["metadata.tsv"] = _table([header, *labels] if header else ([label] for label in labels))
    if images is not None:
        side = math.ceil(math.sqrt(len(images)))
        sprite, stream = picture(images, "NCHW", side), io.BytesIO()
        sprite.crop((0, 0, sprite.width, side * images.shape[2])).save(stream, "PNG")  # the grid must be square
        files["sprite.png"] = stream.getvalue()
    escaped = tag.replace("%", "%25").replace("/", "%2f").replace("\\", "%5c")
    folder = f"{step:05}/{escaped}"
    tf.io.gfile.makedirs(f"{log_dir}/{folder}")
    for name, contents in files.items():
        _write(f"{log_dir}/{folder}/{name}", contents)
    entry = config.embeddings.add(tensor_name=f"{tag}:{step:05}", tensor_path=f"{folder}/tensors.tsv")
    if labels is not None:
        entry.metadata_path = f"{folder}/metadata.tsv"
    if images is not None:
        entry.sprite.image_path = f"{folder}/sprite.png"
        entry.sprite.single_image_dim.extend([images.shape[3], images.shape[2]])
    _write(f"{log_dir}/projector_config.pbtxt", str(config).encode())
