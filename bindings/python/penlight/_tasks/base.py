"""What the tasks share: loading, closing, and results that come a part at a time."""

import contextvars
import dataclasses
import os
import queue
import threading
from collections.abc import Callable, Generator, Iterable, Mapping
from typing import Any, ClassVar, Literal, NoReturn, Self, TypedDict, TypeVar, Unpack

from .. import _native
from .._arguments import Arguments
from .._cancellation import Cancellation, call_cancellably
from .._loading import StrPath, encode_path, errno_from, native_options

Part = TypeVar("Part")
Record = TypeVar("Record")


class LoadOptions(TypedDict, total=False):
    """As for `penlight.load`."""

    threads: int
    device: Literal["cpu", "vulkan", "auto"]
    quantize: Literal["float16", "int8", "int4"] | None
    data_files: StrPath | Iterable[StrPath]
    limits: Mapping[str, int] | None
    verify_checksums: bool
    map_files: bool


class Task:
    _kind: ClassVar[int]  # By the codes in tasks/c_api.h.

    def __init__(self, path: StrPath, *, tokenizer: StrPath | None = None, **options: Unpack[LoadOptions]) -> None:
        """`path` is the model's file or its folder. The tokenizer is looked for beside it, unless it is given."""
        self._load(path, tokenizer, {}, options)

    def _load(self, path: StrPath, tokenizer: StrPath | None, settings: dict[str, Any], options: LoadOptions) -> None:
        paths = [path] if tokenizer is None else [path, tokenizer]
        settings["tokenizer"] = None if tokenizer is None else os.fsdecode(encode_path(tokenizer))
        with errno_from([each for each in paths if not os.path.isdir(each)]):
            self._native = _native.load_task(self._kind, encode_path(path), native_options(**options), [settings])

    def _run(
        self, method: str, given: Any = None, callback: Callable[[Any], object] | None = None, /, **settings: Any
    ) -> Any:
        arguments = Arguments()
        request = [
            arguments.convert("input", given),
            {name: arguments.convert(name, each) for name, each in settings.items()},
        ]
        return call_cancellably(self._native.run, method, request, callback)

    def close(self) -> None:
        """Frees the model. An answer in progress, and later calls, raise `ClosedError`."""
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} can't be pickled or copied; load it again where it is needed")


def record(kind: type[Record], fields: Mapping[str, Any]) -> Record:
    """A dataclass, from those of the fields that it has."""
    return kind(**{field.name: fields[field.name] for field in dataclasses.fields(kind)})  # type: ignore[arg-type]


def streamed(call: Callable[[Callable[[Part], object]], object]) -> Generator[Part, None, None]:
    """What `call` gives its callback, from another thread. Leaving the loop early cancels the call."""
    parts: queue.SimpleQueue[Part | BaseException | None] = queue.SimpleQueue()
    cancellation = Cancellation()

    def produce() -> None:
        try:
            with cancellation:
                call(parts.put)
            parts.put(None)
        except BaseException as error:
            parts.put(error)

    threading.Thread(target=contextvars.copy_context().run, args=(produce,), daemon=True).start()
    try:
        while (part := parts.get()) is not None:
            if isinstance(part, BaseException):
                raise part
            yield part
    finally:
        cancellation.cancel()
