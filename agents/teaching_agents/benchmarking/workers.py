"""Runs tasks here, on several cores or on a Dask cluster."""

import contextlib
import os
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from functools import partial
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
    run = uuid.uuid4().hex
    with contextlib.ExitStack() as stack:
        if scheduler is None:
            stack.enter_context(joblib.parallel_config("threading", n_jobs=jobs))  # each thread drives a child
            stack.callback(isolation.close, run)
        else:
            client = stack.enter_context(_connect(scheduler))
            stack.enter_context(joblib.parallel_config("dask", client=client, n_jobs=-1, wait_for_workers_timeout=60))
            stack.callback(client.run, isolation.close, run, on_error="ignore")
        yield partial(_spread, run, [os.path.abspath(path) for path in sys.path])  # noqa: PTH100


def _spread(run: str, paths: list[str], tasks: Iterable[Task]) -> Iterator[tuple[int, Any]]:
    # Tasks travel as bytes. Joblib would scatter larger objects, and those are lost with the worker that holds them.
    calls = (joblib.delayed(_attempt)(number, run, paths, cloudpickle.dumps(task)) for number, task in enumerate(tasks))
    return joblib.Parallel(return_as="generator_unordered", batch_size=1)(calls)


def _attempt(number: int, run: str, paths: list[str], request: bytes) -> tuple[int, Any]:
    try:
        return number, isolation.call(run, paths, request)
    except (isolation.Crashed, isolation.Overran) as error:
        return number, error


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("a scheduler needs Dask: pip install 'teaching-gym[cluster]'") from None
    return Client(address, timeout=10, set_as_default=False)
