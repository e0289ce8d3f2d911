"""Run work on several cores or on a Dask cluster, and stream the results in order."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Any

from sparseface.errors import SparsefaceError

Progress = Callable[[Iterable, str, int | None], Iterable]

TASKS_PER_THREAD = 2  # one at work and one waiting, so that no thread idles while a result is used
TASKS_PER_CLUSTER_THREAD = 4  # more, to hide the network's delay
PATIENCE = 10  # seconds to wait for a scheduler to answer, or for it to have a worker

_this_thread = threading.local()


def batched(items: Iterable, size: int, is_heavy: Callable[[Any], bool] = lambda _: False) -> Iterator[list]:
    """A heavy item ends its batch, so that a few of them still fill every core."""
    batch = []
    for item in items:
        batch.append(item)
        if len(batch) == size or is_heavy(item):
            yield batch
            batch = []
    if batch:
        yield batch


@dataclass(frozen=True)
class Workers:
    """Where work runs: on ``jobs`` local threads (-1: one a core), or on the Dask ``scheduler``."""

    jobs: int = -1
    scheduler: str | None = None
    progress: Progress | None = None

    def map(self, function: Callable, tasks: Iterable, shared: Any = None, label: str = "") -> Iterator:
        """``function(shared, task)`` for each task, in order. Only a few are under way at once, so memory stays flat.

        ``tasks`` is read in the caller's thread. Local threads serve every call in the process, so a task may call
        ``map``, but must not wait for a lock that another caller of ``map`` holds.
        """
        if self.jobs == 0:
            raise SparsefaceError("jobs must be a number of cores, or -1 for all")
        if self.scheduler:
            results = _on_cluster(function, tasks, shared, self.scheduler)
        else:
            results = _on_threads(partial(function, shared), tasks, self.jobs)
        total = len(tasks) if isinstance(tasks, Sized) else None
        return iter(self.progress(results, label, total)) if self.progress and label else results


def with_help(function: Callable, items: Iterable) -> Iterator:
    """``map`` within a long task, such as a video. Threads of its pool that are idle take some of the items."""
    count, items = getattr(_this_thread, "pool_size", 1), iter(items)
    while True:
        batch: list = []
        try:
            batch.extend(islice(items, count))
        finally:  # the items before an error are not lost
            offers = [_submit(count, function, item) for item in batch[1:]]
            yield from map(function, batch[:1])
            for item, offer in zip(batch[1:], offers, strict=True):
                yield function(item) if offer.cancel() else offer.result()
        if len(batch) < count:
            return


def _in_order(submit: Callable, tasks: Iterable, limit: int, result: Callable = Future.result) -> Iterator:
    """Keep at most ``limit`` tasks under way. Finished ones go first, as a live source may be slow to give more."""
    futures: deque = deque()
    try:
        for task in tasks:
            futures.append(submit(task))
            while futures and (len(futures) == limit or futures[0].done()):
                yield result(futures.popleft())
        while futures:
            yield result(futures.popleft())
    finally:
        for future in futures:  # those at work are not waited for, so that Ctrl-C is prompt
            with suppress(Exception):  # a lost cluster cannot be told
                future.cancel()


def _on_threads(function: Callable, tasks: Iterable, jobs: int) -> Iterator:
    """Threads share the gallery, and the kernels and networks release the GIL."""
    from cv2 import getNumberOfCPUs  # unlike os.cpu_count, it heeds a container's quota

    count = jobs if jobs > 0 else max(getNumberOfCPUs() + 1 + jobs, 1)
    # A task that waited for tasks queued behind it could wait for ever.
    if count == 1 or hasattr(_this_thread, "pool_size"):
        yield from map(function, tasks)
        return
    yield from _in_order(partial(_submit, count, function), tasks, TASKS_PER_THREAD * count)


def _submit(count: int, function: Callable, task: Any) -> Future:
    try:
        return _pool(count, os.getpid()).submit(function, task)
    except RuntimeError:  # Python stops every pool when the main thread ends, though other threads may go on
        future: Future = Future()
        future.set_result(function(task))
        return future


@cache
def _pool(count: int, _process: int) -> ThreadPoolExecutor:
    """Kept between calls, since each thread loads its own networks. A forked process inherits no threads."""
    return ThreadPoolExecutor(count, "sparseface", partial(setattr, _this_thread, "pool_size", count))


def _on_cluster(function: Callable, tasks: Iterable, shared: Any, address: str) -> Iterator:
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError as error:
        raise SparsefaceError("a scheduler needs the cluster extra: pip install distributed") from error
    try:
        client = Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SparsefaceError(f"no Dask scheduler answers at {address}: {error}") from error

    def result(future: Any) -> Any:
        seconds = 1
        while True:
            try:
                return future.result(seconds)  # even a finished task's result is lost if its worker dies
            except TimeoutError:
                if future.status == "error":
                    return future.result()
            seconds *= 2  # a timeout restarts the transfer, which may need longer
            try:
                client.wait_for_workers(1, timeout=PATIENCE)
            except TimeoutError as error:
                raise SparsefaceError(f"the Dask scheduler at {address} has no worker") from error

    def submit(task: Any) -> Any:
        return client.submit(_call, function, held, _Opaque(task), pure=False)

    with client:
        try:
            # As a task, unlike scattered data, it stays known to the scheduler and survives any worker.
            held = client.submit(_unwrap, _Opaque(shared), pure=False)
            threads = max(sum(client.nthreads().values()), 2)
            yield from _in_order(submit, tasks, TASKS_PER_CLUSTER_THREAD * threads, result)
        except KilledWorker as error:
            raise SparsefaceError(f"the workers of {address} keep dying, perhaps for lack of memory") from error
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError | CommClosedError):
                raise
            raise SparsefaceError(f"lost the Dask scheduler at {address}") from error


class _Opaque:
    """Keeps Dask from searching an argument for task keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(shared: _Opaque) -> Any:
    return shared.value


def _call(function: Callable, shared: Any, task: _Opaque) -> Any:
    return function(shared, task.value)
