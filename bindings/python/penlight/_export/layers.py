"""Finds the first layer that differs, by making a file of each layer alone and giving it PyTorch's inputs.

That works for scripting too, which can't be made to return what lies between layers, and errors don't add up.
"""

import contextlib
import functools
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from . import Way
from .example import Example, Inputs
from .trial import Trial


@dataclass(frozen=True)
class Culprit:
    name: str
    """Empty for the model itself."""
    kind: str
    failure: str
    untested: list[str]
    """Layers that ran before it or inside it, and could not be run alone."""


def first_difference(example: Example, way: Way, scratch: Path, tolerance: float | None, failure: str) -> Culprit:
    """`example` is known to differ, with `failure`."""
    prefix = ""
    untested: list[str] = []
    while True:
        for name, inputs in _calls_to_layers(example):
            layer = Example(example.model.get_submodule(name), inputs)
            try:
                outcome = Trial(layer, tolerance).run(way, scratch)
            except Exception:
                outcome = None
            if outcome is not None and outcome.differs and outcome.failure:
                example, prefix, failure = layer, f"{prefix}{name}.", outcome.failure
                break
            if outcome is None or outcome.failure:
                untested.append(prefix + name)
        else:
            kind = getattr(example.model, "original_name", type(example.model).__name__)
            return Culprit(prefix.removesuffix("."), kind, failure, list(dict.fromkeys(untested)))


def _calls_to_layers(example: Example) -> list[tuple[str, Inputs]]:
    """Those that the model's own code makes, in order. Scripted code calls its layers without Python's hooks."""
    calls = []
    depth = 0

    def enter(name: str, _: torch.nn.Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        nonlocal depth
        depth += 1
        if depth == 1:
            with contextlib.suppress(TypeError):
                calls.append((name, Inputs(args, kwargs).copy()))

    def leave(*_: object) -> None:
        nonlocal depth
        depth -= 1

    model = example.fresh_model()
    for name, layer in model.named_modules():
        if name:
            # Through the base class, since a scripted layer refuses hooks, though it runs them when Python calls it.
            hook = functools.partial(enter, name)
            torch.nn.Module.register_forward_pre_hook(layer, hook, prepend=True, with_kwargs=True)
            torch.nn.Module.register_forward_hook(layer, leave)
    inputs = example.inputs.copy()
    model(*inputs.args, **inputs.kwargs)
    return calls
