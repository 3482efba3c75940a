#!/usr/bin/env python3
"""Times Penlight beside PyTorch on torchvision's models, in alternating rounds of one run.

Penlight gets the plain scripted file. PyTorch gets the same file after torch.jit.optimize_for_inference.
Needs torch, torchvision and numpy. Exits with 1 if the results differ or Penlight is slower on any model.
"""

from __future__ import annotations

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
import torchvision

WARM_UP_CALLS = 5  # PyTorch's executor profiles and recompiles during the first few.
TOLERANCE = 1e-3  # Relative to the result's norm: it catches a wrong result, not rounding.


@dataclass(frozen=True)
class Timing:
    penlight_ms: float
    pytorch_ms: float

    @property
    def ratio(self) -> float:
        return self.penlight_ms / self.pytorch_ms


def save_model(name: str, size: int, path: Path) -> None:
    """Random weights, with batch norm's statistics measured so that activations keep an ordinary size."""
    model = torchvision.models.get_model(name).train()
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
    model(torch.randn(4, 3, size, size))
    torch.jit.script(model.eval()).save(str(path))


def median_ms(call: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(WARM_UP_CALLS + runs):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return 1000 * statistics.median(times[WARM_UP_CALLS:])


def compare(name: str, folder: Path, options: argparse.Namespace) -> list[Timing]:
    model, picture, saved = folder / "model.pt", folder / "picture.npy", folder / "result.npz"
    torch.manual_seed(0)
    save_model(name, options.size, model)
    x = torch.randn(1, 3, options.size, options.size)
    np.save(picture, x.numpy())
    peer = torch.jit.optimize_for_inference(torch.jit.load(str(model)))

    def penlight(command: str, *flags: str) -> str:
        arguments = [options.penlight, command, model, picture, "--threads", str(options.threads), *flags]
        return subprocess.run(arguments, check=True, stdout=subprocess.PIPE, text=True).stdout

    penlight("run", "--save", str(saved))
    expected = peer(x).numpy()
    with np.load(saved) as results:
        error = np.linalg.norm(results["0.0"] - expected) / np.linalg.norm(expected)
    if not error <= TOLERANCE:
        sys.exit(f"{name}: Penlight's result differs from PyTorch's by {error:.1e} of its norm")

    return [
        Timing(
            json.loads(penlight("bench", "--runs", str(options.runs), "--json"))["median_ms"],
            median_ms(lambda: peer(x), options.runs),
        )
        for _ in range(options.rounds)
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=["mobilenet_v2", "resnet18"], help="torchvision's classifiers")
    parser.add_argument("--penlight", type=Path, default=Path(__file__).parents[1] / "build/release/bin/penlight")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--size", type=int, default=224, help="the picture's side")
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--runs", type=int, default=30, help="timed calls in each round")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # TorchScript announces that it is deprecated.
    torch.set_num_threads(options.threads)
    torch.set_grad_enabled(False)

    print(f"PyTorch {torch.__version__} ({torch.backends.cpu.get_cpu_capability()}), threads: {options.threads}\n")
    print("| Model | Penlight, ms | PyTorch, ms | Ratio | Range of the rounds' ratios |")
    print("| --- | --- | --- | --- | --- |")
    worst = 0.0
    for name in options.models:
        with tempfile.TemporaryDirectory() as folder:
            rounds = compare(name, Path(folder), options)
        ratios = [timing.ratio for timing in rounds]
        ours = statistics.median(timing.penlight_ms for timing in rounds)
        theirs = statistics.median(timing.pytorch_ms for timing in rounds)
        ratio = statistics.median(ratios)
        worst = max(worst, ratio)
        print(
            f"| {name} | {ours:.1f} | {theirs:.1f} | {ratio:.2f} | {min(ratios):.2f} to {max(ratios):.2f} |", flush=True
        )
    return 0 if worst <= 1 else 1


if __name__ == "__main__":
    sys.exit(main())
