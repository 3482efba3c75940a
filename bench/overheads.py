#!/usr/bin/env python3
"""Measures how Penlight's time follows the size, type and threads of a call, as medians of paired ratios."""

from __future__ import annotations

import os
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import models
import numpy as np
import penlight
import torch
from measuring import median_milliseconds, median_ratio, milliseconds, print_header, print_row

ROUNDS = 9


class RowWriter(torch.nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        rows = torch.zeros_like(x)
        for i in range(1, x.size(0)):
            rows[i] = torch.tanh(rows[i - 1] + x[i])
        return rows


def loaded(script: Any, threads: int = 1) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pt")
        script.save(str(path))
        return penlight.load(path.read_bytes(), threads=threads)


def new_lengths(lengths: range) -> float:
    module = loaded(models.as_torchscript(models.build("bert_minilm")))
    first, repeated = [], []
    for length in lengths:
        call = partial(module, np.full((1, length), 7), np.ones((1, length), np.int64))
        first.append(milliseconds(call))
        repeated.append(median_milliseconds(call, 0.1))
    return median_ratio(first[1:], repeated[1:])  # The very first call also packs the weights.


def ratio_of(first: Callable[[], Any], second: Callable[[], Any]) -> float:
    rounds = [(median_milliseconds(first, 0.2), median_milliseconds(second, 0.2)) for _ in range(ROUNDS)]
    return median_ratio([pair[0] for pair in rounds], [pair[1] for pair in rounds])


def tenfold(module: Callable[[Any], Any], shape: tuple[int, ...]) -> float:
    large, small = (partial(module, np.ones((times * shape[0], *shape[1:]), np.float32)) for times in (10, 1))
    return ratio_of(large, small)


def call_of(network: models.Network, threads: int = 1) -> Callable[[], Any]:
    return partial(loaded(models.as_torchscript(network), threads), *(x.numpy() for x in network.inputs))


def main() -> None:
    warnings.simplefilter("ignore")  # TorchScript announces that it is deprecated.
    print_header("Call", "Over", "Ratio")
    print_row("BERT at a new length, 100 to 140", "The same length again", f"{new_lengths(range(100, 141)):.2f}")
    for name in ("mobilenet_v2", "resnet18"):
        ratio = tenfold(loaded(models.as_torchscript(models.build(name))), (1, 3, 224, 224))
        print_row(f"{name}, batch 10", "Batch 1", f"{ratio:.1f}")
    ratio = tenfold(loaded(torch.jit.script(RowWriter())), (1000, 256))
    print_row("A loop that writes 10,000 rows", "1,000 rows", f"{ratio:.1f}")
    for name in ("mobilenet_v2", "bert_minilm"):
        ratio = ratio_of(call_of(models.build(name)), call_of(models.quantized(name)))
        print_row(f"{name} in float32", "In int8", f"{ratio:.2f}")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    for name in ("mobilenet_v2", "bert_minilm"):
        network = models.build(name)
        ratio = ratio_of(call_of(network, threads=4), call_of(network, threads=2))
        print_row(f"{name}, 4 threads on 2 cores", "2 threads", f"{ratio:.2f}")


if __name__ == "__main__":
    main()
