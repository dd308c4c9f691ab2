"""Small models with random weights, which need no download."""

import json

import torch
from transformers import BertConfig, BertModel, BertTokenizer, Dinov2Config, Dinov2Model


def save_tiny_model(folder, seed=0, **settings):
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
    return with_processor(folder, **settings)


def with_processor(folder, **settings):
    usual = {
        "image_processor_type": "BitImageProcessor",
        "size": {"shortest_edge": 32},
        "crop_size": 28,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(usual | settings))
    return str(folder)


def save_tiny_text_model(folder, words, seed=0):
    torch.manual_seed(seed)
    vocabulary = {word: n for n, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", *words])}
    config = BertConfig(
        vocab_size=len(vocabulary),
        hidden_size=256,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
    )
    BertModel(config).save_pretrained(folder)
    BertTokenizer(vocabulary).save_pretrained(folder)
    return str(folder)
