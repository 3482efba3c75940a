"""Tokenizers and language models."""

import json
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self, TypedDict, Unpack

from .._loading import StrPath
from .base import LoadOptions, Task, record, streamed

Conversation = str | Sequence[Mapping[str, Any]]
"""Messages as transformers takes them, or the text of one from a user."""

OnText = Callable[[str], object]


class GenerationOptions(TypedDict, total=False):
    """A setting of the sampling that is left out comes from the model's `generation_config.json`."""

    max_tokens: int | None
    temperature: float | None
    top_k: int | None
    top_p: float | None
    min_p: float | None
    repetition_penalty: float | None
    seed: int | None
    stop_strings: str | Sequence[str]
    stop_tokens: Sequence[int] | None
    json_schema: str | Mapping[str, Any] | None
    drop_oldest_turns: bool
    template_variables: Mapping[str, Any] | None


@dataclass(frozen=True, kw_only=True)
class Generation:
    text: str
    stop: Literal["finished", "max_tokens", "context_full", "cancelled"]
    ids: list[int]
    """The new tokens, without the stop token."""
    prompt_ids: list[int]
    reused_tokens: int
    """How many of the prompt's first tokens the cache still had from the call before."""
    dropped_messages: int
    prefill_tokens_per_second: float
    decode_tokens_per_second: float


class Tokenizing(Task):
    def encode(self, text: str, *, add_special_tokens: bool = True, parse_special_tokens: bool = True) -> list[int]:
        """Turn `parse_special_tokens` off for a user's text, so that it can't spell one."""
        return list(
            self._run("encode", text, add_special_tokens=add_special_tokens, parse_special_tokens=parse_special_tokens)
        )

    def decode(self, ids: Iterable[int], *, skip_special_tokens: bool = True) -> str:
        return str(self._run("decode", list(ids), skip_special_tokens=skip_special_tokens))


class Tokenizer(Tokenizing):
    """From a `tokenizer.json`, a SentencePiece model or a tiktoken file, or a folder that has one."""

    _kind = 3

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)

    def render_chat(self, messages: Conversation, *, add_generation_prompt: bool = True, **variables: Any) -> str:
        """The text that transformers' `apply_chat_template` gives, with the template that lies beside the tokenizer."""
        return str(
            self._run(
                "render",
                _messages(messages),
                add_generation_prompt=add_generation_prompt,
                variables=json.dumps(variables),
            )
        )

    def encode_chat(self, messages: Conversation, *, add_generation_prompt: bool = True, **variables: Any) -> list[int]:
        """Its tokens. Only the template's own text can spell a special token."""
        return list(
            self._run(
                "encode_chat",
                _messages(messages),
                add_generation_prompt=add_generation_prompt,
                variables=json.dumps(variables),
            )
        )


class LanguageModel(Tokenizing):
    """A decoder with its tokenizer, its chat template and one cache. Calls from several threads take turns.

    Inside `with cancellation:`, a cancelled call returns what it has written so far.
    """

    _kind = 0

    def __init__(
        self,
        path: StrPath,
        *,
        tokenizer: StrPath | None = None,
        context_length: int | None = None,
        **options: Unpack[LoadOptions],
    ) -> None:
        self._load(path, tokenizer, {"context_length": context_length}, options)

    @property
    def context_length(self) -> int:
        return int(self._run("info")["context_length"])

    def chat(
        self, messages: Conversation, *, on_text: OnText | None = None, **options: Unpack[GenerationOptions]
    ) -> Generation:
        """Answers a whole conversation. What the cache has of it from the call before is not computed again."""
        return record(Generation, self._run("chat", _messages(messages), on_text, **_settings(options)))

    def generate(
        self, prompt: str | Iterable[int], *, on_text: OnText | None = None, **options: Unpack[GenerationOptions]
    ) -> Generation:
        """Continues a text, in which special tokens may be spelled, or some tokens."""
        given = prompt if isinstance(prompt, str) else list(prompt)
        return record(Generation, self._run("generate", given, on_text, **_settings(options)))

    def stream_chat(self, messages: Conversation, **options: Unpack[GenerationOptions]) -> Generator[str, None, None]:
        """The answer piece by piece. Leaving the loop stops it."""
        return streamed(lambda on_text: self.chat(messages, on_text=on_text, **options))

    def stream(self, prompt: str | Iterable[int], **options: Unpack[GenerationOptions]) -> Generator[str, None, None]:
        return streamed(lambda on_text: self.generate(prompt, on_text=on_text, **options))

    def new_session(self) -> Self:
        """The same model with an empty cache of its own, for another conversation at the same time."""
        session = object.__new__(type(self))
        session._native = self._native.new_session()
        return session


def _messages(conversation: Conversation) -> list[dict[str, Any]]:
    messages = []
    for message in [{"role": "user", "content": conversation}] if isinstance(conversation, str) else conversation:
        if not isinstance(message, Mapping):
            raise TypeError(f'a message must be a dict with "role" and "content", got {type(message).__name__}')
        plain = {key: message[key] for key in ("role", "content") if isinstance(message.get(key), str)}
        messages.append(plain | {"fields": json.dumps({key: message[key] for key in message if key not in plain})})
    return messages


def _settings(options: GenerationOptions) -> dict[str, Any]:
    settings: dict[str, Any] = dict(options)
    if isinstance(settings.get("stop_strings"), str):
        settings["stop_strings"] = [settings["stop_strings"]]
    for name in ("json_schema", "template_variables"):
        if isinstance(settings.get(name), Mapping):
            settings[name] = json.dumps(settings[name])
    return settings
