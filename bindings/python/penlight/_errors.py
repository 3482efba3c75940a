"""The exceptions."""


class Error(RuntimeError):
    """The base of Penlight's exceptions, and what an exception in the model's own code becomes."""


class InvalidModelError(Error, ValueError):
    """The file is damaged, or is no runnable model."""


class InvalidArgumentError(Error, ValueError):
    """An argument does not fit the model."""


class UnsupportedError(Error, NotImplementedError):
    """The model needs something that this build lacks, such as an operator."""


class ClosedError(Error, ValueError):
    """The module was closed."""


class CancelledError(Error):
    """A `Cancellation` stopped the call, or its time ran out."""


class DeviceError(Error):
    """The GPU is missing, was lost, or has no room."""


class ExportError(Error):
    """`export` found no way to make a file that gives the model's results."""

    layer: str | None = None
    """The first layer that differs, such as "features.3", or "" for the model's own code. None if no file ran."""


# By the codes in c_api.h.
_CLASSES: dict[int, type[Exception]] = {
    1: OSError,
    2: InvalidModelError,
    3: UnsupportedError,
    4: InvalidArgumentError,
    6: MemoryError,
    8: CancelledError,
    9: ClosedError,
    10: DeviceError,
}


def error_for(code: int, message: str) -> Exception:
    return _CLASSES.get(code, Error)(message)
