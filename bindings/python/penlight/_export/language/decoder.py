"""A transformers model as a module that keeps its own cache."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

from ..._errors import InvalidArgumentError
from ..._module import Module
from .kind import Programs, random_ids

USUAL_CONTEXT = 2048


class PlacedLayer(transformers.StaticLayer):
    """Writes where it is told to. A sliding window gets one too: the model's mask hides what lies outside."""

    def __init__(self, keys: torch.Tensor, values: torch.Tensor, positions: torch.Tensor, start: torch.Tensor) -> None:
        super().__init__(keys.shape[2])
        self.keys, self.values, self.positions, self.cumulative_length = keys, values, positions, start
        self.is_initialized = True

    def update(self, keys: torch.Tensor, values: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor, torch.Tensor]:
        self.keys.index_copy_(2, self.positions, keys.to(self.keys.dtype))
        self.values.index_copy_(2, self.positions, values.to(self.values.dtype))
        return self.keys.to(keys.dtype), self.values.to(values.dtype)


class Decoder(torch.nn.Module):
    def __init__(self, model: transformers.PreTrainedModel, context_length: int, cache_dtype: torch.dtype) -> None:
        super().__init__()
        self.model = model
        # One call shows the shapes, which no setting gives for every architecture.
        layers = model(torch.zeros(1, 2, dtype=torch.long), use_cache=True).past_key_values.layers
        self.layer_count = len(layers)
        for index, layer in enumerate(layers):
            if getattr(layer, "keys", None) is None or hasattr(layer, "conv_states"):
                raise NotImplementedError("it has recurrent layers, which only ExecuTorch's export_llm exports")
            for name, seen in (("keys", layer.keys), ("values", layer.values)):
                cache = torch.zeros(1, seen.shape[1], context_length, seen.shape[3], dtype=cache_dtype)
                self.register_buffer(f"{name}_{index}", cache)

    def forward(self, input_ids: torch.Tensor, cache_position: torch.Tensor) -> torch.Tensor:
        start = cache_position[0]
        layers = [
            PlacedLayer(getattr(self, f"keys_{index}"), getattr(self, f"values_{index}"), cache_position, start)
            for index in range(self.layer_count)
        ]
        return self.model(input_ids=input_ids, past_key_values=transformers.Cache(layers=layers), use_cache=True).logits


class TextGeneration:
    def __init__(self, source: str, context_length: int | None) -> None:
        self.model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).eval()
        longest = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        self.context_length = context_length or min(USUAL_CONTEXT, longest or USUAL_CONTEXT)
        if longest and self.context_length > longest:
            raise InvalidArgumentError(f"the model's context is at most {longest} tokens, got {context_length}")
        self.ids = random_ids(self.model, 1, 8)

    def expected(self) -> np.ndarray:
        return np.asarray(self.model(self.ids).logits)

    def programs(self, cache_dtype: torch.dtype) -> Programs:
        length = torch.export.Dim("length", max=self.context_length - 1)
        example = (torch.zeros(1, 3, dtype=torch.long), torch.arange(3))
        decoder = Decoder(self.model, self.context_length, cache_dtype)
        return {"model": torch.export.export(decoder, example, dynamic_shapes=({1: length}, {0: length}), strict=False)}

    def computed(self, module: Module) -> np.ndarray:
        """A prompt, a further chunk and a step."""
        return np.concatenate([module(self.ids[:, places], places) for places in torch.arange(8).split([4, 3, 1])], 1)

    def save_settings(self, folder: Path) -> None:
        self.model.generation_config.to_json_file(folder / "generation_config.json")
