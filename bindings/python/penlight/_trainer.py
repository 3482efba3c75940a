"""Training a loaded model. docs/guides/training.md says more."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, NoReturn

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arguments import Arguments
from ._arrays import DTYPE_NAMES, is_array
from ._errors import ClosedError
from ._module import Module

Loss = Literal[
    "cross_entropy", "negative_log_likelihood", "binary_cross_entropy", "mean_squared_error", "l1", "huber", "output"
]
Path = str | os.PathLike[str]

# The passes in c_api.h.
_STEP, _BACKWARD, _EVALUATE, _INPUT_GRADIENTS = range(4)


@dataclass(frozen=True, kw_only=True)
class WeightInfo:
    """An entry of PyTorch's `state_dict`. Later releases may add fields."""

    dtype: str
    shape: tuple[int, ...]
    is_parameter: bool
    """Otherwise it is a buffer, such as a running mean."""
    is_trainable: bool


class Trainer:
    """Trains a module's weights, which the module's own calls then use.

    The options mean what they do in PyTorch. A `layer` is a name such as "fc.weight", or the start of some up to a dot.
    What the file keeps from being trained as in PyTorch is given as a warning.
    """

    def __init__(
        self,
        module: Module,
        *,
        method: str = "forward",
        loss: Loss = "cross_entropy",
        label_smoothing: float = 0.0,
        optimizer: Literal["sgd", "adam", "adamw"] = "sgd",
        learning_rate: float = 1e-3,
        weight_decay: float | None = None,
        momentum: float = 0.0,
        nesterov: bool = False,
        beta1: float = 0.9,
        beta2: float = 0.999,
        epsilon: float = 1e-8,
        max_gradient_value: float = 0.0,
        max_gradient_norm: float = 0.0,
    ) -> None:
        options = {name: value for name, value in locals().items() if name not in ("self", "module")}
        if not isinstance(module, Module):
            raise TypeError(f"a Trainer takes a module from penlight.load, got {type(module).__name__}")
        self._module = module
        self._method = method
        self._trainer = module._native.trainer([Arguments().convert("options", options)])
        for warning in self._trainer.status()["warnings"]:
            warnings.warn(warning, stacklevel=2)

    @property
    def _native(self) -> _native.Trainer:
        if self._module.closed:
            raise ClosedError("the module is closed")
        return self._trainer

    @property
    def updates(self) -> int:
        return int(self._native.status()["updates"])

    @property
    def learning_rate(self) -> float:
        return float(self._native.status()["learning_rate"])

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._native.set_learning_rate(float(rate))

    def weights(self) -> dict[str, WeightInfo]:
        return {
            given["name"]: WeightInfo(
                dtype=DTYPE_NAMES[given["dtype"]],
                shape=tuple(given["shape"]),
                is_parameter=given["is_parameter"],
                is_trainable=given["is_trainable"],
            )
            for given in self._native.weights()
        }

    def weight(self, name: str) -> NDArray[Any]:
        """A copy."""
        return self._native.weight(name)

    def set_weight(self, name: str, value: Any) -> None:
        self._native.set_weight(name, [Arguments().convert("value", _as_array(value))])

    def set_trainable(self, layer: str, trainable: bool) -> None:
        self._native.set_trainable(layer, bool(trainable))

    def train(self, layer: str = "") -> None:
        """Turns dropout on, and makes batch norm use and learn each batch's statistics."""
        self._native.set_training(layer, True)

    def eval(self, layer: str = "") -> None:
        self._native.set_training(layer, False)

    def step(self, /, *args: Any, target: Any = None, **kwargs: Any) -> float:
        """`backward` and `update` in one, which is faster. Returns the loss before the update."""
        return float(self._run(_STEP, args, kwargs, target))

    def backward(self, /, *args: Any, target: Any = None, **kwargs: Any) -> float:
        """Adds the gradients of one batch to those of earlier ones, and returns the loss."""
        return float(self._run(_BACKWARD, args, kwargs, target))

    def evaluate(self, /, *args: Any, target: Any = None, **kwargs: Any) -> float:
        """The loss alone."""
        return float(self._run(_EVALUATE, args, kwargs, target))

    def input_gradients(self, /, *args: Any, target: Any = None, **kwargs: Any) -> list[NDArray[Any]]:
        """The gradient of the loss for each floating-point array in the arguments, depth first."""
        return list(self._run(_INPUT_GRADIENTS, args, kwargs, target))

    def gradient(self, name: str) -> NDArray[Any] | None:
        """A copy of what `backward` has added up."""
        return self._native.gradient(name)

    def update(self) -> None:
        """Moves the weights by their gradients, and clears those."""
        self._native.update()

    def clear_gradients(self) -> None:
        self._native.clear_gradients()

    def save_weights(self, path: Path) -> None:
        """The `state_dict`, as a safetensors file."""
        self._native.save_weights(_encoded(path))

    def load_weights(self, path: Path) -> None:
        self._native.load_weights(_encoded(path))

    def save_checkpoint(self, path: Path, notes: Mapping[str, str] | None = None) -> None:
        """The weights, with the optimiser's state, the learning rate, the random numbers and `notes`."""
        self._native.save_checkpoint(_encoded(path), [Arguments().convert("notes", notes or {})])

    def load_checkpoint(self, path: Path) -> dict[str, str]:
        """Returns the notes."""
        return self._native.load_checkpoint(_encoded(path))

    def _run(self, kind: int, args: tuple[Any, ...], kwargs: Mapping[str, Any], target: Any) -> Any:
        arguments = self._module._arguments(self._method, args, kwargs)
        wanted = None if target is None else arguments.convert("target", _as_array(target))
        result = self._native.run(kind, [wanted, *arguments.values])
        arguments.write_back()
        return result

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Trainer can't be pickled or copied; use save_checkpoint")


def _as_array(value: Any) -> Any:
    return value if is_array(value) else np.asarray(value)


def _encoded(path: Path) -> bytes:
    encoded = os.fsencode(path)
    if b"\0" in encoded:
        raise ValueError("a path can't hold a null character")
    return encoded
