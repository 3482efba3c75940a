"""Whisper as two programs. The first also makes the keys and values that the second attends to at every step."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from torch.nn.functional import scaled_dot_product_attention

from ..._module import Module
from .kind import Programs, random_ids


def by_heads(attention: Any, x: torch.Tensor) -> torch.Tensor:
    return x.view(1, x.shape[1], attention.num_heads, attention.head_dim).transpose(1, 2)


def attend(attention: Any, x: torch.Tensor, pair: Any, mask: torch.Tensor | None = None) -> torch.Tensor:
    mixed = scaled_dot_product_attention(
        by_heads(attention, attention.q_proj(x)), pair[0].float(), pair[1].float(), mask
    )
    return attention.out_proj(mixed.transpose(1, 2).reshape(x.shape))


class Listener(torch.nn.Module):
    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.encoder, self.dtype = model.model.encoder, dtype
        self.attentions = [layer.encoder_attn for layer in model.model.decoder.layers]
        self.projections = torch.nn.ModuleList(each for one in self.attentions for each in (one.k_proj, one.v_proj))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """[2 * layers, 1, heads, frames, depth]"""
        hidden = self.encoder(features).last_hidden_state
        return torch.stack(
            [by_heads(self.attentions[0], project(hidden).to(self.dtype)) for project in self.projections]
        )


class Step(torch.nn.Module):
    """It holds only the layers that it uses, since each program is saved with all that its module holds."""

    PARTS = (
        "self_attn_layer_norm",
        "self_attn",
        "encoder_attn_layer_norm",
        "final_layer_norm",
        "fc1",
        "activation_fn",
        "fc2",
    )

    def __init__(self, model: Any, dtype: torch.dtype) -> None:
        super().__init__()
        decoder = model.model.decoder
        self.tokens, self.places, self.norm, self.head = (
            decoder.embed_tokens,
            decoder.embed_positions,
            decoder.layer_norm,
            model.proj_out,
        )
        self.length = model.config.max_target_positions
        self.layers = torch.nn.ModuleList()
        for layer in decoder.layers:
            own, cross = layer.self_attn, layer.encoder_attn
            parts = torch.nn.ModuleDict({name: getattr(layer, name) for name in self.PARTS})
            parts.cross = torch.nn.ModuleDict({"q_proj": cross.q_proj, "out_proj": cross.out_proj})
            parts.cross.num_heads, parts.cross.head_dim = cross.num_heads, cross.head_dim
            for name in ("cached_keys", "cached_values"):
                parts.register_buffer(name, torch.zeros(1, own.num_heads, self.length, own.head_dim, dtype=dtype))
            self.layers.append(parts)

    def forward(self, token: torch.Tensor, heard: torch.Tensor, position: torch.Tensor) -> torch.Tensor:
        x = self.tokens(token) + torch.nn.functional.embedding(position, self.places.weight)
        visible = torch.arange(self.length).view(1, -1) <= position
        for index, layer in enumerate(self.layers):
            own, normal = layer.self_attn, layer.self_attn_layer_norm(x)
            caches = [
                cache.index_copy_(2, position, by_heads(own, project(normal)).to(cache.dtype))
                for cache, project in ((layer.cached_keys, own.k_proj), (layer.cached_values, own.v_proj))
            ]
            x = x + attend(own, normal, caches, visible)
            x = x + attend(layer.cross, layer.encoder_attn_layer_norm(x), heard[2 * index : 2 * index + 2])
            x = x + layer.fc2(layer.activation_fn(layer.fc1(layer.final_layer_norm(x))))
        return self.head(self.norm(x))


class SpeechRecognition:
    def __init__(self, source: str) -> None:
        self.model = transformers.WhisperForConditionalGeneration.from_pretrained(source, dtype=torch.float32).eval()
        shape = (1, self.model.config.num_mel_bins, 2 * self.model.config.max_source_positions)
        self.features = torch.rand(shape, generator=torch.Generator().manual_seed(0)) - 0.5
        self.ids = random_ids(self.model, 1, 3)

    def expected(self) -> np.ndarray:
        return np.asarray(self.model(self.features, decoder_input_ids=self.ids).logits)

    def programs(self, cache_dtype: torch.dtype) -> Programs:
        listener = Listener(self.model, cache_dtype)
        example = (self.ids[:, :1].clone(), listener(self.features), torch.arange(1))
        return {
            "encoder": torch.export.export(listener, (self.features,), strict=False),
            "text_decoder": torch.export.export(Step(self.model, cache_dtype), example, strict=False),
        }

    def computed(self, module: Module) -> np.ndarray:
        heard = module.call("encoder", self.features)
        return np.concatenate(
            [module.call("text_decoder", self.ids[:, at], heard, at) for at in torch.arange(3).split(1)], 1
        )

    def save_settings(self, folder: Path) -> None:
        self.model.generation_config.to_json_file(folder / "generation_config.json")
