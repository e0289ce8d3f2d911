"""Run work on several cores or on a Dask cluster, and stream the results in order."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from sparseface.errors import SparsefaceError

Progress = Callable[[Iterable, str, int | None], Iterable]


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
    may_fork: bool = False
    """Let a long run go on in forked processes, which do not queue for the GIL. Only for a program's owner to set."""

    def map(self, function: Callable, tasks: Iterable, shared: Any = None, label: str = "") -> Iterator:
        """``function(shared, task)`` for each task. Only a few are under way at once, so memory stays flat."""
        if self.jobs == 0:
            raise SparsefaceError("jobs must be a number of cores, or -1 for all")
        run = self._on_cluster if self.scheduler else self._on_cores
        results = run(function, tasks, shared)
        total = len(tasks) if isinstance(tasks, list | range) else None
        return iter(self.progress(results, label, total)) if self.progress and label else results

    def _on_cores(self, function: Callable, tasks: Iterable, shared: Any) -> Iterator:
        """Threads share the gallery, and the kernels release the GIL."""
        tasks = iter(tasks)
        first = list(islice(tasks, 2))
        if len(first) < 2:  # a pool costs 13 ms, and one face 1 ms
            yield from (function(shared, task) for task in first)
            return
        from joblib import Parallel, delayed, effective_n_jobs
        from threadpoolctl import threadpool_limits

        count = effective_n_jobs(self.jobs)
        # joblib alone would run ahead of a slow reader. Where forks may take over, the first window is only a trial.
        windows = batched(chain(first, tasks), (16 if self.may_fork else 32) * count)
        abandoned = threading.Event()

        def run(task: Any) -> Any:
            return None if abandoned.is_set() else function(shared, task)

        with threadpool_limits(1):
            with Parallel(count, backend="threading", return_as="generator") as pool:
                for window in windows:
                    start, results = time.monotonic(), pool(map(delayed(run), window))
                    try:
                        for result in results:  # noqa: UP028 (yield from would close it with threads at work)
                            yield result
                    except GeneratorExit:
                        abandoned.set()
                        deque(results, maxlen=0)
                        raise
                    seconds = time.monotonic() - start
                    if self.may_fork and count > 1 and seconds < 3:
                        break  # quick tasks spend their time queueing for the GIL
            if more := next(windows, None):
                # Sending a task costs half a millisecond, so quick ones travel together.
                parcels = batched(chain(more, chain.from_iterable(windows)), min(round(5 / seconds), 8))
                yield from _on_forks(function, parcels, shared, count)

    def _on_cluster(self, function: Callable, tasks: Iterable, shared: Any) -> Iterator:
        try:
            from distributed import Client
        except ImportError as error:
            raise SparsefaceError("a scheduler needs the cluster extra: pip install distributed") from error
        try:
            client = Client(self.scheduler, timeout=10, set_as_default=False)
        except (OSError, ValueError) as error:
            raise SparsefaceError(f"no Dask scheduler answers at {self.scheduler}: {error}") from error
        with client:
            # As a task, unlike scattered data, it stays known to the scheduler and survives any worker.
            held = client.submit(_unwrap, _Opaque(shared), pure=False)
            futures = (client.submit(_call, function, held, _Opaque(task), pure=False) for task in tasks)
            yield from _in_order(futures, max(sum(client.nthreads().values()), 2))


def _in_order(futures: Iterator, workers: int) -> Iterator:
    window = deque(islice(futures, 4 * workers))
    while window:
        window.extend(islice(futures, 1))
        yield window.popleft().result()


_inherited: list = []


def _on_forks(function: Callable, parcels: Iterable[list], shared: Any, count: int) -> Iterator:
    """The children inherit ``shared`` and the loaded kernels. joblib's forked pool would hang if one died."""
    _inherited[:] = [shared]
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork"), _die_with_parent) as pool:
        try:
            futures = (pool.submit(_with_inherited, function, tasks) for tasks in parcels)
            yield from chain.from_iterable(_in_order(futures, count))
        except BrokenExecutor as error:
            raise SparsefaceError("a worker process was killed, perhaps for lack of memory; try --jobs 1") from error


def _die_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    threading.Thread(target=watch, daemon=True).start()


def _with_inherited(function: Callable, tasks: list) -> list:
    return [function(_inherited[0], task) for task in tasks]


class _Opaque:
    """Keeps Dask from searching an argument for task keys."""

    def __init__(self, value: Any) -> None:
        self.value = value


def _unwrap(shared: _Opaque) -> Any:
    return shared.value


def _call(function: Callable, shared: Any, task: _Opaque) -> Any:
    return function(shared, task.value)
