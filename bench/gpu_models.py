"""Writes the models of the GPU bundle into a folder. Their weights repeat, so that the bundle compresses well."""

from __future__ import annotations

import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import models
import numpy as np
import torch
from conversions import Converter
from language_files import SMOLLM

# As many as fit in a small bundle.
MODELS = ["mobilenet_v2", "mobilenet_v3_small", "resnet18", "efficientnet_b0"]
MODELS += ["bert_minilm", "whisper_tiny_encoder", "conv1d_long", "bilstm"]
# Within the reach of gzip, and whole blocks of quantized weights.
PERIOD = 32 * 127
CONTEXT, POSITION = 1024, 500


def repeat_weights(module: Any) -> None:
    for weight in module.parameters():
        flat = weight.data.view(-1)
        flat.copy_(flat[-PERIOD:].repeat(len(flat) // PERIOD + 1)[: len(flat)])


def write_network(name: str, folder: Path) -> None:
    converter = Converter(name, folder)
    module, inputs = converter.network.module, converter.network.inputs
    repeat_weights(module)
    if name not in models.OTHERS:
        # With one scale for a layer, the weights still repeat once ncnn's converter has folded it in.
        for layer in models.settled(module).modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.running_var.fill_(layer.running_var.mean())
    converter.torchscript(folder / "model.pt")
    kinds = ["float32" if x.is_floating_point() else "int64 1" for x in inputs]
    lines = [" ".join([kind, *map(str, x.shape)]) for kind, x in zip(kinds, inputs, strict=True)]
    (folder / "inputs.txt").write_text("\n".join(lines) + "\n")

    with tempfile.TemporaryDirectory() as scratch:
        converter.folder = Path(scratch)
        converter.ncnn(converter.folder / "ncnn.param")
        for file in ("ncnn.param", "ncnn.bin"):
            shutil.move(converter.folder / file, folder / file)
    np.savez(folder / "example.npz", *inputs, expected=module(*inputs))


def write_decoder(folder: Path) -> None:
    """SmolLM2-135M's architecture, making one token in the middle of its context."""
    import penlight
    import transformers

    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.from_pretrained(SMOLLM))
    repeat_weights(model)
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as exported:
        model.save_pretrained(source)
        transformers.AutoTokenizer.from_pretrained(SMOLLM).save_pretrained(source)
        penlight.export_language_model(source, exported, weights="int4", context_length=CONTEXT)
        shutil.move(Path(exported) / "model.pt2", folder / "model.pt2")
    (folder / "inputs.txt").write_text(f"int64 7 1 1\nint64 {POSITION} 1\n")


@torch.no_grad()
def main(out: Path) -> None:
    for name in [*MODELS, "decoder_int4"]:
        folder = out / name
        if folder.exists():
            continue
        partial = out / "partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        write_network(name, partial) if name in MODELS else write_decoder(partial)
        partial.rename(folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
