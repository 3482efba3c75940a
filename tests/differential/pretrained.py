"""Published models at full size, on real text, a photograph and speech. The weights come from Hugging Face."""

import importlib.metadata
import sys
import types
import wave
from pathlib import Path

import numpy as np
import torch
import transformers
from library_models import ByName, recipes_for
from PIL import Image
from weights import unsettle

TOLERANCE = 1e-4
# Each product rounds its input to 7 bits. Where float32's rounding tips that the other way, a value moves by a step.
QUANTIZED_TOLERANCE = 1e-2
SPEECH = Path("/usr/share/pocketsphinx/test/data/librivox")
SEPARATED_SAMPLES = 250000

# Two calls, with other batch sizes and lengths.
TEXTS = [
    ["The lighthouse keeper rowed ashore before the storm.", "Is it going to rain?"],
    ["Boil the potatoes for twenty minutes, then mash them with butter.", "Good morning!", "Naïve cafés cost €12.50."],
]


def speech():
    """Sentences from a LibriVox recording, at 16 kHz."""
    recordings = []
    for path in sorted(SPEECH.glob("*.wav")):
        with wave.open(str(path)) as file:
            recordings.append(np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 32768)
    assert recordings, f"there is no speech in {SPEECH}"
    return recordings


def text_model(name, kind, outputs):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
    batches = [tokenizer(texts, padding=True, return_tensors="pt") for texts in TEXTS]
    model = kind.from_pretrained(name, use_cache=False)
    return ByName(model, "input_ids attention_mask", outputs), [(x.input_ids, x.attention_mask) for x in batches]


def minilm():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    return text_model(name, transformers.AutoModel, "last_hidden_state pooler_output")


def distilgpt2():
    return text_model("distilbert/distilgpt2", transformers.AutoModelForCausalLM, "logits")


def vit():
    name = "google/vit-base-patch16-224"
    cat = Image.open(importlib.metadata.distribution("scikit-image").locate_file("skimage/data/chelsea.png"))
    pixels = transformers.AutoImageProcessor.from_pretrained(name)(cat, return_tensors="pt").pixel_values
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return ByName(model, "pixel_values", "logits"), [(pixels,)]


def whisper():
    """The encoder, and the decoder on PyTorch's own transcript."""
    name = "openai/whisper-tiny"
    processor = transformers.AutoProcessor.from_pretrained(name)
    features = processor(speech()[1], sampling_rate=16000, return_tensors="pt").input_features
    model = transformers.WhisperForConditionalGeneration.from_pretrained(name)
    tokens = model.generate(features, language="en", return_dict_in_generate=True).sequences
    model.config.use_cache = False
    return ByName(model, "input_features decoder_input_ids", "logits encoder_last_hidden_state"), [(features, tokens)]


def wav2vec2():
    name = "facebook/wav2vec2-base-960h"
    extractor = transformers.AutoFeatureExtractor.from_pretrained(name)
    sound = extractor(speech()[1], sampling_rate=16000, return_tensors="pt").input_values
    return ByName(transformers.Wav2Vec2ForCTC.from_pretrained(name), "input_values", "logits"), [(sound,)]


def separator():
    """Open-Unmix with seeded weights: the STFT, four networks, a step of Wiener filtering, and the inverse STFT."""
    # The package imports torchaudio only to read and resample files.
    sys.modules.setdefault("torchaudio", types.ModuleType("torchaudio"))
    import openunmix

    left = torch.from_numpy(np.concatenate(speech()))
    right = 0.5 * left + left.roll(70001)
    sound = 10 * torch.stack([left, right])[None, :, :SEPARATED_SAMPLES]
    assert sound.shape == (1, 2, SEPARATED_SAMPLES)
    module = openunmix.umxhq(pretrained=False, niter=1)
    for layer in module.modules():
        for name, value in vars(layer).items():
            if isinstance(value, np.integer):
                setattr(layer, name, int(value))  # Scripting refuses NumPy's integers.
    return unsettle(module, (sound[..., :30000],)), [(sound,)]


def quantized_separator():
    module, calls = separator()
    return torch.ao.quantization.quantize_dynamic(module, {torch.nn.LSTM}, torch.qint8), calls


def recipes(seed, amount):
    transformers.logging.disable_progress_bar()
    for build in (minilm, distilgpt2, vit, whisper, wav2vec2):
        yield from recipes_for(build.__name__, build, "trace export", TOLERANCE)
    yield from recipes_for("separator", separator, "script", TOLERANCE)
    yield from recipes_for("quantized_separator", quantized_separator, "script", QUANTIZED_TOLERANCE)
