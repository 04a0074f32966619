"""Seldom used top-level functions that are made of other public ones. They load on first use, from `HOMES`."""

from typing import Any

from eagergrad._overrides.functions import overridable

_NAMES = {
    "control": "cond sym_ite while_loop",
    "layers": """affine_grid_generator conv_tbc convolution grid_sampler_2d grid_sampler_3d native_layer_norm
        norm_except_dim""",
    "losses": """binary_cross_entropy_with_logits cosine_embedding_loss ctc_loss hinge_embedding_loss kl_div
        margin_ranking_loss poisson_nll_loss triplet_margin_loss""",
    "rounding": "fake_quantize_per_channel_affine fake_quantize_per_tensor_affine",
    "segments": "_segment_reduce segment_reduce",
}
HOMES = {name: f"{__name__}.{module}" for module, names in _NAMES.items() for name in names.split()}


def publish(namespace: dict[str, Any]) -> None:
    """Make the functions of one of these modules overridable, under their top-level names."""
    for name in _NAMES[namespace["__name__"].rpartition(".")[2]].split():
        namespace[name] = overridable(namespace[name], "eagergrad", name)
