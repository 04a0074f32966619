"""Models of timm and torchvision, made tiny. Each entry of `MODELS` gives a model and a function for its loss."""

import functools

import numpy as np
import timm
import torch
from torchvision import models

_TRANSFORMER = {"img_size": 32, "patch_size": 8, "embed_dim": 32, "depth": 2, "num_heads": 2}
_STAGES = {"depths": (1, 1, 1, 1), "dims": (8, 8, 16, 16)}
_WINDOWS = {"img_size": 32, "embed_dim": 8, "depths": (2, 1), "num_heads": (2, 2), "window_size": 4}
_TIMM = {
    "beit_base_patch16_224": _TRANSFORMER,
    "cait_xxs24_224": _TRANSFORMER,
    "convnext_atto": _STAGES,
    "convnextv2_atto": _STAGES,
    "deit_tiny_distilled_patch16_224": _TRANSFORMER,
    "eva02_tiny_patch14_224": _TRANSFORMER,
    "pvt_v2_b0": {"depths": (1, 1, 1, 1), "embed_dims": (8, 8, 10, 16)},
    "swin_tiny_patch4_window7_224": _WINDOWS,
    "swinv2_tiny_window8_256": _WINDOWS,
    "test_byobnet": {},
    "test_efficientnet": {},
    "test_nfnet": {},
    "test_resnet": {},
    "vit_tiny_patch16_224": _TRANSFORMER,
    "xcit_nano_12_p8_224": _TRANSFORMER,
}
# Their named variants let no size be changed.
_TIMM_CLASSES = {
    "convmixer": functools.partial(timm.models.ConvMixer, 16, 2),
    "mlp_mixer": functools.partial(timm.models.MlpMixer, img_size=32, patch_size=8, embed_dim=16, num_blocks=2),
    "poolformer": functools.partial(timm.models.MetaFormer, **_STAGES),
}
_BLOCK = models.convnext.CNBlockConfig
_TORCHVISION = {
    "convnext": functools.partial(models.ConvNeXt, [_BLOCK(8, 16, 1), _BLOCK(16, None, 1)]),
    "densenet": functools.partial(models.DenseNet, 4, (2, 2), 8),
    "mobilenet_v2": functools.partial(models.MobileNetV2, inverted_residual_setting=[[1, 8, 1, 1], [2, 16, 2, 2]]),
    "resnet": functools.partial(models.ResNet, models.resnet.BasicBlock, [1, 1, 1, 1]),
    "shufflenet_v2": functools.partial(models.ShuffleNetV2, [1, 2, 1], [8, 8, 16, 16, 32]),
    "squeezenet": models.squeezenet1_1,
    "swin": functools.partial(models.SwinTransformer, [4, 4], 8, [2, 1], [2, 2], [4, 4]),
    "vit": functools.partial(models.VisionTransformer, 32, 8, 2, 2, 16, 32),
}


def _make(build):
    model = build(num_classes=3)
    for module in model.modules():  # batch norms train, but nothing is dropped at random
        if "Drop" in type(module).__name__ or "Stochastic" in type(module).__name__:
            module.eval()
    images = torch.tensor(np.random.default_rng(0).standard_normal((4, 3, 32, 32), np.float32))
    labels = torch.tensor([0, 1, 2, 1])
    return model, lambda model: torch.nn.functional.cross_entropy(model(images), labels)


_BUILDERS = {
    **{f"timm/{name}": functools.partial(timm.create_model, name, **given) for name, given in _TIMM.items()},
    **{f"timm/{name}": build for name, build in _TIMM_CLASSES.items()},
    **{f"torchvision/{name}": build for name, build in _TORCHVISION.items()},
}
MODELS = {name: functools.partial(_make, build) for name, build in _BUILDERS.items()}
