"""Times ncnn's Vulkan back end on the folders' networks, in float32 and as it comes, which is in 16 bits."""

from __future__ import annotations

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import ncnn
import numpy as np


def measure(folder: Path, in_float32: bool) -> str:
    net = ncnn.Net()
    net.opt.use_vulkan_compute = True
    if in_float32:
        for option in ("fp16_packed", "fp16_storage", "fp16_arithmetic", "bf16_packed", "bf16_storage"):
            setattr(net.opt, f"use_{option}", False)
    if net.load_param(str(folder / "ncnn.param")) != 0 or net.load_model(str(folder / "ncnn.bin")) != 0:
        return "can't load it"
    example = dict(np.load(folder / "example.npz"))
    expected = example.pop("expected")
    inputs = [x.astype(np.int32) if x.dtype == np.int64 else x for x in example.values()]
    # ncnn has no batches, so each sample is a run of its own.
    samples = [[ncnn.Mat(x).clone() for x in sample] for sample in zip(*inputs, strict=True)]

    def run(sample: list[Any]) -> Any:
        with net.create_extractor() as extractor:
            for i, x in enumerate(sample):
                extractor.input(f"in{i}", x)
            return extractor.extract("out0")[1]

    def calls_for(seconds: float) -> list[float]:
        times: list[float] = []
        while sum(times) < seconds or len(times) < 3:
            start = time.perf_counter()
            for sample in samples:
                run(sample)
            times.append(time.perf_counter() - start)
        return times

    got = np.stack([np.array(run(sample)) for sample in samples])
    error = np.linalg.norm(got.ravel() - expected.ravel()) / np.linalg.norm(expected)
    calls_for(0.2)
    return f"{1000 * statistics.median(calls_for(0.5)):.3f} ms (error {error:.1e})"


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        print(f"{path.name}: ncnn in float32 {measure(path, True)}, by default {measure(path, False)}", flush=True)
