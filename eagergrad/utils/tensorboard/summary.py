"""The messages that TensorBoard's plugins read, as in `torch.utils.tensorboard.summary`."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary, SummaryMetadata
from tensorboard.compat.proto.tensor_pb2 import TensorProto
from tensorboard.plugins.custom_scalar import layout_pb2
from tensorboard.plugins.hparams import api_pb2, plugin_data_pb2
from tensorboard.plugins.hparams import metadata as hparams_tags
from tensorboard.plugins.mesh import metadata as mesh_metadata
from tensorboard.plugins.mesh.plugin_data_pb2 import MeshPluginData
from tensorboard.plugins.pr_curve.plugin_data_pb2 import PrCurvePluginData
from tensorboard.util.tensor_util import make_tensor_proto

from eagergrad import Tensor, _lazy
from eagergrad.utils.tensorboard._media import as_array, audio, image, image_boxes, video

__all__ = [
    "audio",
    "custom_scalars",
    "histogram",
    "histogram_raw",
    "hparams",
    "image",
    "image_boxes",
    "mesh",
    "pr_curve",
    "pr_curve_raw",
    "scalar",
    "tensor_proto",
    "text",
    "video",
]

_MOST_THRESHOLDS = 127  # TensorBoard reads no more


def _for_plugin(plugin: str, tag: str, tensor: Any = None, content: Any = None) -> Any:
    data = SummaryMetadata.PluginData(plugin_name=plugin, content=content and content.SerializeToString())
    return Summary(value=[Summary.Value(tag=tag, metadata=SummaryMetadata(plugin_data=data), tensor=tensor)])


def scalar(name: str, tensor: Any, *, new_style: bool = False, double_precision: bool = False) -> Any:
    """One number. Only the new style can hold it in double precision."""
    array = as_array(tensor)
    if array.size != 1:
        raise AssertionError(f"Tensor should contain one element (0 dimensions). Was given size: {array.size}.")
    number = float(array.item())
    if not new_style:
        return Summary(value=[Summary.Value(tag=name, simple_value=number)])
    if double_precision:
        return _for_plugin("scalars", name, TensorProto(dtype="DT_DOUBLE", double_val=[number]))
    return _for_plugin("scalars", name, TensorProto(dtype="DT_FLOAT", float_val=[number]))


def tensor_proto(tag: str, tensor: Any) -> Any:
    return _for_plugin("tensor", tag, make_tensor_proto(as_array(tensor)))


def text(tag: str, text: str) -> Any:
    """Markdown."""
    return _for_plugin("text", f"{tag}/text_summary", make_tensor_proto([text.encode()]))


def histogram_raw(
    name: str, min: Any, max: Any, num: Any, sum: Any, sum_squares: Any, bucket_limits: Any, bucket_counts: Any
) -> Any:
    """A histogram that is counted already. Each limit is the right edge of its bucket."""
    totals = {"min": min, "max": max, "num": num, "sum": sum, "sum_squares": sum_squares}
    counted = HistogramProto(
        **{key: float(total) for key, total in totals.items()},
        bucket_limit=map(float, bucket_limits),
        bucket=map(float, bucket_counts),
    )
    return Summary(value=[Summary.Value(tag=name, histo=counted)])


def histogram(name: str, values: Any, bins: Any, max_bins: int | None = None) -> Any:
    """`bins` is what `np.histogram` takes. Beyond `max_bins`, neighbours are merged."""
    flat = as_array(values).astype(float).reshape(-1)
    if not flat.size:
        raise ValueError("The input has no element.")
    counts, edges = np.histogram(flat, bins)
    if max_bins is not None and len(counts) > max_bins:
        starts = np.arange(0, len(counts), len(counts) // max_bins)
        counts, edges = np.add.reduceat(counts, starts), np.append(edges[starts], edges[-1])
    (filled,) = counts.nonzero()
    if not filled.size:
        raise ValueError("The histogram is empty: no value is finite and within the bins.")
    # Only right edges are stored, so an empty bucket comes first and marks the left one.
    first, end = filled[0], filled[-1] + 1
    totals = flat.min(), flat.max(), flat.size, flat.sum(), flat @ flat
    return histogram_raw(name, *totals, edges[first : end + 1], [0, *counts[first:end]])


def pr_curve_raw(
    tag: str, tp: Any, fp: Any, tn: Any, fn: Any, precision: Any, recall: Any, num_thresholds: int = 127
) -> Any:
    rows = np.stack(
        [np.asarray(row) if type(row) is list else as_array(row) for row in (tp, fp, tn, fn, precision, recall)]
    )
    content = PrCurvePluginData(num_thresholds=min(num_thresholds, _MOST_THRESHOLDS))
    return _for_plugin("pr_curves", tag, make_tensor_proto(rows.astype(np.float32)), content)


def pr_curve(tag: str, labels: Any, predictions: Any, num_thresholds: int = 127, weights: Any = None) -> Any:
    """Precision and recall at evenly spaced thresholds, from labels of 0 or 1 and probabilities."""
    count, truth = min(num_thresholds, _MOST_THRESHOLDS), as_array(labels).astype(float)
    passed, weights = np.floor(as_array(predictions) * (count - 1)), 1.0 if weights is None else as_array(weights)
    tp, fp = (
        np.histogram(passed, count, (0, count - 1), weights=share * weights)[0][::-1].cumsum()[::-1]
        for share in (truth, 1 - truth)
    )
    precision, recall = tp / np.maximum(tp + fp, 1e-7), tp / max(tp[0], 1e-7)
    return pr_curve_raw(tag, tp, fp, fp[0] - fp, tp[0] - tp, precision, recall, count)


def custom_scalars(layout: Mapping[str, Mapping[str, Sequence[Any]]]) -> Any:
    """From `{category: {title: ["Multiline", tags]}}`, where "Margin" takes the tags of a value and its two bounds."""

    def chart(title: str, kind: str, tags: Sequence[str]) -> Any:
        if kind != "Margin":
            return {"title": title, "multiline": {"tag": tags}}
        if len(tags) != 3:
            raise AssertionError(f"A margin chart takes 3 tags, but got {len(tags)}")
        return {"title": title, "margin": {"series": [dict(zip(("value", "lower", "upper"), tags, strict=True))]}}

    categories = [
        {"title": name, "chart": [chart(title, *each) for title, each in charts.items()]}
        for name, charts in layout.items()
    ]
    encoded = make_tensor_proto(layout_pb2.Layout(category=categories).SerializeToString())
    return _for_plugin("custom_scalars", "custom_scalars__config__", encoded)


def mesh(
    tag: str,
    vertices: Any,
    colors: Any,
    faces: Any,
    config_dict: Any,
    display_name: Any = None,
    description: Any = None,
) -> Any:
    """Batches of points or triangles. Each tensor has the shape (batch, count, 3)."""
    given = {"VERTEX": vertices, "FACE": faces, "COLOR": colors}
    parts = {name: as_array(each) for name, each in given.items() if each is not None}
    components = mesh_metadata.get_components_bitmask(list(map(MeshPluginData.ContentType.Value, parts)))
    config = json.dumps(config_dict or {}, sort_keys=True)
    summary = Summary()
    for name, array in parts.items():
        kind = MeshPluginData.ContentType.Value(name)
        metadata = mesh_metadata.create_summary_metadata(
            tag, display_name, kind, components, array.shape, description, config
        )
        summary.value.add(tag=f"{tag}_{name}", tensor=make_tensor_proto(array.astype(np.float32)), metadata=metadata)
    return summary


def _hparam(value: Any) -> tuple[str, Any]:
    """The field of a protobuf `Value` that holds it, and the plain value."""
    if isinstance(value, Tensor | np.generic):
        value = value.item()
    for kind, field in ((bool, "bool_value"), (int | float, "number_value"), (str, "string_value")):
        if isinstance(value, kind):
            return field, value
    raise ValueError("value should be one of int, float, str, bool, or torch.Tensor")


def hparams(
    hparam_dict: Any = None, metric_dict: Any = None, hparam_domain_discrete: dict[str, list[Any]] | None = None
) -> tuple[Any, Any, Any]:
    """Three summaries: the experiment's columns, the start of a run with its values, and the end of that run."""
    domains = hparam_domain_discrete or {}
    for name, each in (("hparam_dict", hparam_dict), ("metric_dict", metric_dict), ("hparam_domain_discrete", domains)):
        if not isinstance(each, dict):
            raise TypeError(f"parameter: {name} should be a dictionary, nothing logged.")
    for name, domain in domains.items():
        kind = type(hparam_dict.get(name))
        if (
            name not in hparam_dict
            or not isinstance(domain, list)
            or not all(isinstance(each, kind) for each in domain)
        ):
            raise TypeError(
                f"parameter: hparam_domain_discrete[{name}] should be a list of same type as hparam_dict[{name}]."
            )
    experiment = api_pb2.Experiment(metric_infos=[{"name": {"tag": name}} for name in metric_dict])
    start = plugin_data_pb2.SessionStartInfo()
    types = {"bool_value": "DATA_TYPE_BOOL", "number_value": "DATA_TYPE_FLOAT64", "string_value": "DATA_TYPE_STRING"}
    for name, given in hparam_dict.items():
        if given is not None:
            field, value = _hparam(given)
            setattr(start.hparams[name], field, value)
            column = experiment.hparam_infos.add(name=name, type=types[field])
            for choice in domains.get(name, ()):
                setattr(column.domain_discrete.values.add(), *_hparam(choice))

    def summary(tag: str, **content: Any) -> Any:
        return _for_plugin("hparams", tag, content=plugin_data_pb2.HParamsPluginData(**content))

    return (
        summary(hparams_tags.EXPERIMENT_TAG, experiment=experiment),
        summary(hparams_tags.SESSION_START_INFO_TAG, session_start_info=start),
        summary(hparams_tags.SESSION_END_INFO_TAG, session_end_info={"status": "STATUS_SUCCESS"}),
    )


_lazy.attach(globals())
