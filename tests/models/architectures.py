"""Architectures from `transformers`, tiny and with seeded random weights."""

import torch
from torch.export import Dim

_SMALL = {"hidden_size": 16, "num_attention_heads": 2, "intermediate_size": 32, "vocab_size": 50}
_TEXT = _SMALL | {"num_hidden_layers": 1, "max_position_embeddings": 32}
_DECODER = _TEXT | {"num_key_value_heads": 1, "use_cache": False}
_EXPERTS = _DECODER | {"num_local_experts": 4, "num_experts_per_tok": 2}

# The model's class, and its configuration.
MODELS = {
    "bert": ("BertModel", _TEXT),
    "gpt2": ("GPT2LMHeadModel", _DECODER | {"bos_token_id": 1, "eos_token_id": 2}),
    "llama": ("LlamaForCausalLM", _DECODER),
    "llama-masked": ("LlamaForCausalLM", _DECODER),
    "clip": ("CLIPTextModel", _TEXT | {"bos_token_id": 1, "eos_token_id": 49}),
    "t5": (
        "T5Model",
        {"d_model": 16, "d_kv": 8, "d_ff": 32, "num_layers": 1, "num_heads": 2, "vocab_size": 50}
        | {"use_cache": False},
    ),
    "swin": (
        "SwinModel",
        {"image_size": 16, "patch_size": 2, "embed_dim": 8, "window_size": 4}
        | {"depths": [2, 1], "num_heads": [2, 2]},
    ),
    "deberta": (
        "DebertaV2Model",
        _TEXT | {"relative_attention": True, "position_buckets": 8, "pos_att_type": ["p2c", "c2p"]},
    ),
    "mixtral": ("MixtralForCausalLM", _EXPERTS),
    "mixtral-batched": ("MixtralForCausalLM", _EXPERTS | {"experts_implementation": "batched_mm"}),
}


def build(name, **changes):
    """The model in eval mode, and its arguments."""
    import transformers

    kind, options = MODELS[name]
    kind = getattr(transformers, kind)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        return kind(kind.config_class(**options | changes)).eval(), inputs(name)


def inputs(name, batch=2, length=7):
    if name == "swin":
        return (torch.randn(batch, 3, 16, 16),)
    tokens, mask = torch.randint(2, 49, (batch, length)), torch.ones(batch, length, dtype=int)
    mask[-1, -2:] = 0
    if name == "clip":
        tokens[:, -3] = 49
    if name == "t5":
        return tokens, mask, torch.randint(2, 49, (batch, length))
    return (tokens,) if name in ("gpt2", "llama") else (tokens, mask)


def dynamic_shapes(name):
    batch, length = Dim("batch", max=16), Dim("length", max=31)
    if name == "swin":
        return ({0: batch},)
    return tuple({0: batch, 1: length} for _ in inputs(name))
