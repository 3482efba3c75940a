"""Whether two results agree, by the rule of `penlight check`."""

import dataclasses
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._arrays import QuantizedTensor, is_array, to_numpy

TOLERANCE = 1e-4
QUANTIZED_TOLERANCE = 3e-2
TOLERANCE_BY_DTYPE = {"float16": 1e-2, "bfloat16": 5e-2}

_PEAK_FACTOR = 20
_FLOOR = 1e-6
# Masks fill logits with such numbers, beside which any error in the others would look small.
_MASK_MAGNITUDE = 1e4


class Difference(Exception):
    pass


def compare(got: Any, expected: Any, tolerance: float) -> float:
    """Returns the largest relative error, or raises Difference."""
    ours, theirs = dict(leaves(got)), dict(leaves(expected))
    if len(ours) != len(theirs):
        raise Difference(f"the result has {len(ours)} values, not {len(theirs)}")
    if ours.keys() != theirs.keys():
        # Files turn classes into tuples, and some models nest their results otherwise when scripted.
        ours = dict(zip(theirs, ours.values(), strict=True))
    return max((_compare_leaf(ours[place], leaf, place, tolerance) for place, leaf in theirs.items()), default=0.0)


def leaves(value: Any, place: str = "result") -> Iterator[tuple[str, Any]]:
    """Everything in a value but None, each with the way to reach it."""
    items: Any
    if isinstance(value, Mapping):
        items = value.items()
    elif isinstance(value, list | tuple):
        items = enumerate(value)
    elif dataclasses.is_dataclass(value) and not is_array(value):
        items = ((field.name, getattr(value, field.name)) for field in dataclasses.fields(value))
    elif hasattr(value, "__dict__") and not is_array(value):
        items = vars(value).items()
    else:
        if value is not None:
            yield place, value
        return
    for key, item in items:
        yield from leaves(item, f"{place}[{key!r}]")


def _compare_leaf(got: Any, expected: Any, place: str, tolerance: float) -> float:
    if not all(is_array(leaf) or isinstance(leaf, int | float | complex) for leaf in (got, expected)):
        if str(got) != str(expected):
            raise Difference(f"{place} is {got!r}, not {expected!r}")
        return 0.0
    ours, theirs = _array(got), _array(expected)
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        raise Difference(f"{place} is {ours.dtype}{list(ours.shape)}, not {theirs.dtype}{list(theirs.shape)}")
    if theirs.dtype.kind in "biu":
        _require_equal(ours, theirs, ours == theirs, place)
        return 0.0

    wide = np.complex128 if theirs.dtype.kind == "c" else np.float64
    ours, theirs = ours.astype(wide), theirs.astype(wide)
    finite = np.isfinite(ours) & np.isfinite(theirs)
    _require_equal(ours, theirs, finite | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs)), place)
    masked = np.abs(theirs) >= _MASK_MAGNITUDE
    return max(
        _compare_reals(ours[part], theirs[part], place, tolerance) for part in (finite & masked, finite & ~masked)
    )


def _array(leaf: Any) -> NDArray[Any]:
    array = to_numpy(leaf) if is_array(leaf) else np.asarray(leaf)
    return array.dequantize() if isinstance(array, QuantizedTensor) else array


def _require_equal(got: NDArray[Any], expected: NDArray[Any], is_equal: NDArray[np.bool_], place: str) -> None:
    if not is_equal.all():
        index = tuple(map(int, np.unravel_index(np.argmin(is_equal), got.shape)))
        raise Difference(f"{place}{list(index) or ''} is {got[index]}, not {expected[index]}")


def _compare_reals(got: NDArray[Any], expected: NDArray[Any], place: str, tolerance: float) -> float:
    if expected.size == 0:
        return 0.0
    # In units of the largest element, so that no square overflows.
    unit = float(max(np.abs(expected).max(), np.abs(got).max(), _FLOOR))
    errors, sizes, floor = np.abs(got / unit - expected / unit), np.abs(expected / unit), _FLOOR / unit
    error, size = float(np.linalg.norm(errors)), float(np.linalg.norm(sizes))
    relative = error / max(size, floor)
    is_close = error <= tolerance * size + floor * math.sqrt(errors.size)
    if is_close and errors.max() <= _PEAK_FACTOR * tolerance * sizes.max() + floor:
        return relative
    worst = errors.argmax()
    raise Difference(
        f"{place} has a relative error of {relative:.2g}, where {tolerance:g} is allowed; "
        f"its worst element is {got[worst]:.6g}, not {expected[worst]:.6g}"
    )
