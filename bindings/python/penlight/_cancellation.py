"""Stopping a call: from another thread, or with Ctrl-C."""

import _signal  # type: ignore[import-not-found]
import threading
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, Self

from . import _native

in_force: ContextVar[tuple["Cancellation", ...]] = ContextVar("penlight.cancellations", default=())


class Cancellation:
    """Stops the calls that are made inside `with cancellation:`, or by `asyncio.to_thread` from inside it.

    Any number of threads may be inside one at once, and blocks may nest.
    """

    def __init__(self) -> None:
        self._cancelled = False
        self._calls: set[_native.Cancellation] = set()

    def cancel(self) -> None:
        """Makes the calls in progress, and all later ones, raise `CancelledError`. Any thread may call it."""
        self._cancelled = True
        for call in self._calls.copy():
            call.cancel()

    @property
    def cancelled(self) -> bool:
        return self._cancelled

    def __enter__(self) -> Self:
        in_force.set((*in_force.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        in_force.set(in_force.get()[:-1])


def call_cancellably(function: Callable[..., Any], *arguments: Any) -> Any:
    """`function` also gets the call's cancellation, and whether Ctrl-C is to stop it."""
    # Each call has its own, since Ctrl-C must not cancel the user's for good.
    call = _native.Cancellation()
    cancellations = in_force.get()
    try:
        for cancellation in cancellations:
            cancellation._calls.add(call)
            if cancellation.cancelled:
                call.cancel()
        return function(*arguments, call, is_interruptible())
    finally:
        for cancellation in cancellations:
            cancellation._calls.discard(call)


def is_interruptible() -> bool:
    """Whether SIGINT would raise here. A program's own handler may want the call to finish."""
    # The `signal` module's own wrapper takes longer than a small model does.
    is_default = _signal.getsignal(_signal.SIGINT) is _signal.default_int_handler
    return is_default and threading.get_ident() == threading.main_thread().ident
