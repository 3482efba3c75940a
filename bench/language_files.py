"""One decoder, in the files of Penlight and of llama.cpp. They are kept between runs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from llama_cpp import Library, write_gguf

SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
PEER_FORMS = {"int4": "Q4_0", "int8": "Q8_0", "float16": "F16"}
CONTEXT = 1024
# The sizes of Llama 3.2 1B, with SmolLM2's vocabulary.
BILLION = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 16}
BILLION |= {"num_attention_heads": 32, "num_key_value_heads": 8, "head_dim": 64}


def write_source(name: str, folder: Path) -> None:
    import torch
    import transformers

    if name == "smollm2":
        model = transformers.AutoModelForCausalLM.from_pretrained(SMOLLM)
    else:
        with torch.device("meta"):
            model = transformers.AutoModelForCausalLM.from_config(
                transformers.AutoConfig.from_pretrained(SMOLLM, **BILLION)
            )
        model.to_empty(device="cpu").tie_weights()
        noise = (0.02 * torch.randn(1 << 27, generator=torch.Generator().manual_seed(0))).to(model.dtype)
        for index, weight in enumerate(model.parameters()):
            weight.data = noise[index:][: weight.numel()].view(weight.shape).clone() + (weight.ndim == 1)
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM)
    model.save_pretrained(folder / "source")
    tokenizer.save_pretrained(folder / "source")
    write_gguf(model, tokenizer, folder / "F16.gguf")


def prepare(name: str, folder: Path, forms: list[Any], libllama: Path) -> None:
    import penlight

    if not (folder / "F16.gguf").exists():
        write_source(name, folder)
    for form in forms:
        if not (folder / form / "model.pt2").exists():
            penlight.export_language_model(folder / "source", folder / form, weights=form, context_length=CONTEXT)
        if form in PEER_FORMS and not (peers := folder / f"{PEER_FORMS[form]}.gguf").exists():
            Library(libllama).quantize(folder / "F16.gguf", peers, PEER_FORMS[form])
