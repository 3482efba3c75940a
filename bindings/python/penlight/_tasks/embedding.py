"""Text to vectors."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from .base import Task


class TextEmbedder(Task):
    """A sentence-transformers model, with its tokenizer and its pooling. Any number of threads may use it at once."""

    _kind = 2

    @property
    def dimensions(self) -> int:
        return int(self._run("info")["dimensions"])

    @property
    def max_tokens(self) -> int:
        """A text is cut after so many."""
        return int(self._run("info")["max_tokens"])

    def embed(
        self, texts: str | Iterable[str], *, prompt_name: str | None = None, normalize: bool = False
    ) -> NDArray[np.float32]:
        """One vector for a string, and otherwise a row for each text. `prompt_name` is one of the model's own."""
        given = [texts] if isinstance(texts, str) else list(texts)
        vectors: NDArray[np.float32] = self._run("embed", given, prompt_name=prompt_name, normalize=normalize)
        return vectors.reshape(-1) if isinstance(texts, str) else vectors
