import re
import subprocess
from pathlib import Path

import numpy as np
import penlight
import pytest
import scipy.signal
import soundfile
import transformers
from command_line import json_of

WHISPER = "openai/whisper-tiny"
# From LibriVox's recording of Jane Austen's Sense and Sensibility, at 16 kHz.
RECORDINGS = sorted(Path("/usr/share/pocketsphinx/test/data/librivox").glob("*.wav"))
SPOKEN = [
    "And Mr. John Dashwood had then leisure to consider how much there might be prudently in his power to do for them.",
    "He was not an ill-disposed young man,",
    "unless to be rather cold-hearted and rather selfish is to be ill-disposed.",
    "Had he married a more amiable woman, he might have been made still more respectable than he was.",
    "He might even have been made amiable himself.",
]


@pytest.fixture(scope="module")
def whisper(exported):
    with penlight.SpeechRecognizer(exported(WHISPER)) as loaded:
        yield loaded


@pytest.fixture(scope="module")
def reference():
    processor = transformers.AutoProcessor.from_pretrained(WHISPER)
    model = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)

    def transcribe(samples):
        features = processor(samples, sampling_rate=16000, return_tensors="pt").input_features
        return processor.batch_decode(model.generate(features), skip_special_tokens=True)[0].strip()

    return transcribe


def words_of(text):
    return re.findall(r"[a-z]+", text.lower())


@pytest.mark.parametrize("index, rate", enumerate([8000, 16000, 22050, 44100]))
def test_transcripts_are_those_of_transformers(exported, whisper, reference, tmp_path, index, rate):
    samples = scipy.signal.resample_poly(soundfile.read(RECORDINGS[index])[0], rate, 16000)
    expected = reference(scipy.signal.resample_poly(samples, 16000, rate))
    assert len(words_of(expected)) > 6
    assert whisper.transcribe(samples, sample_rate=rate).text == expected
    soundfile.write(tmp_path / "stereo.flac", np.stack([1.5 * samples, 0.5 * samples], 1), rate, "PCM_24")
    assert json_of("transcribe", exported(WHISPER), tmp_path / "stereo.flac")["text"] == expected


def test_a_voice_that_the_model_doubts_is_kept(whisper, tmp_path):
    path = tmp_path / "voice.wav"
    subprocess.run(
        ["espeak-ng", "-vde", "-s140", "-w", path, "Guten Morgen, das Wetter ist heute sehr schön."], check=True
    )
    assert len(words_of(whisper.transcribe(path, translate=True).text)) > 3


def test_three_minutes_lose_and_repeat_nothing(whisper):
    sentences = [soundfile.read(path)[0] for path in RECORDINGS]
    spoken = [words_of(each) for each in SPOKEN]
    order = [index % 5 for index in range(37)]
    sound = np.concatenate([sentences[index] for index in order])
    assert len(sound) > 180 * 16000
    transcript = whisper.transcribe(sound, sample_rate=16000)
    expected = [word for index in order for word in spoken[index]]
    # A word may be heard otherwise in another window, but none may come or go.
    assert len(words_of(transcript.text)) == len(expected)
    assert sum(a != b for a, b in zip(words_of(transcript.text), expected)) < 0.05 * len(expected)
    times = [time for segment in transcript.segments for time in (segment.start, segment.end)]
    assert times == sorted(times)
    assert times[-1] == pytest.approx(len(sound) / 16000, abs=1.5)


@pytest.mark.parametrize("loudness", [0, 0.002, 0.003, 0.01, 0.1])
def test_silence_and_hiss_give_no_text(whisper, loudness):
    sound = loudness * np.random.default_rng(0).standard_normal(80000)
    assert whisper.transcribe(sound, sample_rate=16000).text == ""
