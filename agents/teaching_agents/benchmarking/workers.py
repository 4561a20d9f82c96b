"""Runs tasks here, on several cores or on a Dask cluster."""

import contextlib
import sys
import uuid
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, TypeAlias

import cloudpickle
import joblib
from threadpoolctl import threadpool_limits

from teaching_agents.benchmarking import isolation

Task: TypeAlias = Callable[[], Any]
Spread: TypeAlias = Callable[[Iterable[Task]], Iterator[tuple[int, Any]]]
"""Yields each task's number and result, as they come. That of a task that died is its `ChildProcessError`."""


@contextlib.contextmanager
def workers(jobs: int, scheduler: str | None, *, isolate: bool) -> Iterator[Spread]:
    """Start the workers. One job runs in this process unless `isolate` is set.

    Every task has one BLAS thread, since the order of a sum would otherwise depend on the machine's cores.
    """
    if jobs == 1 and scheduler is None and not isolate:
        import scipy.linalg  # noqa: F401  # only a library that is loaded can be limited

        with threadpool_limits(1):
            yield lambda tasks: enumerate(task() for task in tasks)
        return
    run, paths = uuid.uuid4().hex, [str(Path(path).absolute()) for path in sys.path]
    with contextlib.ExitStack() as stack:
        if scheduler is None:
            stack.callback(isolation.close, run)
            dispatch = partial(_on_threads, jobs)
        else:
            client = stack.enter_context(_connect(scheduler))
            stack.callback(_close_on_cluster, client, run)
            dispatch = partial(_on_cluster, client)
        yield lambda tasks: dispatch((number, run, paths, cloudpickle.dumps(task)) for number, task in enumerate(tasks))


def _on_threads(jobs: int, calls: Iterator[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
    """Each thread only waits for the child process that it drives."""
    parallel = joblib.Parallel(jobs, backend="threading", return_as="generator_unordered", batch_size=1)
    return parallel(joblib.delayed(_attempt)(*call) for call in calls)


def _on_cluster(client: Any, calls: Iterator[tuple[Any, ...]]) -> Iterator[tuple[int, Any]]:
    """Joblib's Dask backend is no use here: on a cluster of one thread, it would run the tasks on this machine."""
    from distributed import as_completed

    futures = (client.submit(_attempt, *call, pure=False) for call in calls)
    try:
        running = as_completed(list(islice(futures, 32 + 4 * sum(client.nthreads().values()))), loop=client.loop)
        for future in running:
            yield future.result()
            future.release()
            running.update(list(islice(futures, 1)))
    except Exception as error:
        if isinstance(error, CancelledError) or client.status != "running":
            raise ConnectionError("the Dask scheduler has gone, or has cancelled the run") from error
        raise


def _close_on_cluster(client: Any, run: str) -> None:
    with contextlib.suppress(Exception):  # the children of a cluster that is gone have ended with it
        client.run(isolation.close, run, on_error="ignore")


def _attempt(number: int, run: str, paths: list[str], request: bytes) -> tuple[int, Any]:
    try:
        return number, isolation.call(run, paths, request)
    except (isolation.Crashed, isolation.Overran) as error:
        return number, error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError('a scheduler needs Dask: run `pip install ".[cluster]"` in a clone of teaching-gym') from None
    client = Client(address, timeout=10, set_as_default=False)
    if not client.nthreads():
        warnings.warn(f"the scheduler at {address} has no workers; waiting for one", stacklevel=2)
    return client
