#!/usr/bin/env python3
"""SmolLM2-135M's perplexity with each kind of weights, in Penlight and in llama.cpp, over windows of 512 tokens."""

from __future__ import annotations

import argparse
import gzip
from collections.abc import Callable
from pathlib import Path

import llama_cpp
import numpy as np
import penlight
from language_files import CONTEXT, PEER_FORMS, prepare
from measuring import print_header, print_row

# Ambrose Bierce's The Devil's Dictionary, which is in the public domain, from Debian's dict-devil.
TEXT = Path("/usr/share/dictd/devil.dict.dz")
WINDOW = 512


def perplexity(windows: np.ndarray, logits_of: Callable[[np.ndarray], np.ndarray]) -> float:
    losses = []
    for window in windows:
        logits = logits_of(window)[:-1]
        logits = logits - logits.max(1, keepdims=True)
        losses.append(np.log(np.exp(logits).sum(1)) - logits[np.arange(WINDOW - 1), window[1:]])
    return float(np.exp(np.mean(losses)))


def of_penlight(windows: np.ndarray, folder: Path) -> float:
    with penlight.load(folder / "model.pt2") as module:
        return perplexity(windows, lambda window: module(window[None], np.arange(WINDOW))[0])


def of_llama(windows: np.ndarray, library: llama_cpp.Library, path: Path) -> float:
    context = llama_cpp.Context(library, path, 2, CONTEXT)

    def logits_of(window: np.ndarray) -> np.ndarray:
        context.clear()
        return context.feed(window.tolist(), every_row=True)

    return perplexity(windows, logits_of)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libllama", type=Path, required=True, help="llama.cpp's library")
    parser.add_argument("--files", type=Path, required=True, help="where to keep the models' files")
    parser.add_argument("--windows", type=int, default=12, help="spread evenly over the book")
    options = parser.parse_args()
    folder = options.files / "smollm2"
    prepare("smollm2", folder, ["float32", *PEER_FORMS], options.libllama)
    ids = penlight.Tokenizer(folder / "source").encode(" ".join(gzip.decompress(TEXT.read_bytes()).decode().split()))
    starts = np.linspace(0, len(ids), options.windows + 2).astype(int)[1:-1]
    windows = np.array([ids[start : start + WINDOW] for start in starts])
    library = llama_cpp.Library(options.libllama)
    print_header("Weights", "Penlight", "llama.cpp")
    print_row("float32", f"{of_penlight(windows, folder / 'float32'):.2f}", "")
    for form, peers in PEER_FORMS.items():
        ours, theirs = of_penlight(windows, folder / form), of_llama(windows, library, folder / f"{peers}.gguf")
        print_row(f"{form}, {peers}", f"{ours:.2f}", f"{theirs:.2f}")


if __name__ == "__main__":
    main()
