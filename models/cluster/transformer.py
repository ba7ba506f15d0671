"""The shape of a transformer: from a preset, from its keys, or from a Hugging Face ``config.json``."""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple, Self

from pydantic import Field, model_validator

from ...base.errors import InputError
from ...base.files import read_text
from .arrays import Values
from .catalogue import Catalogue, Entry

# A grouped matrix product has one size of tile for all its matrices.
_TILE = 256


class Shape(NamedTuple):
    """What the cost of a transformer depends on. Counts are for the mean layer."""

    layers: Values
    hidden: Values
    heads: Values
    vocab: Values
    embedding_params: Values
    dense_params: Values
    """Those that every token meets."""
    expert_params: Values
    active_params: Values
    """Those that one token meets."""
    attention_width: Values
    kv_width: Values
    """Numbers cached for each token."""
    inner_width: Values
    """Numbers that a token's matrix products read and write, besides its hidden state."""
    expert_padding: Values
    """An expert's matrices rounded up to whole tiles, against their true size."""
    expert_layers: Values
    """The share of layers that have experts."""
    experts: Values
    top_k: Values
    windowed: Values
    """The share of layers that attend to a window only."""
    window: Values


class Transformer(Entry):
    layers: int = Field(ge=1, le=10_000)
    hidden: int = Field(ge=1, le=1 << 20)
    heads: int = Field(ge=1, le=1 << 14)
    kv_heads: int = Field(default=0, ge=0, le=1 << 14)
    """By default ``heads``."""
    head_dim: int = Field(default=0, ge=0, le=1 << 14)
    """By default ``hidden / heads``."""
    ffn: int = Field(default=0, ge=0, le=1 << 22)
    """By default four times ``hidden``."""
    gated_mlp: bool = False
    vocab: int = Field(default=50_257, ge=1, le=1 << 24)
    tied_embeddings: bool = False
    experts: int = Field(default=0, ge=0, le=1 << 16)
    top_k: int = Field(default=2, ge=1, le=1 << 16)
    expert_ffn: int = Field(default=0, ge=0, le=1 << 22)
    """By default ``ffn``."""
    shared_experts: float = Field(default=0, ge=0, le=1024)
    dense_layers: int = Field(default=0, ge=0)
    """Layers of a mixture of experts that have none."""
    q_rank: int = Field(default=0, ge=0, le=1 << 20)
    kv_rank: int = Field(default=0, ge=0, le=1 << 20)
    """Of multi-head latent attention; 0 for ordinary attention."""
    rope_dim: int = Field(default=0, ge=0, le=1 << 14)
    windowed_layers: int = Field(default=0, ge=0)
    window: int = Field(default=0, ge=0, le=1 << 30)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.experts and self.top_k > self.experts:
            raise InputError(f"must be at most the {self.experts} experts, not {self.top_k}", key="top_k")
        for key in ("dense_layers", "windowed_layers"):
            if getattr(self, key) > self.layers:
                raise InputError(f"must be at most the {self.layers} layers", key=key)
        return self

    @property
    def params(self) -> float:
        shape = self.shape
        return shape.layers * (shape.dense_params + shape.expert_params) + shape.embedding_params

    @property
    def shape(self) -> Shape:
        hidden, head_dim, ffn = (
            self.hidden,
            self.head_dim or self.hidden / self.heads,
            self.ffn or 4 * self.hidden,
        )
        values, keys = self.heads * head_dim, self.heads * (head_dim + self.rope_dim)
        if self.kv_rank:
            kv_width = self.kv_rank + self.rope_dim
            query = self.q_rank * (hidden + keys) if self.q_rank else hidden * keys
            attention = query + hidden * kv_width + self.kv_rank * 2 * values + values * hidden
            attention_io = 2 * (keys + values)
        else:
            kv_width = 2 * (self.kv_heads or self.heads) * head_dim
            attention_io = 2 * values + kv_width
            attention = hidden * attention_io

        matrices = 3 if self.gated_mlp else 2
        sparse = (1 - self.dense_layers / self.layers) * (self.experts > 0)
        expert_width = sparse * matrices * (self.expert_ffn or ffn)
        dense_width = (1 - sparse) * matrices * ffn + self.shared_experts * expert_width
        dense_params = attention + hidden * (dense_width + sparse * self.experts)
        return Shape(
            layers=self.layers,
            hidden=hidden,
            heads=self.heads,
            vocab=self.vocab,
            embedding_params=self.vocab * hidden * (1.0 if self.tied_embeddings else 2.0),
            dense_params=dense_params,
            expert_params=hidden * expert_width * self.experts,
            active_params=dense_params + hidden * expert_width * self.top_k,
            attention_width=(keys + values) / 2,
            kv_width=kv_width,
            inner_width=attention_io + dense_width + expert_width * self.top_k,
            expert_padding=math.prod(
                math.ceil(side / _TILE) * _TILE / side for side in (hidden, self.expert_ffn or ffn)
            ),
            expert_layers=sparse,
            experts=self.experts,
            top_k=self.top_k,
            windowed=self.windowed_layers / self.layers,
            window=self.window,
        )


MODELS = Catalogue("model", Transformer, "models.toml")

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
    path = path / "config.json" if path.is_dir() else path
    text = read_text(path, max_bytes=4 << 20)
    try:
        config = json.loads(text)
        config = dict(config.get("text_config") or config)
    except (ValueError, AttributeError, TypeError, RecursionError) as error:
        raise InputError(f"not a model's config.json: {error}", file=path) from None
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
    except InputError as error:
        raise InputError(error.problem, key=_CONFIG_KEYS.get(error.key, [error.key])[0], file=path) from None
    shared = config.get("shared_expert_intermediate_size")
    if isinstance(shared, int) and model.expert_ffn:
        return model.replace(shared_experts=shared / model.expert_ffn)
    return model
