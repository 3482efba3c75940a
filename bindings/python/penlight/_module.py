"""A loaded model."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, Self

from . import _native
from ._arguments import Arguments
from ._cancellation import call_cancellably, in_force, is_interruptible
from ._device import DeviceMismatch, DeviceStatus, report
from ._errors import ClosedError, InvalidArgumentError
from ._info import ModelInfo, model_info
from ._signature import bind


class Module:
    """A model from `load`. Any number of threads may call it at once, and it stays usable after an error.

    Arguments are arrays (NumPy's, or any with `__dlpack__`), numbers, strings and None, and lists, tuples and dicts of
    them. Results nest in the same way, and their tensors are NumPy arrays that outlive the module.
    """

    def __init__(self, native: _native.Module, /) -> None:
        if not isinstance(native, _native.Module):
            raise TypeError("a Module comes from penlight.load")
        self._native = native
        self._info = model_info(native.info())
        self._entry = "__call__" if "__call__" in self._info.methods else "forward"
        self._arities = {name: len(method.parameters) for name, method in self._info.methods.items()}

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        """Calls `forward`, with the hooks that were scripted on the root module, as `model(x)` does in PyTorch."""
        return self._call(self._entry, args, kwargs)

    def forward(self, /, *args: Any, **kwargs: Any) -> Any:
        return self._call("forward", args, kwargs)

    def call(self, method: str, /, *args: Any, **kwargs: Any) -> Any:
        """Calls a method by its name. Other Python threads run meanwhile."""
        return self._call(method, args, kwargs)

    def _call(self, method: str, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> Any:
        if not kwargs and type(method) is str and len(args) == self._arities.get(method) and not in_force.get():
            result = self._native.call_plainly(method, args, is_interruptible())
            if result is not NotImplemented:
                return result
        arguments = self._arguments(method, args, kwargs)
        result = call_cancellably(self._native.call, method, arguments.values)
        arguments.write_back()
        return result

    def check_device(
        self, args: Sequence[Any], *, method: str = "forward", tolerance: float = 1e-3
    ) -> DeviceMismatch | None:
        """Makes a call on the CPU, and computes everything on the GPU as well. It returns None if they agree."""
        if not isinstance(args, tuple | list):
            raise TypeError(f"check_device takes a tuple of the call's arguments, got {type(args).__name__}")
        arguments = self._arguments(method, args, {})
        found = self._native.check_device(method, arguments.values, tolerance)
        arguments.write_back()
        return None if found is None else report(DeviceMismatch, found)

    def device_status(self) -> DeviceStatus:
        return report(DeviceStatus, self._native.device_status())

    def pipeline_cache(self) -> bytes:
        """The shaders that the driver has compiled so far, for the next `load`. It is empty on the CPU."""
        return self._native.pipeline_cache().tobytes()

    def _arguments(self, method: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Arguments:
        if self.closed:
            raise ClosedError("the module is closed")
        if not isinstance(method, str):
            raise TypeError(f"call takes a method's name first, got {type(method).__name__}")
        signature = self._info.methods.get(method)
        if signature is None:
            raise InvalidArgumentError(
                f"the model has no method {method}; it has {', '.join(self._info.methods) or 'none'}\n"
                "  hint: torch.export keeps only forward; scripting also keeps methods marked @torch.jit.export"
            )
        arguments = Arguments()
        for parameter, value in zip(signature.parameters, bind(signature, args, kwargs), strict=False):
            arguments.add(parameter, value)
        return arguments

    @property
    def info(self) -> ModelInfo:
        """The format, methods, operators and extra files. It outlives `close`."""
        return self._info

    def new_session(self) -> Self:
        """A further session of this model, with the state that the file has, as for a second stream or chat.

        It shares the weights and runs at the same time as the others. Each is closed on its own.
        """
        return type(self)(self._native.new_session())

    def fork(self) -> Self:
        """A further session with a copy of this one's state, trained weights and random numbers, as they are now."""
        return type(self)(self._native.fork())

    def reset(self) -> None:
        """Gives this session the file's state again."""
        self._native.reset()

    def seed(self, seed: int) -> None:
        """Restarts the model's random numbers, as `torch.manual_seed` does."""
        self._native.seed(operator.index(seed) % 2**64)

    def release_memory(self) -> None:
        """Frees the CPU's plans, packed weights and working memory. The next call makes them again."""
        self._native.release_memory()

    def close(self) -> None:
        """Frees the model once the calls in progress have ended. Later calls raise `ClosedError`."""
        self._native.close()

    @property
    def closed(self) -> bool:
        return self._native.is_closed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise TypeError("a Module can't be pickled or copied; use fork(), or load the file again where it is needed")

    def __repr__(self) -> str:
        contents = "closed" if self.closed else ", ".join(self._info.methods)
        return f"<penlight.Module ({self._info.format}): {contents}>"
