"""Speech to text."""

import os
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypedDict, Unpack

import numpy as np

from .._loading import errno_from
from .base import Task, record, streamed


class TranscriptionOptions(TypedDict, total=False):
    sample_rate: int
    """Of samples. A file has its own."""
    language: str | None
    """A code such as "en". By default it is detected."""
    translate: bool
    timestamps: bool
    """Cuts even a clip of under 30 seconds into timed phrases."""
    max_tokens: int | None


@dataclass(frozen=True, kw_only=True)
class Segment:
    start: float
    """In seconds."""
    end: float
    text: str


@dataclass(frozen=True, kw_only=True)
class Transcript:
    text: str
    language: str
    segments: list[Segment]
    is_cancelled: bool


class SpeechRecognizer(Task):
    """Whisper, with all that goes before and after it. Calls from several threads take turns."""

    _kind = 1

    def transcribe(
        self,
        sound: Any,
        *,
        on_segment: Callable[[Segment], object] | None = None,
        **options: Unpack[TranscriptionOptions],
    ) -> Transcript:
        """`sound` is a WAV file's path, or an array [frames] or [frames, channels] of int16 or of floats up to 1."""
        is_path = isinstance(sound, str | os.PathLike)
        given = os.fsdecode(sound) if is_path else _samples(sound)
        callback = None if on_segment is None else lambda fields: on_segment(record(Segment, fields))
        with errno_from([sound] if is_path else []):
            fields = self._run("transcribe", given, callback, **options)
        return record(Transcript, fields | {"segments": [record(Segment, each) for each in fields["segments"]]})

    def stream(self, sound: Any, **options: Unpack[TranscriptionOptions]) -> Generator[Segment, None, None]:
        """The segments as they come. Leaving the loop stops it."""
        return streamed(lambda on_segment: self.transcribe(sound, on_segment=on_segment, **options))


def _samples(sound: Any) -> Any:
    samples = np.asarray(sound)
    return samples.astype(np.float32, copy=False) if samples.dtype.kind == "f" else samples
