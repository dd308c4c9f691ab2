"""A small vision model with random weights, which needs no download."""

import json

import torch
from transformers import Dinov2Config, Dinov2Model


def save_tiny_model(folder, seed=0):
    torch.manual_seed(seed)
    config = Dinov2Config(
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        image_size=28,
        patch_size=14,
        initializer_range=0.2,
    )
    Dinov2Model(config).save_pretrained(folder)
    settings = {"size": 28, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
    return str(folder)
