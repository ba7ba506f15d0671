"""The shape of a transformer: its keys, its presets, and the sizes that follow from them."""

import math
from typing import NamedTuple, Self

from pydantic import Field, model_validator

from ...base.errors import InputError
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
    """Transformer blocks."""
    hidden: int = Field(ge=1, le=1 << 20)
    """The width of a token's state."""
    heads: int = Field(ge=1, le=1 << 14)
    """Of attention."""
    kv_heads: int = Field(default=0, ge=0, le=1 << 14)
    """Heads of keys and values; by default ``heads``."""
    head_dim: int = Field(default=0, ge=0, le=1 << 14)
    """By default ``hidden / heads``."""
    ffn: int = Field(default=0, ge=0, le=1 << 22)
    """The inner width of the MLP; by default four times ``hidden``."""
    gated_mlp: bool = False
    """Whether the MLP has three matrices, as with SwiGLU."""
    vocab: int = Field(default=50_257, ge=1, le=1 << 24)
    """Tokens in the vocabulary."""
    tied_embeddings: bool = False
    """Whether the input and the output share one matrix."""
    experts: int = Field(default=0, ge=0, le=1 << 16)
    """Routed experts in a layer; 0 for a dense model."""
    top_k: int = Field(default=2, ge=1, le=1 << 16)
    """Experts that each token meets."""
    expert_ffn: int = Field(default=0, ge=0, le=1 << 22)
    """The inner width of an expert; by default ``ffn``."""
    shared_experts: float = Field(default=0, ge=0, le=1024)
    """Experts that every token meets."""
    dense_layers: int = Field(default=0, ge=0)
    """Layers of a mixture of experts that have none."""
    q_rank: int = Field(default=0, ge=0, le=1 << 20)
    """Of the queries under latent attention; 0 for full rank."""
    kv_rank: int = Field(default=0, ge=0, le=1 << 20)
    """Of multi-head latent attention; 0 for ordinary attention."""
    rope_dim: int = Field(default=0, ge=0, le=1 << 14)
    """The rotary part that latent attention adds to each head's keys."""
    windowed_layers: int = Field(default=0, ge=0)
    """Layers that attend to a sliding window only."""
    window: int = Field(default=0, ge=0, le=1 << 30)
    """Tokens in that window."""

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
