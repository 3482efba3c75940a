"""From a file to a Module."""

import operator
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Literal

import numpy as np

from . import _native
from ._errors import InvalidArgumentError
from ._module import Module

StrPath = str | os.PathLike[str]

# By the codes in c_api.h.
_DEVICES = {"cpu": 0, "vulkan": 1, "auto": 2}
_QUANTIZE = {None: 0, "float16": 1, "int8": 2, "int4": 3}


def load(
    source: StrPath | bytes | bytearray | memoryview | IO[bytes],
    *,
    threads: int = 0,
    device: Literal["cpu", "vulkan", "auto"] = "cpu",
    data_files: StrPath | Iterable[StrPath] = (),
    extra_weight_bytes: int | None = None,
    allow_unrunnable: bool = False,
    float16_weights: bool = False,
    pipeline_cache: bytes = b"",
    limits: Mapping[str, int] | None = None,
    verify_checksums: bool = True,
    eval: bool = False,
    flat_arguments: bool = False,
    map_files: bool = False,
    quantize: Literal["float16", "int8", "int4"] | None = None,
    float16_arithmetic: bool = False,
) -> Module:
    """Loads a model in any of PyTorch's formats, which is told from the content.

    Args:
        source: A path, the file's bytes, or a binary file to read them from. It may be changed afterwards.
        threads: The threads that one call may use. 0 means the cores that the process may use.
        device: "auto" is a GPU once it has proved right and faster, and otherwise the CPU.
        data_files: The `.ptd` files that hold an ExecuTorch program's weights.
        extra_weight_bytes: The most memory to spend on larger, faster forms of the weights. None is the runtime's
            default.
        allow_unrunnable: Loads a model even if none of its methods can run, so that its `info` can tell why.
        float16_weights: On a GPU, keeps weights as float16. Arithmetic stays in float32.
        pipeline_cache: From `Module.pipeline_cache` in an earlier run. If it is damaged or out of date, it is ignored.
        limits: What the model may ask of the process, such as `{"memory_bytes": 1 << 30, "milliseconds": 2000}`. The
            others are `load_steps`, `inflated_bytes`, `nesting`, `call_depth` and `rank`.
        verify_checksums: Compares the weights with their checksums, in the formats that have them.
        eval: Puts the model in eval mode. Otherwise it is in the mode that it was saved in.
        flat_arguments: The methods of a .pte take the leaves of nested arguments one by one, as in ExecuTorch.
        map_files: Maps the files themselves, and not private copies. They must then not change while it is open.
        quantize: What the weights of linear layers and embeddings become. It changes the results a little.
        float16_arithmetic: Multiplies 16-bit floats where the hardware can, which is faster and keeps 2 or 3 digits.
    """
    paths = _paths(data_files)
    options = native_options(
        threads=threads,
        device=device,
        data_files=paths,
        extra_weight_bytes=extra_weight_bytes,
        allow_unrunnable=allow_unrunnable,
        float16_weights=float16_weights,
        pipeline_cache=pipeline_cache,
        limits=limits,
        verify_checksums=verify_checksums,
        map_files=map_files,
        quantize=quantize,
    )
    options.set_eval(bool(eval))
    options.set_float16_arithmetic(bool(float16_arithmetic))
    options.set_flat_arguments(bool(flat_arguments))
    if isinstance(source, str | os.PathLike):
        with errno_from([source, *paths]):
            native = _native.load(encode_path(source), options)
    else:
        content = np.frombuffer(_content(source), np.uint8)
        with errno_from(paths):
            native = _native.load_bytes(content, options)

    module = Module(native)
    for warning in module.info.warnings:
        warnings.warn(warning, stacklevel=2)
    return module


def native_options(
    *,
    threads: int = 0,
    device: str = "cpu",
    data_files: StrPath | Iterable[StrPath] = (),
    extra_weight_bytes: int | None = None,
    allow_unrunnable: bool = False,
    float16_weights: bool = False,
    pipeline_cache: bytes = b"",
    limits: Mapping[str, int] | None = None,
    verify_checksums: bool = True,
    map_files: bool = False,
    quantize: str | None = None,
) -> _native.Options:
    if quantize not in _QUANTIZE:
        raise InvalidArgumentError(f"quantize must be one of {', '.join(map(repr, _QUANTIZE))}, got {quantize!r}")
    if device not in _DEVICES:
        raise InvalidArgumentError(f"the device must be one of {', '.join(map(repr, _DEVICES))}, got {device!r}")
    options = _native.Options(
        _count("threads", threads, bits=31),
        _DEVICES[device],
        [encode_path(path) for path in _paths(data_files)],
        None if extra_weight_bytes is None else _count("extra_weight_bytes", extra_weight_bytes, bits=63),
        bool(allow_unrunnable),
        bool(float16_weights),
        memoryview(pipeline_cache).tobytes(),
    )
    for name, value in (limits or {}).items():
        options.set_limit(encode_path(name), _count(name, value, bits=63))
    options.set_verify_checksums(bool(verify_checksums))
    options.set_map_files(bool(map_files))
    options.set_quantize(_QUANTIZE[quantize])
    return options


def _paths(files: StrPath | Iterable[StrPath]) -> list[StrPath]:
    return [files] if isinstance(files, str | os.PathLike) else list(files)


def _count(name: str, value: int, *, bits: int) -> int:
    count = operator.index(value)
    if not 0 <= count < 2**bits:
        raise InvalidArgumentError(f"{name} is out of range: {count}")
    return count


def encode_path(path: StrPath) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise InvalidArgumentError(f"the path {path!r:.200} has a null character")
    return encoded


def _content(source: bytes | bytearray | memoryview | IO[bytes]) -> bytes | bytearray | memoryview:
    content = source.read() if hasattr(source, "read") else source
    if not isinstance(content, bytes | bytearray | memoryview):
        hint = "\n  hint: penlight.export makes a file from a torch.nn.Module" if callable(source) else ""
        raise TypeError(f"a model is loaded from a path, bytes or a binary file, got {type(source).__name__}{hint}")
    return content.tobytes() if isinstance(content, memoryview) and not content.c_contiguous else content


@contextmanager
def errno_from(paths: list[StrPath]) -> Iterator[None]:
    """The C interface gives only text, so this asks the system again, to raise FileNotFoundError and its like."""
    try:
        yield
    except OSError as error:
        for path in paths:
            try:
                # Opening a pipe would wait for a writer.
                open(path, "rb", opener=lambda name, flags: os.open(name, flags | os.O_NONBLOCK)).close()
            except OSError as reason:
                raise OSError(reason.errno, str(error)) from None
        raise
