"""A transformer's shape, from a Hugging Face ``config.json``."""

import os
from pathlib import Path
from typing import Any

from ...base.errors import InputError
from ...base.files import read_json
from .transformer import Transformer

MAX_BYTES = 4 << 20

_CONFIG_KEYS = {
    "layers": ("num_hidden_layers", "n_layer", "n_layers", "num_layers"),
    "hidden": ("hidden_size", "n_embd", "d_model"),
    "heads": ("num_attention_heads", "n_head", "n_heads"),
    "kv_heads": ("num_key_value_heads", "num_kv_heads"),
    "head_dim": ("v_head_dim", "head_dim"),
    "ffn": ("intermediate_size", "n_inner", "ffn_dim", "ffn_hidden_size"),
    "vocab": ("vocab_size",),
    "tied_embeddings": ("tie_word_embeddings",),
    "experts": ("num_local_experts", "n_routed_experts", "num_experts"),
    "top_k": ("num_experts_per_tok", "experts_per_token"),
    "expert_ffn": ("moe_intermediate_size",),
    "shared_experts": ("n_shared_experts",),
    "dense_layers": ("first_k_dense_replace",),
    "q_rank": ("q_lora_rank",),
    "kv_rank": ("kv_lora_rank",),
    "rope_dim": ("qk_rope_head_dim",),
}
_UNGATED = {"gpt2", "gptj", "gpt_neo", "gpt_neox", "gpt_bigcode", "opt", "bloom", "falcon", "mpt"}
_UNGATED |= {"phi", "starcoder2", "nemotron", "bert"}
_TIED = {"gpt2", "gpt_neo", "gpt_bigcode", "opt", "bloom", "mpt", "gemma", "gemma2", "gemma3_text"}


def read_config(path: Path) -> Transformer:
    """The model that a Hugging Face ``config.json``, or the folder that holds it, describes."""
    path = path / "config.json" if os.path.isdir(path) else path  # noqa: PTH112 - never raises
    config = read_json(path, max_bytes=MAX_BYTES)
    if isinstance(config.get("text_config"), dict):
        config = config["text_config"]
    family = str(config.get("model_type") or "custom").strip().lower()
    table: dict[str, Any] = {
        "name": family,
        "gated_mlp": family not in _UNGATED,
        "tied_embeddings": family in _TIED,
    }
    for ours, theirs in _CONFIG_KEYS.items():
        if given := [config[key] for key in theirs if config.get(key) is not None]:
            table[ours] = given[0]
    if config.get("multi_query") and not config.get("new_decoder_architecture"):
        table["kv_heads"] = 1
    if isinstance(kinds := config.get("layer_types"), list) and config.get("sliding_window"):
        table |= {"windowed_layers": kinds.count("sliding_attention"), "window": config["sliding_window"]}
    try:
        model = Transformer.parse(table)
        shared = config.get("shared_expert_intermediate_size")
        if isinstance(shared, int) and model.expert_ffn:
            return model.replace(shared_experts=min(shared, 1 << 62) / model.expert_ffn)
    except InputError as error:
        raise InputError(error.problem, key=_CONFIG_KEYS.get(error.key, [error.key])[0], file=path) from None
    return model
