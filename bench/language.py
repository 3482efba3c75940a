#!/usr/bin/env python3
"""Times a decoder in Penlight beside llama.cpp and ExecuTorch, each in a process of its own and in turns.

A round reads a prompt of 128 or 1,000 tokens, and then decodes 16 greedily. The time to the first token is that of a
new process, from before the load. Memory is the peak above what Python took. Exits with 1 if Penlight is behind.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import llama_cpp
import numpy as np
from language_files import CONTEXT, PEER_FORMS, prepare
from measuring import Worker, median_ratio, megabytes, milliseconds, print_header, print_row

DECODED = 16
Round = Callable[[list[int]], tuple[float, float, float]]
"""From a prompt to when the first token came, and to the tokens a second of the prefill and of the decoding."""


def timed(feed: Callable[[list[int], int], Any]) -> Round:
    def run(prompt: list[int]) -> tuple[float, float, float]:
        start = time.perf_counter()
        token = int(feed(prompt, 0).argmax())
        first = time.perf_counter()
        for position in range(len(prompt), len(prompt) + DECODED):
            token = int(feed([token], position).argmax())
        return first, len(prompt) / (first - start), DECODED / (time.perf_counter() - first)

    return run


def penlight_loader(path: Path, threads: int, options: argparse.Namespace) -> Callable[[], Round]:
    import penlight

    def load() -> Round:
        model = penlight.LanguageModel(path, threads=threads, tokenizer=options.files / options.model / "source")

        def run(prompt: list[int]) -> tuple[float, float, float]:
            result = model.generate(prompt, max_tokens=DECODED + 1, stop_tokens=[], temperature=0)
            first = time.perf_counter() - DECODED / result.decode_tokens_per_second
            return first, result.prefill_tokens_per_second, result.decode_tokens_per_second

        return run

    return load


def llama_loader(path: Path, threads: int, options: argparse.Namespace) -> Callable[[], Round]:
    library = llama_cpp.Library(options.libllama, options.avx2)

    def load() -> Round:
        context = llama_cpp.Context(library, path, threads, CONTEXT)

        def feed(ids: list[int], position: int) -> Any:
            if position == 0:
                context.clear()
            return context.feed(ids)

        return timed(feed)

    return load


def executorch_loader(path: Path, threads: int, _options: argparse.Namespace) -> Callable[[], Round]:
    import importlib

    import torch
    from executorch.extension.pybindings import portable_lib

    for kernels in ("extension.llm.custom_ops.custom_ops", "kernels.quantized"):
        importlib.import_module(f"executorch.{kernels}")
    portable_lib._unsafe_reset_threadpool(threads)

    def load() -> Round:
        module = portable_lib._load_for_executorch(str(path))
        chunk = module.method_meta("forward").input_tensor_meta(0).sizes()[1]

        def feed(ids: list[int], position: int) -> Any:
            for first in range(0, len(ids), chunk):
                logits = module.forward([torch.tensor([ids[first : first + chunk]]), torch.tensor([position + first])])
            return logits[0]

        return timed(feed)

    return load


def rounds(
    loader: Any, path: Path, threads: int, length: int, options: argparse.Namespace
) -> Iterator[dict[str, float]]:
    load = loader(path, threads, options)
    before, start = megabytes("VmRSS"), time.perf_counter()
    run = load()
    for turn in range(options.rounds):
        first, prefill, decode = run(list(range(100 + turn, 100 + turn + length)))
        yield {
            "first": 1000 * (first - start),
            "prefill": prefill,
            "decode": decode,
            "peak": megabytes("VmHWM") - before,
        }


def bandwidth() -> float:
    """The bytes a second that one thread reads from memory."""
    words = np.ones(1 << 26, np.uint64)
    return float(words.nbytes / min(milliseconds(words.max) for _ in range(3)) * 1000)


def compare(title: str, ours: Path, peer: Any, theirs: Path, options: argparse.Namespace) -> bool:
    is_ahead = True
    size = (ours / "model.pt2" if ours.is_dir() else ours).stat().st_size
    for threads in options.threads:
        for length in options.contexts:
            with contextlib.ExitStack() as stack:
                contenders = [(penlight_loader, ours), (peer, theirs)]
                workers = [stack.enter_context(Worker(rounds, *each, threads, length, options)) for each in contenders]
                turns = [[worker.step() for worker in workers] for _ in range(options.rounds)]
            cells, figures = [], {}
            for key, kept in (("prefill", turns), ("decode", turns), ("first", turns[:1]), ("peak", turns[-1:])):
                a, b = ([turn[side][key] for turn in kept] for side in (0, 1))
                ratio, figures[key] = median_ratio(a, b), statistics.median(a)
                is_ahead &= ratio >= 1 if key in ("prefill", "decode") else ratio <= 1
                cells.append(f"{figures[key]:.0f} / {statistics.median(b):.0f} ({ratio:.2f})")
            print_row(title, threads, length, *cells, f"{figures['decode'] * size / options.bandwidth:.2f}")
    return is_ahead


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libllama", type=Path, required=True, help="llama.cpp's library, built for this processor")
    parser.add_argument("--pte", type=Path, help="the same model from ExecuTorch's export_llm, with a context of 1,024")
    parser.add_argument("--files", type=Path, required=True, help="where to keep the models' files")
    parser.add_argument("--model", choices=["smollm2", "billion"], default="smollm2")
    parser.add_argument("--weights", nargs="*", choices=list(PEER_FORMS), default=list(PEER_FORMS))
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--contexts", nargs="+", type=int, default=[128, 1000])
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--avx2", action="store_true", help="holds Penlight and llama.cpp to AVX2")
    options = parser.parse_args()
    if options.avx2:
        os.environ["PENLIGHT_MAX_SIMD"] = "AVX2"
    folder = options.files / options.model
    prepare(options.model, folder, options.weights, options.libllama)
    options.bandwidth = bandwidth()
    print(f"Penlight / peer (ratio). One thread reads {options.bandwidth / 1e9:.0f} GB/s.")
    print_header(
        "Peer",
        "Threads",
        "Context",
        "Prefill, tokens/s",
        "Decode, tokens/s",
        "First token, ms",
        "Peak, MB",
        "Of that bandwidth",
    )
    outcomes = [
        compare(
            f"llama.cpp {PEER_FORMS[form]}", folder / form, llama_loader, folder / f"{PEER_FORMS[form]}.gguf", options
        )
        for form in options.weights
    ]
    if options.pte:
        outcomes.append(compare("ExecuTorch, same file", options.pte, executorch_loader, options.pte, options))
    return 0 if all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
