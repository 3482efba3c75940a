"""What an export needs to know of each kind of model."""

from __future__ import annotations

from pathlib import Path
from typing import Protocol

import numpy as np
import torch
import transformers

from ..._module import Module

Programs = dict[str, torch.export.ExportedProgram]


class Kind(Protocol):
    model: transformers.PreTrainedModel

    def expected(self) -> np.ndarray:
        """The model's own result for some input."""

    def programs(self, cache_dtype: torch.dtype, /) -> Programs: ...

    def computed(self, module: Module) -> np.ndarray:
        """The file's result for the same input."""

    def save_settings(self, folder: Path) -> None: ...


def random_ids(model: transformers.PreTrainedModel, *shape: int) -> torch.Tensor:
    return torch.randint(model.config.get_text_config().vocab_size, shape, generator=torch.Generator().manual_seed(0))
