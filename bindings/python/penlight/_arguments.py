"""Turns the arguments of one call into what the extension takes: built-in values, and tensors over NumPy's memory."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import DTYPE_NAMES, QuantizedTensor, is_array, to_numpy
from ._errors import InvalidArgumentError
from ._info import ParameterInfo

_MAX_DEPTH = 100
# A dtype's name takes NumPy microseconds to spell.
_NUMPY_DTYPES = frozenset(np.dtype(name) for name in DTYPE_NAMES.values() if name != "bfloat16")

# A parameter's name, then the index or key at each level.
Place = tuple[Any, ...]


class Arguments:
    def __init__(self) -> None:
        self.values: list[Any] = []
        # By identity, so that an array passed twice is one tensor to the model. The array is kept for its id's sake.
        self._tensors: dict[int, tuple[object, _native.Tensor]] = {}
        self._copies: list[tuple[NDArray[Any], NDArray[Any], bytes]] = []

    def add(self, parameter: ParameterInfo, value: Any) -> None:
        if isinstance(value, np.generic) and parameter.type in ("Tensor", "Optional[Tensor]"):
            value = np.asarray(value)
        self.values.append(self._convert(value, (parameter.name,)))

    def convert(self, name: str, value: Any) -> Any:
        """A value that goes beside the arguments, such as a target."""
        return self._convert(value, (name,))

    def write_back(self) -> None:
        """Passes on what the model wrote into the arrays that it got as copies."""
        for original, copy, before in self._copies:
            if copy.tobytes() != before:
                original[...] = copy

    def _convert(self, value: Any, place: Place) -> Any:
        if is_array(value):
            if id(value) not in self._tensors:
                self._tensors[id(value)] = value, self._tensor(value, place)
            return self._tensors[id(value)][1]
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise OverflowError(f"the argument {_spell(place)} does not fit in 64 bits")
        if value is None or isinstance(value, int | float | complex | str):
            return value

        if len(place) > _MAX_DEPTH:
            raise InvalidArgumentError(f"the argument {place[0]} holds itself, or nests more than {_MAX_DEPTH} deep")
        if isinstance(value, list | tuple):
            items = [self._convert(item, (*place, index)) for index, item in enumerate(value)]
            return items if isinstance(value, list) else tuple(items)
        if isinstance(value, Mapping):
            return {self._convert(key, place): self._convert(item, (*place, key)) for key, item in value.items()}
        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            return self._convert({field.name: getattr(value, field.name) for field in dataclasses.fields(value)}, place)
        raise TypeError(
            f"the argument {_spell(place)} is of type {type(value).__name__}, which a model can't take\n"
            "  hint: pass arrays, numbers, strings and None, or lists, tuples and dicts of them"
        )

    def _tensor(self, value: Any, place: Place) -> _native.Tensor:
        try:
            array = to_numpy(value)
            if not isinstance(array, QuantizedTensor):
                tensor = self._borrow(array)
                if getattr(value, "requires_grad", False) is True:
                    tensor.require_grad()
                return tensor
            tensor = self._borrow(np.asarray(array.integers))
            tensor.quantize(float(array.scale), int(array.zero_point))
            return tensor
        except TypeError as error:
            raise TypeError(f"the argument {_spell(place)} can't be a tensor: {error}") from error.__cause__

    def _borrow(self, array: NDArray[Any]) -> _native.Tensor:
        dtype = array.dtype if array.dtype.isnative else array.dtype.newbyteorder()
        is_bfloat16 = dtype not in _NUMPY_DTYPES
        if is_bfloat16 and dtype.name != "bfloat16":
            raise TypeError(f"its dtype is {dtype}, and not one of {', '.join(DTYPE_NAMES.values())}")
        if not _can_borrow(array):
            original, array = array, array.astype(dtype, order="C")
            if original.flags.writeable:
                self._copies.append((original, array, array.tobytes()))
        return _native.Tensor(array.view(np.int16) if is_bfloat16 else array, array.flags.writeable, is_bfloat16)


def _can_borrow(array: NDArray[Any]) -> bool:
    """Whether PyTorch's strides can describe the array. NumPy calls any empty one aligned."""
    if array.size == 0 or not array.flags.aligned or not array.dtype.isnative:
        return False
    return all(stride >= 0 and stride % array.itemsize == 0 for stride in array.strides)


def _spell(place: Place) -> str:
    return str(place[0]) + "".join(f"[{key!r}]" for key in place[1:])
