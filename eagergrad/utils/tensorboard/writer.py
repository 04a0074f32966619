"""Write event files, as in `torch.utils.tensorboard.writer`."""

from __future__ import annotations

import os
import socket
import time
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from eagergrad import _lazy
from eagergrad.utils.tensorboard import _media, _projector, summary

__all__ = ["FileWriter", "SummaryWriter"]

Step = int | None
Time = float | None
_POSITIVE_EDGES = np.cumprod([1e-12, *[1.1] * 773])  # TensorFlow's buckets, which end just below 1e20


class FileWriter:
    """One event file. A thread writes it, once `max_queue` events wait or after `flush_secs`."""

    def __init__(self, log_dir: Any, max_queue: int = 10, flush_secs: float = 120, filename_suffix: str = "") -> None:
        self.event_writer = EventFileWriter(str(log_dir), max_queue, flush_secs, filename_suffix)

    def get_logdir(self) -> str:
        return self.event_writer.get_logdir()

    def add_event(self, event: Any, step: Step = None, walltime: Time = None) -> None:
        event.wall_time = time.time() if walltime is None else walltime
        if step is not None:
            event.step = int(step)
        self.event_writer.add_event(event)

    def add_summary(self, summary: Any, global_step: Step = None, walltime: Time = None) -> None:
        self.add_event(Event(summary=summary), global_step, walltime)

    def flush(self) -> None:
        self.event_writer.flush()

    def close(self) -> None:
        self.event_writer.close()


class SummaryWriter:
    """Logs to `log_dir`, by default a new folder in `runs` whose name ends in `comment`.

    With `purge_step`, TensorBoard hides what earlier runs in that folder logged from that step on. Each `add_` method
    takes tensors, arrays or numbers. An image is uint8 or lies between 0 and 1, and `dataformats` names its dims.
    """

    def __init__(
        self,
        log_dir: Any = None,
        comment: str = "",
        purge_step: Step = None,
        max_queue: int = 10,
        flush_secs: float = 120,
        filename_suffix: str = "",
    ) -> None:
        run = f"{time.strftime('%b%d_%H-%M-%S')}_{socket.gethostname()}{comment}"
        self.log_dir = log_dir or os.path.join("runs", run)
        self.max_queue, self.flush_secs, self.filename_suffix = max_queue, flush_secs, filename_suffix
        self.default_bins = [*-_POSITIVE_EDGES[::-1], 0, *_POSITIVE_EDGES]
        self.all_writers: dict[str, FileWriter] = {}
        self._projector_config = ProjectorConfig()
        first = self._get_file_writer()
        if purge_step is not None:
            first.add_event(Event(file_version="brain.Event:2"), purge_step)
            first.add_event(Event(session_log=SessionLog(status=SessionLog.START)), purge_step)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def get_logdir(self) -> Any:
        return self.log_dir

    @property
    def file_writer(self) -> FileWriter | None:
        return self.all_writers.get(str(self.log_dir))

    def _get_file_writer(self, run: str = "") -> FileWriter:
        """That of the folder, or of one inside it. After `close`, it starts a new file."""
        folder = f"{self.log_dir}/{run}" if run else str(self.log_dir)
        if folder not in self.all_writers:
            self.all_writers[folder] = FileWriter(folder, self.max_queue, self.flush_secs, self.filename_suffix)
        return self.all_writers[folder]

    def _add(self, message: Any, step: Step = None, walltime: Time = None) -> None:
        self._get_file_writer().add_summary(message, step, walltime)

    def flush(self) -> None:
        for writer in self.all_writers.values():
            writer.flush()

    def close(self) -> None:
        while self.all_writers:
            self.all_writers.popitem()[1].close()

    def add_scalar(
        self,
        tag: str,
        scalar_value: Any,
        global_step: Step = None,
        walltime: Time = None,
        new_style: bool = False,
        double_precision: bool = False,
    ) -> None:
        message = summary.scalar(tag, scalar_value, new_style=new_style, double_precision=double_precision)
        self._add(message, global_step, walltime)

    def add_scalars(
        self, main_tag: str, tag_scalar_dict: Mapping[str, Any], global_step: Step = None, walltime: Time = None
    ) -> None:
        """Several curves in one chart. Each is a run of its own."""
        for tag, value in tag_scalar_dict.items():
            writer = self._get_file_writer(f"{main_tag.replace('/', '_')}_{tag}")
            writer.add_summary(summary.scalar(main_tag, value), global_step, walltime)

    def add_hparams(
        self,
        hparam_dict: dict[str, Any],
        metric_dict: dict[str, Any],
        hparam_domain_discrete: dict[str, list[Any]] | None = None,
        run_name: str | None = None,
        global_step: Step = None,
    ) -> None:
        """One row of the table of hyperparameters, as a run of its own."""
        messages = summary.hparams(hparam_dict, metric_dict, hparam_domain_discrete)
        with SummaryWriter(os.path.join(self.log_dir, run_name or str(time.time()))) as run:
            for message in (*messages, *(summary.scalar(*metric) for metric in metric_dict.items())):
                run._add(message, global_step)

    def add_tensor(self, tag: str, tensor: Any, global_step: Step = None, walltime: Time = None) -> None:
        self._add(summary.tensor_proto(tag, tensor), global_step, walltime)

    def add_text(self, tag: str, text_string: str, global_step: Step = None, walltime: Time = None) -> None:
        self._add(summary.text(tag, text_string), global_step, walltime)

    def add_histogram(
        self,
        tag: str,
        values: Any,
        global_step: Step = None,
        bins: Any = "tensorflow",
        walltime: Time = None,
        max_bins: int | None = None,
    ) -> None:
        bins = self.default_bins if isinstance(bins, str) and bins == "tensorflow" else bins
        self._add(summary.histogram(tag, values, bins, max_bins), global_step, walltime)

    def add_histogram_raw(
        self,
        tag: str,
        min: Any,
        max: Any,
        num: Any,
        sum: Any,
        sum_squares: Any,
        bucket_limits: Any,
        bucket_counts: Any,
        global_step: Step = None,
        walltime: Time = None,
    ) -> None:
        if len(bucket_limits) != len(bucket_counts):
            raise ValueError("len(bucket_limits) != len(bucket_counts): give the right edge of each bucket")
        message = summary.histogram_raw(tag, min, max, num, sum, sum_squares, bucket_limits, bucket_counts)
        self._add(message, global_step, walltime)

    def add_image(
        self, tag: str, img_tensor: Any, global_step: Step = None, walltime: Time = None, dataformats: str = "CHW"
    ) -> None:
        self._add(summary.image(tag, img_tensor, dataformats=dataformats), global_step, walltime)

    def add_images(
        self, tag: str, img_tensor: Any, global_step: Step = None, walltime: Time = None, dataformats: str = "NCHW"
    ) -> None:
        self.add_image(tag, img_tensor, global_step, walltime, dataformats)

    def add_image_with_boxes(
        self,
        tag: str,
        img_tensor: Any,
        box_tensor: Any,
        global_step: Step = None,
        walltime: Time = None,
        rescale: float = 1,
        dataformats: str = "CHW",
        labels: Any = None,
    ) -> None:
        labels = [labels] if isinstance(labels, str) else labels
        labels = labels if labels is not None and len(labels) == len(box_tensor) else None
        self._add(summary.image_boxes(tag, img_tensor, box_tensor, rescale, dataformats, labels), global_step, walltime)

    def add_figure(
        self, tag: str, figure: Any, global_step: Step = None, close: bool = True, walltime: Time = None
    ) -> None:
        """A matplotlib figure, or a list of them."""
        pictures = [_media.rendered(each, close) for each in (figure if isinstance(figure, list) else [figure])]
        self.add_image(tag, np.stack(pictures), global_step, walltime, "NHWC")

    def add_video(
        self, tag: str, vid_tensor: Any, global_step: Step = None, fps: float = 4, walltime: Time = None
    ) -> None:
        self._add(summary.video(tag, vid_tensor, fps), global_step, walltime)

    def add_audio(
        self, tag: str, snd_tensor: Any, global_step: Step = None, sample_rate: int = 44100, walltime: Time = None
    ) -> None:
        self._add(summary.audio(tag, snd_tensor, sample_rate), global_step, walltime)

    def add_embedding(
        self,
        mat: Any,
        metadata: Any = None,
        label_img: Any = None,
        global_step: Step = None,
        tag: str = "default",
        metadata_header: Sequence[str] | None = None,
    ) -> None:
        """Points for the projector, with a label (or under a header, several) and an NCHW picture for each."""
        place = self._projector_config, str(self.log_dir), tag, int(global_step or 0)
        _projector.add_embedding(*place, mat, metadata, metadata_header, label_img)

    def add_pr_curve(
        self,
        tag: str,
        labels: Any,
        predictions: Any,
        global_step: Step = None,
        num_thresholds: int = 127,
        weights: Any = None,
        walltime: Time = None,
    ) -> None:
        self._add(summary.pr_curve(tag, labels, predictions, num_thresholds, weights), global_step, walltime)

    def add_pr_curve_raw(
        self,
        tag: str,
        true_positive_counts: Any,
        false_positive_counts: Any,
        true_negative_counts: Any,
        false_negative_counts: Any,
        precision: Any,
        recall: Any,
        global_step: Step = None,
        num_thresholds: int = 127,
        weights: None = None,
        walltime: Time = None,
    ) -> None:
        if weights is not None:
            raise NotImplementedError("add_pr_curve_raw cannot weigh what is counted already: weigh the counts.")
        counts = true_positive_counts, false_positive_counts, true_negative_counts, false_negative_counts
        self._add(summary.pr_curve_raw(tag, *counts, precision, recall, num_thresholds), global_step, walltime)

    def add_mesh(
        self,
        tag: str,
        vertices: Any,
        colors: Any = None,
        faces: Any = None,
        config_dict: Any = None,
        global_step: Step = None,
        walltime: Time = None,
    ) -> None:
        self._add(summary.mesh(tag, vertices, colors, faces, config_dict), global_step, walltime)

    def add_custom_scalars(self, layout: Mapping[str, Any]) -> None:
        """Charts of scalars that are logged anyway. `summary.custom_scalars` has the format."""
        self._add(summary.custom_scalars(layout))

    def add_custom_scalars_multilinechart(self, tags: Any, category: str = "default", title: str = "untitled") -> None:
        self.add_custom_scalars({category: {title: ["Multiline", tags]}})

    def add_custom_scalars_marginchart(self, tags: Any, category: str = "default", title: str = "untitled") -> None:
        self.add_custom_scalars({category: {title: ["Margin", tags]}})

    def add_graph(self, *args: Any, **kwargs: Any) -> None:
        raise NotImplementedError("eagergrad lacks SummaryWriter.add_graph, which draws a TorchScript trace")

    def add_onnx_graph(self, prototxt: Any) -> None:
        raise NotImplementedError("eagergrad lacks SummaryWriter.add_onnx_graph")


_lazy.attach(globals())
