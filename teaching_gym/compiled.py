"""The decorator for compiled kernels, their cache on disk, and a clock that leaves out the time spent compiling."""

import contextlib
import gc
import hashlib
import pickle
import sys
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import caching, cgutils, event, serialize, types
from numba.extending import intrinsic, is_jitted

F = TypeVar("F", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract"},  # sums may be reordered, so that they vectorise; ±∞ and NaN keep their meaning
    "nogil": True,
    "no_cfunc_wrapper": True,  # no kernel is passed as a C callback, and the wrapper takes time to compile
}
_CHECKSUM_BYTES = hashlib.sha256().digest_size


def kernel(function: F) -> F:
    """Compile `function` on first use, and keep the result on disk for later processes."""
    return _compile(function, _OPTIONS)


def step(function: F) -> F:
    """As `kernel`, for a function that only kernels call. It compiles sooner, but Python must never call it."""
    return _compile(function, _OPTIONS | {"no_cpython_wrapper": True})


def inline(function: F) -> F:
    """As `step`, but the code is copied into its caller. That saves compiling a function with one caller twice."""
    return _compile(function, _OPTIONS | {"no_cpython_wrapper": True, "inline": "always"})


def specialise(function: F, *arguments: Any) -> F:
    """Return a kernel for arguments of exactly these types. It does not check them, and so is quicker to call."""
    return cast(F, cast(Any, function).compile(tuple(map(numba.typeof, arguments))))


def compile_seconds() -> float:
    """Return the seconds that this process has spent compiling kernels."""
    return _WATCH.seconds


def clock() -> float:
    """Return `time.monotonic()` less the seconds spent compiling. Time limits are kept by this clock."""
    return time.monotonic() - _WATCH.seconds


def _run_signal_handlers(typing_context: Any) -> Any:
    """Emit a call of Python's signal handlers, and a return with the exception if one of them raises."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        python = context.get_python_api(builder)
        check = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(ir.IntType(32), []), "PyErr_CheckSignals"
        )
        lock = python.gil_ensure()
        raised = builder.call(check, [])
        python.gil_release(lock)
        with builder.if_then(cgutils.is_not_null(builder, raised), likely=False):
            context.call_conv.return_exc(builder)
        return context.get_dummy_value()

    return types.void(), generate


check_interrupt = cast(Callable[[], None], intrinsic(_run_signal_handlers))
"""In a kernel, lets Ctrl-C raise `KeyboardInterrupt`. It takes Python's lock, so keep it out of inner loops."""


def _compile(function: F, options: dict[str, Any]) -> F:
    compiled = numba.njit(**options)(function)
    try:
        compiled._cache = _Cache(function)
    except RuntimeError:  # neither the install folder nor the user's cache folder can be written to
        _WATCH.outlook = "set NUMBA_CACHE_DIR to a folder that can be written to, or every run will"
    return cast(F, compiled)


class _Cache(caching.FunctionCache):
    """Keeps kernels in the folder that numba chooses, with a checksum over the machine code and all that it came from.

    Numba's own cache looks only at the kernel's file, so it misses a change to a kernel or a constant of another file,
    and it fails on a damaged file. Here both break the checksum, and the kernel is compiled again.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        path, origin = self._entry(signature, context.codegen())
        try:
            stored = path.read_bytes()
        except OSError:
            return None
        checksum, content = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(origin + content).digest():
            return None
        return self._impl.rebuild(context, pickle.loads(content))

    def save_overload(self, signature: Any, result: Any) -> None:
        if not self._impl.check_cachable(result):
            return
        path, origin = self._entry(signature, result.codegen)
        content = serialize.dumps(self._impl.reduce(result))
        partial = path.with_suffix(f".{uuid.uuid4().hex[:8]}")
        with contextlib.suppress(OSError):  # on a full disk, the next run compiles again
            try:
                partial.write_bytes(hashlib.sha256(origin + content).digest() + content)
                partial.replace(path)
            finally:
                partial.unlink(missing_ok=True)

    def _entry(self, signature: Any, codegen: Any) -> tuple[Path, bytes]:
        """Return the file for a signature on this machine, and a description of all that its code depends on."""
        function = self._py_func
        target = repr((signature, codegen.magic_tuple(), sys.version, numba.__version__, np.__version__))
        name = f"{function.__module__}.{function.__name__}-{hashlib.sha256(target.encode()).hexdigest()[:12]}.nbc"
        options = sorted((key, sorted(value) if isinstance(value, set) else value) for key, value in _OPTIONS.items())
        parts = [target, repr(options), *_field_names(signature), *_describe_function(function, set())]
        return Path(self.cache_path, name), "\n".join(parts).encode()


def _field_names(kinds: Any) -> Iterator[str]:
    """Yield the fields of the named tuples among numba types, which a signature's text leaves out."""
    for kind in kinds:
        if isinstance(kind, types.BaseTuple):
            yield from getattr(kind, "fields", ())
            yield from _field_names(kind)


def _describe_function(function: Any, seen: set[Any]) -> Iterator[str]:
    """Yield the bytecode of a function, the constants that it reads, and the same for each kernel that it calls."""
    if function in seen:
        return
    seen.add(function)
    yield repr(function.__defaults__)
    codes = [function.__code__]
    for code in codes:
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
        constants = [constant for constant in code.co_consts if not isinstance(constant, CodeType)]
        yield repr((code.co_code, code.co_names, code.co_varnames, constants))
        values = [function.__globals__.get(name) for name in code.co_names]
        modules = [value for value in values if isinstance(value, ModuleType) and value is not np]
        for value in values + [vars(module).get(name) for module in modules for name in code.co_names]:
            if is_jitted(value):
                yield from _describe_function(value.py_func, seen)
            elif isinstance(value, int | float | str | tuple | np.generic | np.ndarray):
                yield repr(value.tolist() if isinstance(value, np.ndarray) else value)
            else:
                yield from getattr(value, "_fields", ())


class _CompileWatch(event.Listener):
    """Times compiling, and explains the pause once a process. Numba raises this event only when its cache misses."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.outlook = "later runs start at once"
        self._starts: list[float] = []  # a kernel compiles those that it calls, so the events nest
        self._explained = self._collects = False

    def on_start(self, started: event.Event) -> None:
        if not self._starts:
            self._collects = gc.isenabled()
            gc.disable()  # the compiler makes so many objects that collecting them takes a tenth of its time
        self._starts.append(time.monotonic())
        if not self._explained and started.data["dispatcher"].py_func.__module__.startswith("teaching_"):
            self._explained = True
            print(f"teaching-gym: compiling on first use; {self.outlook}.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        start = self._starts.pop()
        if not self._starts:
            self.seconds += time.monotonic() - start
            if self._collects:
                if not gc.get_freeze_count():  # this counts all objects as old, so that they are not scanned at once
                    gc.freeze()
                    gc.unfreeze()
                gc.enable()


_WATCH = _CompileWatch()
event.register("numba:compile", _WATCH)
