"""Tries each way in turn, and puts the first good file in place."""

import contextlib
import errno
import os
import shutil
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch

from .._errors import ExportError
from . import ExportReport, Way
from .example import Example, inference_settings
from .layers import Culprit, first_difference
from .trial import Outcome, Trial
from .ways import TITLES


def search(
    model: torch.nn.Module, inputs: Any, path: Path, ways: Sequence[Way], dynamic_shapes: Any, tolerance: float | None
) -> ExportReport:
    example = Example.of(model, inputs)
    # A symbolic link stays one.
    destination = path.resolve()
    with _scratch_beside(destination) as scratch, inference_settings():
        try:
            trial = Trial(example, tolerance)
        except Exception as error:
            raise ExportError(
                f"a copy of the model does not run on the example in PyTorch: {type(error).__name__}: {error}\n"
                "  hint: example_inputs is a tuple or list of arguments, or a dict of keyword arguments; "
                "put a list or dict that is one argument inside a tuple"
            ) from error

        outcomes: dict[Way, Outcome] = {}
        for way in ways:
            outcome = trial.run(way, scratch, dynamic_shapes)
            if outcome.failure is None:
                _replace(destination, scratch)
                failures = {earlier: failed.failure or "" for earlier, failed in outcomes.items()}
                return ExportReport(
                    path=path, way=way, error=outcome.error, failures=failures, warnings=tuple(outcome.warnings)
                )
            outcomes[way] = outcome

        for way, outcome in outcomes.items():
            if outcome.differs:
                raise _error(outcomes, first_difference(example, way, scratch, tolerance, outcome.failure or ""))
        raise _error(outcomes, None)


@contextlib.contextmanager
def _scratch_beside(destination: Path) -> Iterator[Path]:
    """On the same file system, so that the file can take its place in one step."""
    if destination.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(destination))
    if destination.exists() and not destination.is_file():
        raise OSError(errno.EINVAL, "Not a regular file", str(destination))
    try:
        folder = tempfile.TemporaryDirectory(prefix=".penlight-", dir=destination.parent)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(destination)) from None
    with folder:
        yield Path(folder.name) / "model"


def _replace(destination: Path, scratch: Path) -> None:
    with scratch.open("rb") as file:
        os.fsync(file.fileno())
    with contextlib.suppress(FileNotFoundError):
        shutil.copymode(destination, scratch)
    scratch.replace(destination)


def _error(outcomes: dict[Way, Outcome], culprit: Culprit | None) -> ExportError:
    parts = []
    if culprit is not None and culprit.name:
        parts.append(f"the first layer that differs is {culprit.name} ({culprit.kind}); alone, {culprit.failure}")
    elif culprit is not None:
        parts.append(f"no layer differs alone, so the difference is in the code of {culprit.kind} itself")
    if culprit is not None and culprit.untested:
        parts.append(f"these layers could not be run alone: {', '.join(culprit.untested)}")
    parts += [f"{TITLES[way]}: {outcome.failure}" for way, outcome in outcomes.items()]

    details = "".join("\n  " + textwrap.indent(part, "    ").lstrip() for part in parts)
    error = ExportError(f"no way of exporting gave a file with the model's results, so none was written{details}")
    error.layer = None if culprit is None else culprit.name
    return error
