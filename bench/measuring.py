"""What the benchmarks share: a contender in a process of its own, which runs only in its turn."""

from __future__ import annotations

import contextlib
import multiprocessing.connection
import os
import re
import signal
import statistics
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any


class Unable(Exception):
    """A contender failed, or crashed."""


def megabytes(field: str) -> float:
    """This process's VmRSS or VmHWM."""
    found = re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(found[1]) / 1024 if found else float("nan")


def milliseconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return 1000 * (time.perf_counter() - start)


def median_milliseconds(call: Callable[[], object], seconds: float) -> float:
    """After one call that brings the model back into the caches."""
    call()
    end = time.perf_counter() + seconds
    times = [milliseconds(call)]
    while time.perf_counter() < end:
        times.append(milliseconds(call))
    return statistics.median(times)


def median_ratio(ours: list[float], theirs: list[float]) -> float:
    return statistics.median(a / b for a, b in zip(ours, theirs, strict=True))


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print_row(*["---"] * len(titles))


def _serve(connection: Any, steps: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]) -> None:
    warnings.simplefilter("ignore")  # TorchScript announces that it is deprecated.
    os.dup2(2, 1)  # Standard output is for the tables.
    try:
        for result in steps(*arguments):
            connection.send(result)
            connection.recv()
    except Exception as error:
        connection.send(Unable(str(error).strip().partition("\n")[0] or type(error).__name__))


class Worker:
    """Runs a generator in a new process. That is stopped between steps, so its spinning threads slow nobody else."""

    def __init__(self, steps: Callable[..., Iterator[Any]], *arguments: Any) -> None:
        context = multiprocessing.get_context("spawn")
        self._connection, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(theirs, steps, arguments), daemon=True)

    def step(self) -> Any:
        if self._process.pid is None:
            self._process.start()
        elif not self._process.is_alive():
            raise Unable("it crashed")
        else:
            self._signal(signal.SIGCONT)
            self._connection.send(None)
        multiprocessing.connection.wait([self._connection, self._process.sentinel])
        result = Unable("it crashed")
        with contextlib.suppress(EOFError, ConnectionError):
            result = self._connection.recv() if self._connection.poll() else result
        if isinstance(result, Unable):
            raise result
        self._signal(signal.SIGSTOP)
        return result

    def _signal(self, number: int) -> None:
        if self._process.pid is not None:
            os.kill(self._process.pid, number)

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        if self._process.pid is not None:
            self._process.kill()
            self._process.join()
