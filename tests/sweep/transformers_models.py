"""Model types of transformers, made tiny. Each entry of `MODELS` gives a model and a function for its loss."""

import functools

import numpy as np
import torch
import transformers

# The value that a configuration gets for each of these settings that it has.
_TINY = {
    64: "vocab_size max_position_embeddings n_positions max_seq_len",
    48: "intermediate_size ffn_dim encoder_ffn_dim decoder_ffn_dim d_ff ffn_hidden_size hidden_dim n_inner",
    32: "hidden_size d_model n_embd dim embedding_size word_embed_proj_dim pooler_hidden_size image_size",
    16: "moe_intermediate_size shared_expert_intermediate_size projection_dim",
    8: "head_dim d_kv patch_size",
    4: "num_attention_heads n_head n_heads num_heads encoder_attention_heads decoder_attention_heads num_experts "
    "num_local_experts n_routed_experts rotary_dim sliding_window",
    2: "num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers num_decoder_layers "
    "num_key_value_heads num_experts_per_tok eos_token_id",
    1: "bos_token_id decoder_start_token_id",
    0: "pad_token_id",
}
_SETTINGS = {name: value for value, names in _TINY.items() for name in names.split()}


def _tiny(kind, **given):
    settings = {name: value for name, value in _SETTINGS.items() if name in kind().to_dict()}
    return settings | given


def _text(rng):
    ids, mask = rng.integers(3, 64, (2, 8)), np.ones((2, 8), np.int64)
    mask[0, -2:] = 0
    return {"input_ids": ids, "attention_mask": mask, "labels": np.where(mask, ids, -100)}


def _translation(rng):
    return _text(rng) | {"labels": rng.integers(3, 64, (2, 5))}


def _images(rng):
    return {"pixel_values": rng.standard_normal((2, 3, 32, 32), np.float32), "labels": np.array([0, 1])}


def _captions(rng):
    return {"pixel_values": _images(rng)["pixel_values"], "input_ids": _text(rng)["input_ids"], "return_loss": True}


def _sound(name, *shape, labels=(2,), classes=2):
    return lambda rng: {name: rng.standard_normal((2, *shape), np.float32), "labels": rng.integers(0, classes, labels)}


def _make(model_type, head, inputs, given):
    kind = transformers.CONFIG_MAPPING[model_type]
    parts = {name: _tiny(part) for name, part in kind.sub_configs.items() if name in ("text_config", "vision_config")}
    model = getattr(transformers, f"AutoModel{head}").from_config(kind(**_tiny(kind, **parts, **given))).eval()
    batch = inputs(np.random.default_rng(0))
    batch = {name: torch.tensor(value) if isinstance(value, np.ndarray) else value for name, value in batch.items()}
    return model, lambda model: model(**batch).loss


def _family(head, inputs, plain="", **special):
    types = dict.fromkeys(plain.split(), {}) | special  # noqa: RUF024 (the settings are only read)
    return {f"transformers/{name}": functools.partial(_make, name, head, inputs, types[name]) for name in types}


_WAVES = {"conv_dim": (16, 16), "conv_stride": (4, 2), "conv_kernel": (8, 3), "num_conv_pos_embedding_groups": 2}
_LATENT = {"q_lora_rank": 16, "kv_lora_rank": 16, "qk_rope_head_dim": 8, "qk_nope_head_dim": 8, "v_head_dim": 8}
_STAGES = {"hidden_sizes": [8, 16], "depths": [1, 1]}

_DECODERS = _family(
    "ForCausalLM",
    _text,
    "bloom cohere falcon gemma gemma2 gemma3_text gpt2 gpt_bigcode gpt_neox gptj granite llama mistral mpt olmo2 opt "
    "phi phi3 qwen2 qwen3 stablelm starcoder2",
    gpt_neo={"attention_types": [[["global", "local"], 1]], "window_size": 4},
    mamba={"state_size": 4},
)
_MIXTURES = _family(
    "ForCausalLM",
    _text,
    "gpt_oss granitemoe mixtral olmoe qwen2_moe qwen3_moe",
    deepseek_v3=_LATENT | {"first_k_dense_replace": 1, "n_group": 2, "topk_group": 1, "num_key_value_heads": 4},
)
_ENCODERS = _family(
    "ForMaskedLM",
    _text,
    "albert bert convbert deberta deberta-v2 distilbert electra modernbert mpnet roberta roformer xlm-roberta",
)
_ENCODER_DECODERS = _family(
    "ForSeq2SeqLM",
    _translation,
    "bart blenderbot m2m_100 mbart mt5 pegasus",
    t5={"decoder_start_token_id": 0},
    marian={"decoder_vocab_size": 64},
    switch_transformers={"num_sparse_encoder_layers": 1, "num_sparse_decoder_layers": 1, "decoder_start_token_id": 0},
)
_VISION = _family(
    "ForImageClassification",
    _images,
    "beit dinov2 ijepa vit",
    convnext=_STAGES | {"num_stages": 2, "patch_size": 4},
    resnet=_STAGES,
    swin={"embed_dim": 8, "depths": [2, 1], "num_heads": [2, 2], "window_size": 4, "patch_size": 4},
) | _family("", _captions, "clip siglip")
_AUDIO = {
    **_family("ForCTC", _sound("input_values", 200, labels=(2, 4), classes=64), wav2vec2=_WAVES, hubert=_WAVES),
    **_family("ForAudioClassification", _sound("input_values", 200), wavlm=_WAVES),
    **_family(
        "ForAudioClassification",
        _sound("input_values", 32, 16),
        **{"audio-spectrogram-transformer": {"max_length": 32, "num_mel_bins": 16}},
    ),
    **_family(
        "ForSpeechSeq2Seq",
        _sound("input_features", 8, 32, labels=(2, 4), classes=64),
        whisper={"num_mel_bins": 8, "max_source_positions": 16, "max_target_positions": 16},
    ),
}
MODELS = _DECODERS | _MIXTURES | _ENCODERS | _ENCODER_DECODERS | _VISION | _AUDIO
