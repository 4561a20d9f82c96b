"""Calls a function in a child process, so that a crash or an endless loop costs one call and nothing else.

A pool cannot do this job: it cannot end one task, and a Dask worker, being a daemon, may not start one.
"""

import contextlib
import faulthandler
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import cloudpickle
from numba.core import event

_START = "import sys; sys.path[:] = sys.argv[1:]; from teaching_agents.benchmarking.isolation import serve; serve()"
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

_lock = threading.Lock()
_started: defaultdict[str, list["subprocess.Popen[bytes]"]] = defaultdict(list)
_idle: defaultdict[str, list["subprocess.Popen[bytes]"]] = defaultdict(list)
_closed: set[str] = set()
_replies: Any = None  # in a child, the pipe to its parent


class Crashed(ChildProcessError):
    """The child died."""


class Overran(ChildProcessError):
    """The child was ended by `deadline`."""


def call(run: str, paths: list[str], request: bytes) -> Any:
    """Return the result of a pickled function without arguments, from a child that serves this `run` alone.

    The child also imports from `paths`. A crash gets a second try, since it may have been the machine's doing.
    """
    with contextlib.suppress(Crashed):
        return _exchange(run, paths, request)
    return _exchange(run, paths, request)


def close(run: str) -> None:
    """End the children of `run`, and start no more."""
    with _lock:
        _closed.add(run)
        _idle.pop(run, None)
        children = _started.pop(run, [])
    for child in children:
        _end(child)


@contextlib.contextmanager
def deadline(seconds: float | None) -> Iterator[None]:
    """In a child, end the process if the block takes longer, even inside compiled code."""
    if seconds is None:
        yield
        return
    clock = _Clock(seconds)
    with event.install_listener("numba:compiler_lock", clock):
        clock.resume()
        try:
            yield
        finally:
            faulthandler.cancel_dump_traceback_later()


def serve() -> None:
    """Answer requests until the parent closes the pipe or dies."""
    global _replies
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    incoming, _replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what a principal prints must stay out of the replies
    requests: queue.SimpleQueue[bytes] = queue.SimpleQueue()

    def listen() -> None:
        try:
            while True:
                requests.put(pickle.load(incoming))
        finally:
            os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    reply: tuple[Any, Exception | None]
    while True:
        try:
            reply = pickle.loads(requests.get())(), None
        except ImportError as error:
            reply = None, ValueError(f"a worker cannot import what it is to run: {error}")
        except Exception as error:
            reply = None, error
        sys.stdout.flush()
        _replies.write(cloudpickle.dumps(reply))
        _replies.flush()


class _Clock(event.Listener):
    """A watchdog that stands still while numba compiles or loads a kernel, which only a first episode has to do."""

    def __init__(self, seconds: float) -> None:
        self._left, self._since, self._depth = seconds, 0.0, 0

    def resume(self) -> None:
        self._since = time.monotonic()
        faulthandler.dump_traceback_later(min(max(self._left, 1e-3), 1e6), file=_replies, exit=True)

    def on_start(self, started: event.Event) -> None:
        self._depth += 1
        if self._depth == 1:
            faulthandler.cancel_dump_traceback_later()
            self._left -= time.monotonic() - self._since

    def on_end(self, ended: event.Event) -> None:
        self._depth -= 1
        if not self._depth:
            self.resume()


def _exchange(run: str, paths: list[str], request: bytes) -> Any:
    child = _borrow(run, paths)
    pipes: Any = child
    try:
        pickle.dump(request, pipes.stdin)
        pipes.stdin.flush()
        overran = pipes.stdout.peek(1).startswith(b"T")  # the watchdog writes "Timeout", and no pickle starts so
        result, error = (None, None) if overran else pickle.load(pipes.stdout)
    except (EOFError, OSError, pickle.UnpicklingError):
        raise Crashed(f"the process died with exit code {_end(child)}") from None
    if overran:
        _end(child)
        raise Overran
    with _lock:
        _idle[run].append(child)
    if error is not None:
        raise error
    return result


def _borrow(run: str, paths: list[str]) -> "subprocess.Popen[bytes]":
    with _lock:
        if run in _closed:
            raise Crashed("the run is over")
        if _idle[run]:
            return _idle[run].pop()
        child = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path), *paths],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | _ONE_THREAD,
        )
        _started[run].append(child)
        return child


def _end(child: "subprocess.Popen[bytes]") -> int:
    child.kill()
    with contextlib.suppress(OSError), child:  # closes the pipes
        pass
    return child.wait()
