"""From a Hugging Face model to a folder that is ready to run. Only the modules beside this one import PyTorch."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path
from typing import Literal, get_args

from ..._errors import InvalidArgumentError
from ..._loading import StrPath

Weights = Literal["float32", "float16", "int8", "int4"]


def export_language_model(
    name_or_folder: StrPath, out: StrPath, *, weights: Weights = "float32", context_length: int | None = None
) -> Path:
    """Saves a decoder, a Whisper or a sentence-transformers model in `out`, with its tokenizer and its settings.

    That folder is for `LanguageModel`, `SpeechRecognizer` or `TextEmbedder`, or for the command line. The model is a
    `.pt2` of plain ATen operators, which PyTorch can run too. Nothing is written to `out` unless Penlight gives
    PyTorch's results with it. It needs PyTorch and transformers.

    Args:
        name_or_folder: What transformers' `from_pretrained` takes, such as "HuggingFaceTB/SmolLM2-135M-Instruct".
        out: The folder. Files that it has under other names stay.
        weights: Those of the linear layers and embeddings, as for `load`'s `quantize`. With any but "float32", the
            cache is float16.
        context_length: The most tokens in a decoder's conversation. The default is 2,048, or the model's own limit
            if that is less.

    Raises:
        ExportError: The model could not be exported, or its file gives other results.
    """
    if weights not in get_args(Weights):
        raise InvalidArgumentError(f"weights must be one of {get_args(Weights)}, got {weights!r}")
    if context_length is not None and context_length < 8:
        raise InvalidArgumentError(f"the context's length must be at least 8, got {context_length}")
    for package in ("torch", "transformers"):
        if importlib.util.find_spec(package) is None:
            raise ModuleNotFoundError(
                f"exporting a language model needs {package}, which is not installed", name=package
            )
    from .folder import write_folder

    write_folder(os.fspath(name_or_folder), Path(out), weights, context_length)
    return Path(out)
