"""Runs PyTorch model files (.pt, .ptl, .pt2, .pte) without PyTorch.

with penlight.load("model.pt") as model:
    logits = model(numpy.zeros((1, 3, 224, 224), numpy.float32))
"""

from . import _native
from ._arrays import QuantizedTensor
from ._cancellation import Cancellation
from ._device import DeviceMismatch, DeviceStatus
from ._errors import (
    CancelledError,
    ClosedError,
    DeviceError,
    Error,
    ExportError,
    InvalidArgumentError,
    InvalidModelError,
    UnsupportedError,
)
from ._export import ExportReport, export
from ._export.language import export_language_model
from ._info import MethodInfo, ModelInfo, Obstacle, ParameterInfo
from ._loading import load
from ._module import Module
from ._tasks.embedding import TextEmbedder
from ._tasks.speech import Segment, SpeechRecognizer, Transcript
from ._tasks.text import Generation, LanguageModel, Tokenizer
from ._trainer import Trainer, WeightInfo

__version__: str = _native.version()

__all__ = [
    "Cancellation",
    "CancelledError",
    "ClosedError",
    "DeviceError",
    "DeviceMismatch",
    "DeviceStatus",
    "Error",
    "ExportError",
    "ExportReport",
    "Generation",
    "InvalidArgumentError",
    "InvalidModelError",
    "LanguageModel",
    "MethodInfo",
    "ModelInfo",
    "Module",
    "Obstacle",
    "ParameterInfo",
    "QuantizedTensor",
    "Segment",
    "SpeechRecognizer",
    "TextEmbedder",
    "Tokenizer",
    "Trainer",
    "Transcript",
    "UnsupportedError",
    "WeightInfo",
    "export",
    "export_language_model",
    "load",
]

# Tracebacks and pickles then use the public names.
for _name in __all__:
    globals()[_name].__module__ = __name__
