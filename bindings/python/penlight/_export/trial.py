"""Makes a file in one way, runs it in Penlight and in PyTorch, and compares both with the model."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch

from .._arrays import is_array
from .._loading import load
from . import Way, compare
from .example import SEED, Example
from .ways import load_in_pytorch, quietly, save

_LINES_SHOWN = 12


@dataclass(frozen=True)
class Outcome:
    failure: str | None = None
    differs: bool = False
    """The failure is that the file ran, with other results."""
    error: float = 0.0
    warnings: list[str] = field(default_factory=list)


class Trial:
    def __init__(self, example: Example, tolerance: float | None) -> None:
        """Runs the model, and lets its exceptions through."""
        self._example = example
        self._expected = example.inputs.results_of(example.fresh_model())
        self._tolerance = tolerance

    def run(self, way: Way, path: Path, dynamic_shapes: Any = None) -> Outcome:
        try:
            doubts = save(self._example, way, path, dynamic_shapes)
        except Exception as error:
            # No other way would mend a full disk. Scripting's OSError for a class without source has no number.
            if isinstance(error, OSError) and error.errno is not None:
                raise
            return Outcome(f"PyTorch could not make the file: {_summary(error)}")

        try:
            with quietly(), load(path) as module:
                module.seed(SEED)
                results = self._example.inputs.results_of(module)
        except (RuntimeError, TypeError) as error:
            return Outcome(f"Penlight could not run the file: {error}")

        tolerance = self._tolerance_for(is_quantized=any("quantize" in name for name in module.info.operators))
        in_pytorch = self._problem_in_pytorch(way, path, tolerance)
        try:
            relative_error = self._compare(results, tolerance)
        except compare.Difference as difference:
            verdict = in_pytorch or "in PyTorch the file gives the model's results, so the difference is Penlight's"
            return Outcome(f"{difference}\n{verdict}", differs=True)

        doubts += module.info.warnings
        if in_pytorch:
            doubts.append(f"in Penlight the file gives the model's results, but {in_pytorch}")
        if dynamic_shapes is not None and way == "trace":
            doubts.append("the file is a trace, which dynamic_shapes does not apply to; check it on other shapes")
        return Outcome(error=relative_error, warnings=doubts)

    def _compare(self, results: list[Any], tolerance: float) -> float:
        errors = []
        for index, (got, expected) in enumerate(zip(results, self._expected, strict=True)):
            try:
                errors.append(compare.compare(got, expected, tolerance))
            except compare.Difference as difference:
                raise compare.Difference(f"{'on the second call, ' if index else ''}{difference}") from None
        return max(errors)

    def _problem_in_pytorch(self, way: Way, path: Path, tolerance: float) -> str | None:
        try:
            with quietly(), torch.jit.optimized_execution(False):
                self._compare(self._example.inputs.results_of(load_in_pytorch(way, path)), tolerance)
        except compare.Difference:
            return "in PyTorch the file differs from the model, so PyTorch did not capture what the model does"
        except Exception as error:
            return f"PyTorch can't run the file: {_summary(error)}"
        return None

    def _tolerance_for(self, *, is_quantized: bool) -> float:
        if self._tolerance is not None:
            return self._tolerance
        values = [self._example.inputs, self._expected, list(self._example.model.parameters())]
        dtypes = {str(getattr(leaf, "dtype", "")) for _, leaf in compare.leaves(values) if is_array(leaf)}
        return max(
            compare.QUANTIZED_TOLERANCE if is_quantized else compare.TOLERANCE,
            *(compare.TOLERANCE_BY_DTYPE.get(dtype.removeprefix("torch."), 0) for dtype in dtypes | {""}),
        )


def _summary(error: Exception) -> str:
    lines = [line for line in str(error).splitlines() if line.strip()]
    shown = lines if len(lines) <= _LINES_SHOWN else [*lines[:_LINES_SHOWN], "..."]
    return f"{type(error).__name__}: " + "\n".join(shown)
