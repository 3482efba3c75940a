#!/usr/bin/env python3
"""Times Penlight beside its peers, in alternating rounds of one run. bench/run installs what it needs.

Penlight gets the plain TorchScript file, and each peer its own conversion. Every result is checked against PyTorch's.
Exits with 1 if Penlight can't run a model, or is slower than a peer.
"""

from __future__ import annotations

import argparse
import contextlib
import importlib
import itertools
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from contenders import CONTENDERS, is_peer
from measuring import (
    Unable,
    Worker,
    median_milliseconds,
    median_ratio,
    megabytes,
    milliseconds,
    print_header,
    print_row,
)

MODELS = [
    *("mobilenet_v2", "mobilenet_v3_small", "resnet18", "resnet50", "efficientnet_b0", "shufflenet_v2_x1_0"),
    *("squeezenet1_1", "convnext_tiny", "vit_tiny", "ssdlite", "yolo", "deeplabv3", "unet", "style_transfer"),
    *("super_resolution", "whisper_tiny_encoder", "wav2vec2_small", "hifigan", "bert_minilm", "gpt2_small", "bilstm"),
]
# Of the result's norm. They catch a wrong result, not rounding; random weights quantize badly.
TOLERANCE, INT8_TOLERANCE = 2e-3, 0.7
STARTERS = ("Penlight", "ONNX Runtime")  # Their cold starts are compared, and so measured several times.
WARM_UP_CALLS = 3  # PyTorch's executor profiles and recompiles during the first few.


@dataclass
class Result:
    rounds_ms: list[float] = field(default_factory=list)
    start_ms: float = 0  # Loading and the first call.
    peak_mb: float = 0  # Beyond what the process took before it loaded the model.
    failure: str = ""

    @property
    def ms(self) -> float:
        return statistics.median(self.rounds_ms)


def write_files(name: str, folder: Path, files: list[str]) -> None:
    import conversions

    conversions.convert(name, folder, files)


def prepare(name: str, folder: Path, contenders: list[str]) -> None:
    """Converts in another process, whose crash then costs only the file that it was writing."""
    folder.mkdir(parents=True, exist_ok=True)
    files = list(dict.fromkeys(["example.npz", *(CONTENDERS[each].file for each in contenders)]))

    def missing() -> list[str]:
        return [file for file in files if not (folder / file).exists() and not (folder / f"{file}.failed").exists()]

    while missing():
        process = multiprocessing.get_context("spawn").Process(target=write_files, args=(name, folder, missing()))
        process.start()
        process.join()
        for file in missing()[:1]:
            (folder / f"{file}.failed").write_text("the converter failed or ran out of time; see conversions.log")


def turns(name: str, folder: Path, threads: int, options: argparse.Namespace) -> Iterator[Any]:
    """Gives the Result of a cold start, and then the time of each round."""
    contender = CONTENDERS[name]
    path = folder / contender.file
    if not path.exists():
        raise Unable("no conversion: " + path.with_name(f"{path.name}.failed").read_text())
    importlib.import_module(contender.library)
    example = dict(np.load(folder / "example.npz"))
    inputs = [x for key, x in example.items() if key.startswith("arr_")]
    idle = megabytes("VmRSS")
    calls = []
    start_ms = milliseconds(lambda: calls.append(contender.load(path, inputs, threads))) + milliseconds(calls[0])
    for _ in range(WARM_UP_CALLS):
        got = calls[0]()
    peak_mb = megabytes("VmHWM") - idle
    expected = example["expected"].ravel()
    got = np.asarray(got).ravel()
    if got.size != expected.size:
        raise Unable(f"its result has {got.size} elements, not {expected.size}")
    error = np.linalg.norm(got - expected) / np.linalg.norm(expected)
    if not error <= (INT8_TOLERANCE if folder.name.endswith("-int8") else TOLERANCE):
        raise Unable(f"its result is off by {error:.1e} of the norm")
    yield Result([], start_ms, peak_mb)
    while True:
        yield median_milliseconds(calls[0], options.seconds)


def race(folder: Path, threads: int, options: argparse.Namespace) -> dict[str, Result]:
    results = {}
    with contextlib.ExitStack() as stack:
        workers = {name: stack.enter_context(Worker(turns, name, folder, threads, options)) for name in options.only}
        for name, worker in workers.items():
            try:
                results[name] = worker.step()
            except Unable as reason:
                results[name] = Result(failure=str(reason))
        starts = {name: [results[name].start_ms] for name in STARTERS if name in results and not results[name].failure}
        for _, name in itertools.product(range(options.starts - 1), starts):
            with Worker(turns, name, folder, threads, options) as fresh:
                starts[name].append(fresh.step().start_ms)
        for name, times in starts.items():
            results[name].start_ms = statistics.median(times)
        for _ in range(options.rounds):
            for name, worker in workers.items():
                try:
                    if not results[name].failure:
                        results[name].rounds_ms.append(worker.step())
                except Unable as reason:
                    results[name].failure = str(reason)
    return results


def ratio_to_fastest(results: dict[str, Result]) -> float:
    peers = [result for name, result in results.items() if is_peer(name) and not result.failure]
    if not peers or results["Penlight"].failure:
        return float("nan")
    return median_ratio(results["Penlight"].rounds_ms, min(peers, key=lambda peer: peer.ms).rounds_ms)


def describe_time(name: str, results: dict[str, Result]) -> str:
    """Penlight's other formats also get their ratio to its first."""
    result, first = results[name], results["Penlight"]
    if result.failure:
        return "can't"
    is_other_format = not is_peer(name) and result is not first and not first.failure
    return f"{result.ms:.3g}" + (f" ({median_ratio(result.rounds_ms, first.rounds_ms):.2f})" if is_other_format else "")


def measure_peak(options: argparse.Namespace) -> float:
    """In GFLOP/s. A busy neighbour can only lower it, so the best of several tries counts."""
    flags = ["filter=peak", "format=json", "repetitions=9", "min_time=0.1"]
    command = [options.kernel_bench, *(f"--benchmark_{flag}" for flag in flags)]
    runs = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)["benchmarks"]
    peak = max(float(run["FLOP/s"]) for run in runs) / 1e9
    print(f"One core's peak is {peak:.0f} GFLOP/s.")
    return peak


def report(threads: int, options: argparse.Namespace) -> dict[str, dict[str, Result]]:
    print(f"\nThreads: {threads}. Times are in ms.")
    print_header("Model", *options.only, "Ratio to the fastest peer", "Share of the peak")
    table = {}
    for model in options.models:
        folder = options.folder / model
        table[model] = results = race(folder, threads, options)
        share = "-"
        if options.peak and not results["Penlight"].failure:
            gigaflops = np.load(folder / "example.npz")["operations"] / results["Penlight"].ms / 1e6
            share = f"{gigaflops / (options.peak * threads):.0%}"
        times = [describe_time(name, results) for name in results]
        print_row(model, *times, f"{ratio_to_fastest(results):.2f}", share)
    mean = np.exp(np.log([ratio_to_fastest(row) for row in table.values()]).mean())
    print(f"\nGeometric mean of the ratios: {mean:.2f}")

    print("\nThe cold start in ms, and the peak memory in MB:")
    print_header("Model", *options.only)
    for model, results in table.items():
        print_row(
            model, *("can't" if x.failure else f"{x.start_ms - x.ms:.0f}, {x.peak_mb:.0f}" for x in results.values())
        )
    pairs = [[row[name] for name in STARTERS if name in row and not row[name].failure] for row in table.values()]
    if all(len(pair) == 2 for pair in pairs):
        shares = np.array([(ours.start_ms - ours.ms) / (theirs.start_ms - theirs.ms) for ours, theirs in pairs])
        mean = np.exp(np.log(shares).mean())
        print(f"\nOver ONNX Runtime's cold start: geometric mean {mean:.2f}, worst {shares.max():.2f}")
    print()
    for model, results in table.items():
        for name, result in results.items():
            if result.failure:
                print(f"- {name}, on {model}: {result.failure[:160]}")
    return table


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="*", default=MODELS, help="also tiny_mlp, torchvision's others, and NAME-int8")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=["Penlight", *filter(is_peer, CONTENDERS)])
    parser.add_argument("--avx2", action="store_true", help="hold all to AVX2, and leave out those that can't be")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--starts", type=int, default=5, help="processes for Penlight's cold start, and ONNX Runtime's")
    parser.add_argument("--seconds", type=float, default=0.15, help="of each contender's turn")
    parser.add_argument("--kernel-bench", type=Path, help="the program that measures one core's peak")
    parser.add_argument("--chart", type=Path, help="also draw the ratios, in this SVG file")
    parser.add_argument("--folder", type=Path, default=Path("build/bench"), help="keeps the converted models")
    parser.add_argument("--json", type=Path, help="also write every round's time here")
    options = parser.parse_args()
    names = dict.fromkeys(["Penlight", *options.only])
    options.only = [name for name in names if CONTENDERS[name].avx2 or not options.avx2]

    # For the workers to inherit: MKL reads its setting as soon as NumPy is imported.
    for name in options.only if options.avx2 else []:
        os.environ.update(CONTENDERS[name].avx2 or {})

    for model in options.models:
        prepare(model, options.folder / model, options.only)
    options.peak = measure_peak(options) if options.kernel_bench else 0
    tables = {threads: report(threads, options) for threads in options.threads}
    ratios = {
        threads: {model: ratio_to_fastest(row) for model, row in rows.items()} for threads, rows in tables.items()
    }
    if options.chart:
        importlib.import_module("chart").draw(ratios, options.chart)
    if options.json:
        options.json.write_text(json.dumps(tables, default=asdict))
    has_failed = any(row["Penlight"].failure for rows in tables.values() for row in rows.values())
    return int(has_failed or any(ratio > 1 for row in ratios.values() for ratio in row.values()))


if __name__ == "__main__":
    sys.exit(main())
