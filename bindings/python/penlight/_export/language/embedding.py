"""A text encoder that gives a vector for each token. The runtime pools them, as the model's own settings say."""

from __future__ import annotations

import json
import shutil
from pathlib import Path

import numpy as np
import torch
import transformers

from ..._module import Module
from .kind import Programs, random_ids


def file_of(source: str, name: str) -> Path | None:
    found = transformers.utils.cached_file(source, name, _raise_exceptions_for_missing_entries=False)
    return None if found is None else Path(found)


class TokenVectors(torch.nn.Module):
    def __init__(self, model: transformers.PreTrainedModel) -> None:
        super().__init__()
        self.model = model

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor) -> torch.Tensor:
        return self.model(input_ids=input_ids, attention_mask=attention_mask).last_hidden_state


class TextEmbedding:
    def __init__(self, source: str) -> None:
        self.source = source
        self.model = transformers.AutoModel.from_pretrained(source, dtype=torch.float32).eval()
        self.model.config.use_cache = False
        if hasattr(self.model, "pooler"):
            self.model.pooler = None
        self.ids = random_ids(self.model, 3, 7)
        self.mask = (torch.arange(7) < torch.tensor([[7], [4], [1]])).long()

    def expected(self) -> np.ndarray:
        return np.asarray(TokenVectors(self.model)(self.ids, self.mask)[self.mask == 1])

    def programs(self, _cache_dtype: torch.dtype, /) -> Programs:
        sizes = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
        example = (self.ids[:2, :5].clone(), self.mask[:2, :5].clone())
        return {
            "model": torch.export.export(TokenVectors(self.model), example, dynamic_shapes=(sizes, sizes), strict=False)
        }

    def computed(self, module: Module) -> np.ndarray:
        return np.asarray(module(self.ids, self.mask)[self.mask.numpy() == 1])

    def save_settings(self, folder: Path) -> None:
        self.model.config.to_json_file(folder / "config.json")
        names = ["modules.json", "sentence_bert_config.json", "config_sentence_transformers.json"]
        listed = file_of(self.source, "modules.json")
        for module in json.loads(listed.read_bytes()) if listed else []:
            path, kind = module["path"], module["type"].rpartition(".")[2]
            if kind in ("Pooling", "Dense") and Path(path).name == path != "..":
                names += [f"{path}/config.json"] + [f"{path}/model.safetensors"] * (kind == "Dense")
        for name in names:
            if found := file_of(self.source, name):
                (folder / name).parent.mkdir(exist_ok=True)
                shutil.copyfile(found, folder / name)
