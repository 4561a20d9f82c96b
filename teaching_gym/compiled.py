"""The decorator for compiled kernels, and the notice that the first run compiles them."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise. Infinities and NaN keep their meaning.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}, "nogil": True}


def kernel(function: F) -> F:
    """Compile `function` on first use, and keep the result on disk for later processes."""
    try:
        return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:  # neither the install folder nor the user's cache folder can be written to
        _CompileNotice.outlook = "set NUMBA_CACHE_DIR to a folder that can be written to, or every run will"
        return cast(F, numba.njit(**_OPTIONS)(function))


class _CompileNotice(event.Listener):
    """Explains the pause, once a process. Numba raises this event only when its cache misses."""

    said = False
    outlook = "later runs start at once"

    def on_start(self, started: event.Event) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("teaching_"):
            self.said = True
            print(f"teaching-gym: compiling on first use; {self.outlook}.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
