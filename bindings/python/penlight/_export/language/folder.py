"""The steps of an export, from loading the model to checking its file."""

from __future__ import annotations

import tempfile
from pathlib import Path

import numpy as np
import torch
import transformers

from ..._errors import Error, ExportError, InvalidArgumentError
from ..._loading import load
from ..._tasks.embedding import TextEmbedder
from ..._tasks.speech import SpeechRecognizer
from ..._tasks.text import LanguageModel
from .archive import save_compactly
from .decoder import TextGeneration
from .embedding import TextEmbedding, file_of
from .kind import Kind
from .speech import SpeechRecognition
from .weights import narrow_weights

# A model that rounds its activations carries each step that differs on through its layers.
TOLERANCES = {"float32": 1e-3, "float16": 2e-2, "int8": 0.2, "int4": 0.2}
TASKS = {TextGeneration: LanguageModel, SpeechRecognition: SpeechRecognizer, TextEmbedding: TextEmbedder}


def kind_of(source: str, context_length: int | None) -> Kind:
    config = transformers.AutoConfig.from_pretrained(source)
    is_whisper = config.model_type == "whisper"
    if config.is_encoder_decoder and not is_whisper:
        raise ExportError(
            f"of the models with an encoder and a decoder only Whisper can be exported, not {config.model_type}"
        )
    embeds = file_of(source, "modules.json") is not None or type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    if not is_whisper and not embeds:
        return TextGeneration(source, context_length)
    if context_length is not None:
        raise InvalidArgumentError("only a decoder has a context length to choose")
    return SpeechRecognition(source) if is_whisper else TextEmbedding(source)


def write_folder(source: str, out: Path, weights: str, context_length: int | None) -> None:
    kind = kind_of(source, context_length)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out, prefix=".penlight-") as name, torch.no_grad():
        scratch = Path(name)
        if weights != "float32":
            narrow_weights(kind.model, weights)
        expected = kind.expected()
        try:
            programs = kind.programs(torch.float32 if weights == "float32" else torch.float16)
        except Exception as error:
            raise ExportError(f"{type(kind.model).__name__} could not be exported: {error}") from error
        save_compactly(programs, scratch / "model.pt2")
        tokenizer.save_pretrained(scratch)
        kind.save_settings(scratch)
        check(kind, scratch, expected, TOLERANCES[weights])
        for made in sorted(scratch.rglob("*")):
            if made.is_dir():
                (out / made.relative_to(scratch)).mkdir(exist_ok=True)
            else:
                made.replace(out / made.relative_to(scratch))


def check(kind: Kind, folder: Path, expected: np.ndarray, tolerance: float) -> None:
    try:
        with load(folder / "model.pt2", map_files=True) as module:
            difference = np.linalg.norm(kind.computed(module) - expected) / np.linalg.norm(expected)
        TASKS[type(kind)](folder, map_files=True).close()
    except (Error, OSError) as error:
        raise ExportError(f"the exported model does not run: {error}") from error
    if not difference <= tolerance:
        raise ExportError(
            f"the exported model's results differ from PyTorch's by {difference:.2g}, more than {tolerance}"
        )
