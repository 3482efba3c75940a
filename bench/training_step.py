#!/usr/bin/env python3
"""Times a full training step in Penlight beside PyTorch, and measures each one's peak memory.

A step is the forward pass in training mode, cross entropy, the backward pass, and SGD with momentum. Each contender
has a process of its own, and they take turns. PyTorch runs eagerly, in both of its memory formats.
Needs torch, torchvision, numpy and penlight, on Linux. Exits with 1 if the losses differ, or if Penlight is behind.
"""

from __future__ import annotations

import argparse
import multiprocessing
import statistics
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import numpy as np
from measuring import megabytes

CONTENDERS = ["Penlight", "PyTorch", "PyTorch, channels-last"]
LEARNING_RATE = 1e-4
MOMENTUM = 0.9
WARM_UP_STEPS = 2
TOLERANCE = 2e-3  # It catches a wrong step, not rounding.

Step = Callable[[], float]


def build(name: str) -> Any:
    import torch
    import torchvision

    torch.manual_seed(0)
    return torchvision.models.get_model(name)


def penlight_step(path: Path, x: Any, y: Any, options: argparse.Namespace) -> tuple[Step, float]:
    import penlight

    before = megabytes("VmRSS")
    module = penlight.load(path, threads=options.threads)
    module.seed(0)
    trainer = penlight.Trainer(module, learning_rate=LEARNING_RATE, momentum=MOMENTUM)
    trainer.train()
    return lambda: trainer.step(x, target=y), before


def pytorch_step(is_channels_last: bool, x: Any, y: Any, options: argparse.Namespace) -> tuple[Step, float]:
    import torch
    import torchvision  # noqa: F401

    before = megabytes("VmRSS")
    torch.set_num_threads(options.threads)
    layout = torch.channels_last if is_channels_last else torch.contiguous_format
    model = build(options.model).to(memory_format=layout).train()
    optimiser = torch.optim.SGD(model.parameters(), LEARNING_RATE, MOMENTUM)
    pictures = torch.from_numpy(x).contiguous(memory_format=layout)
    torch.manual_seed(0)

    def step() -> float:
        optimiser.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(pictures), torch.from_numpy(y))
        loss.backward()
        optimiser.step()
        return float(loss.item())

    return step, before


def serve(name: str, path: Path, options: argparse.Namespace, pipe: Connection) -> None:
    """Sends the first losses, a time for each round, and then the peak memory with and without the libraries."""
    random = np.random.default_rng(0)
    x = random.standard_normal((options.batch, 3, options.size, options.size), np.float32)
    y = random.integers(0, 1000, options.batch)
    is_ours = name == CONTENDERS[0]
    step, before = penlight_step(path, x, y, options) if is_ours else pytorch_step(name == CONTENDERS[2], x, y, options)
    pipe.send([step() for _ in range(WARM_UP_STEPS)])
    while pipe.recv():
        times = []
        for _ in range(options.steps):
            start = time.perf_counter()
            step()
            times.append(1000 * (time.perf_counter() - start))
        pipe.send(statistics.median(times))
    pipe.send((megabytes("VmHWM"), megabytes("VmHWM") - before))


def ask(pipe: Connection, goes_on: bool) -> Any:
    pipe.send(goes_on)
    return pipe.recv()


def main() -> int:
    import torch

    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", nargs="?", default="mobilenet_v2", help="one of torchvision's classifiers")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batch", type=int, default=8)
    parser.add_argument("--size", type=int, default=224, help="the picture's side")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--steps", type=int, default=3, help="timed steps in each round")
    options = parser.parse_args()
    warnings.simplefilter("ignore")  # TorchScript announces that it is deprecated.

    processes = multiprocessing.get_context("spawn")
    pipes, losses = [], []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.pt")
        torch.jit.script(build(options.model).eval()).save(str(path))
        for name in CONTENDERS:
            ours, theirs = processes.Pipe()
            processes.Process(target=serve, args=(name, path, options, theirs), daemon=True).start()
            theirs.close()
            pipes.append(ours)
            losses.append(ours.recv())
    if not np.allclose(losses[0], losses[1], rtol=TOLERANCE, atol=0):
        sys.exit(f"Penlight's first losses are {losses[0]}, and PyTorch's are {losses[1]}")
    times = np.array([[ask(pipe, True) for pipe in pipes] for _ in range(options.rounds)])
    memory = [ask(pipe, False) for pipe in pipes]

    print(f"PyTorch {torch.__version__} ({torch.backends.cpu.get_cpu_capability()}), threads: {options.threads}\n")
    print("| | Step, ms | Penlight's share of that | Peak memory, MB | Beyond the libraries, MB |")
    print("| --- | --- | --- | --- | --- |")
    ratios = np.median(times[:, :1] / times, axis=0)
    for name, ms, ratio, (peak, own) in zip(CONTENDERS, np.median(times, axis=0), ratios, memory, strict=True):
        print(f"| {name} | {ms:.0f} | {ratio:.2f} | {peak:.0f} | {own:.0f} |")
    return 0 if max(ratios) <= 1 and memory[0] == min(memory, key=lambda pair: pair[1]) else 1


if __name__ == "__main__":
    sys.exit(main())
