"""The small models were trained on these answers. See fixtures/tasks/trained_models.py."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import penlight
import pytest
from calls import FIXTURES

TASKS = FIXTURES / "tasks"


@pytest.fixture
def model():
    with penlight.LanguageModel(TASKS / "chat") as loaded:
        yield loaded


def on_another_thread(action):
    with ThreadPoolExecutor() as pool:
        pool.submit(action).result()


def test_streams_other_scripts_and_emoji(model):
    parts = list(model.stream_chat("Привет 👋"))
    assert "".join(parts) == "你好 🌍, Ελένη!"
    assert len(parts) > 3
    assert model.new_session().chat("Count", stop_strings=" four").text == "one two three"
    assert json.loads(model.chat("City", json_schema={"type": "object"}).text) == {"name": "Oslo", "size": 7}


def test_another_thread_stops_an_answer(model):
    with penlight.Cancellation() as cancellation:
        answer = model.chat("Count", on_text=lambda _: on_another_thread(cancellation.cancel))
    assert (answer.stop, len(answer.ids)) == ("cancelled", 1)
    assert next(model.stream_chat("Count")) == answer.text
    with pytest.raises(ValueError, match="invalid literal"):
        model.chat("Count", on_text=int)
    assert model.chat("Hi").text == "Hello! How are you?"


def test_closing_ends_an_answer(model):
    with pytest.raises(penlight.ClosedError):
        model.chat("Count", on_text=lambda _: on_another_thread(model.close))


def test_quantizes_at_load():
    ids, positions = np.arange(2, 10)[None], np.arange(8)
    exact, rounded = (penlight.load(TASKS / "chat/model.pt2", quantize=each)(ids, positions) for each in (None, "int8"))
    assert 0 < np.linalg.norm(rounded - exact) / np.linalg.norm(exact) < 0.03


def test_transcribes():
    whisper = penlight.SpeechRecognizer(TASKS / "speech")
    tone = 0.3 * np.sin(2 * np.pi * 2000 * np.arange(2 * 8000) / 8000)
    stereo = (32767 * np.stack([tone, tone])).astype(np.int16).T
    assert whisper.transcribe(stereo[:8000], sample_rate=8000).text == "höher 🎵"
    segments = whisper.stream(tone, sample_rate=8000, translate=True)
    assert [(each.start, each.text) for each in segments] == [(0, " higher"), (1, " higher")]
    with pytest.raises(penlight.InvalidArgumentError, match="sample_rate"):
        whisper.transcribe(tone)
    with pytest.raises(FileNotFoundError):
        whisper.transcribe(TASKS / "absent.wav")


def test_embeds():
    expected = json.loads((TASKS / "embedding/expected.json").read_bytes())
    embedder = penlight.TextEmbedder(TASKS / "embedding")
    np.testing.assert_allclose(embedder.embed(expected["texts"]), expected["vectors"], atol=2e-5)
    np.testing.assert_allclose(embedder.embed(expected["texts"][2]), expected["vectors"][2], atol=2e-5)
