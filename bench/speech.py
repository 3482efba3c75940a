#!/usr/bin/env python3
"""Times sound to text with whisper-tiny in float16, in Penlight beside whisper.cpp, both greedy and with timestamps."""

from __future__ import annotations

import argparse
import functools
import statistics
import wave
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from measuring import Worker, median_ratio, megabytes, milliseconds, print_header, print_row

# A LibriVox recording, from Debian's pocketsphinx-testdata.
RECORDINGS = Path("/usr/share/pocketsphinx/test/data/librivox")
Transcribe = Callable[[np.ndarray], object]


def sentences() -> Iterator[np.ndarray]:
    for path in sorted(RECORDINGS.glob("*.wav")):
        with wave.open(str(path)) as file:
            yield np.frombuffer(file.readframes(file.getnframes()), "<i2").astype(np.float32) / 32768


def penlight_loader(path: Path, threads: int) -> Callable[[], Transcribe]:
    import penlight

    settings: dict[str, Any] = {"sample_rate": 16000, "language": "en", "timestamps": True}
    return lambda: functools.partial(penlight.SpeechRecognizer(path, threads=threads).transcribe, **settings)


def whisper_loader(path: Path, threads: int) -> Callable[[], Transcribe]:
    from pywhispercpp.model import Model

    settings = {"n_threads": threads, "language": "en", "temperature_inc": 0.0, "print_progress": False}
    return lambda: Model(str(path), redirect_whispercpp_logs_to=None, **settings).transcribe


def rounds(load: Callable[[], Transcribe], sound: np.ndarray) -> Iterator[tuple[float, float]]:
    before = megabytes("VmRSS")
    transcribe = load()
    while True:
        yield milliseconds(lambda: transcribe(sound)), megabytes("VmHWM") - before


def steps(is_ours: bool, path: Path, threads: int, sound: np.ndarray) -> Iterator[tuple[float, float]]:
    return rounds((penlight_loader if is_ours else whisper_loader)(path, threads), sound)


def main() -> None:
    import penlight

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ggml", type=Path, required=True, help="whisper.cpp's float16 file of whisper-tiny")
    parser.add_argument("--files", type=Path, required=True, help="where to keep the models' files")
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    folder = options.files / "whisper-tiny"
    if not (folder / "model.pt2").exists():
        penlight.export_language_model("openai/whisper-tiny", folder, weights="float16")
    spoken = list(sentences())
    print_header("Sound, s", "Threads", "Penlight, ms", "whisper.cpp, ms", "Ratio", "Penlight, MB", "whisper.cpp, MB")
    for sound in (spoken[0], np.concatenate(spoken * 2)):
        for threads in (1, 2):
            with (
                Worker(steps, True, folder, threads, sound) as a,
                Worker(steps, False, options.ggml, threads, sound) as b,
            ):
                turns = [(a.step(), b.step()) for _ in range(options.rounds)]
            times = [[turn[side][0] for turn in turns] for side in (0, 1)]
            medians = (f"{statistics.median(each):.0f}" for each in times)
            peaks = (f"{peak:.0f}" for _, peak in turns[-1])
            print_row(len(sound) // 16000, threads, *medians, f"{median_ratio(*times):.2f}", *peaks)


if __name__ == "__main__":
    main()
