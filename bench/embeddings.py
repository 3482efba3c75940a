#!/usr/bin/env python3
"""Times text to vectors with all-MiniLM-L6-v2, in Penlight beside ONNX Runtime with Hugging Face's tokenizers.

There are 64 texts of 3 to 120 words. ONNX Runtime gets them sorted by length, in the size of batch that suits it best.
"""

from __future__ import annotations

import argparse
import functools
import gzip
import random
import statistics
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from measuring import Worker, median_ratio, milliseconds, print_header, print_row

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
ONNX_FILES: dict[Any, str] = {"float32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
Embed = Callable[[list[str]], np.ndarray]


def mixed_texts() -> list[str]:
    words = gzip.decompress(Path("/usr/share/dictd/devil.dict.dz").read_bytes()).decode().split()
    draw = random.Random(0)
    return [" ".join(words[draw.randrange(50_000) :][: int(3 * 40 ** draw.random())]) for _ in range(64)]


def with_penlight(folder: Path, _weights: str, threads: int) -> Embed:
    import penlight

    embed: Embed = penlight.TextEmbedder(folder, threads=threads).embed
    return embed


def with_onnx_runtime(folder: Path, weights: str, threads: int) -> Embed:
    import huggingface_hub
    import onnxruntime
    import tokenizers

    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = threads
    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", ONNX_FILES[weights])
    session = onnxruntime.InferenceSession(path, settings)
    tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.enable_truncation(256)
    tokenizer.enable_padding()

    def embed(size: int, texts: list[str]) -> np.ndarray:
        order = np.argsort([len(text) for text in texts])
        vectors = np.empty((len(texts), 384), np.float32)
        for batch in np.array_split(order, len(texts) // size):
            encoded = tokenizer.encode_batch([texts[index] for index in batch])
            ids, mask = np.array([each.ids for each in encoded]), np.array([each.attention_mask for each in encoded])
            hidden = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})[0]
            vectors[batch] = (mask[:, None].astype(np.float32) @ hidden)[:, 0]
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        return vectors

    texts = mixed_texts()
    choices = [functools.partial(embed, size) for size in (16, 4, 1)]
    return min(choices, key=lambda choice: milliseconds(lambda: choice(texts)))


def steps(load: Callable[[Path, str, int], Embed], folder: Path, weights: str, threads: int) -> Iterator[object]:
    embed, texts = load(folder, weights, threads), mixed_texts()
    yield embed(texts)
    while True:
        yield milliseconds(lambda: embed(texts))


def main() -> None:
    import penlight

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=Path, required=True, help="where to keep the models' files")
    parser.add_argument("--rounds", type=int, default=7)
    options = parser.parse_args()
    print_header("Weights", "Threads", "Penlight, ms", "ONNX Runtime, ms", "Ratio", "Least cosines with float32")
    exact = None
    for weights in ONNX_FILES:
        folder = options.files / f"minilm-{weights}"
        if not (folder / "model.pt2").exists():
            penlight.export_language_model(MINILM, folder, weights=weights)
        for threads in (1, 2):
            given = (folder, weights, threads)
            with Worker(steps, with_penlight, *given) as ours, Worker(steps, with_onnx_runtime, *given) as theirs:
                vectors = ours.step(), theirs.step()
                a, b = map(list, zip(*((ours.step(), theirs.step()) for _ in range(options.rounds)), strict=True))
            exact = vectors[1] if exact is None else exact
            cosines = " and ".join(f"{(each * exact).sum(1).min():.4f}" for each in vectors)
            medians = (f"{statistics.median(each):.0f}" for each in (a, b))
            print_row(weights, threads, *medians, f"{median_ratio(a, b):.2f}", cosines)


if __name__ == "__main__":
    main()
