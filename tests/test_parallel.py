import subprocess
import sys
import threading
import time
from itertools import count

import pytest

from sparseface.parallel import TASKS_PER_THREAD, Workers, with_help


def python(code, *arguments):
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("jobs", [1, 2, -1, -99])
def test_results_keep_their_order(jobs):
    assert list(Workers(jobs).map(lambda wait, k: time.sleep(wait * (k % 3)) or k, range(50), 0.001)) == list(range(50))


@pytest.mark.parametrize(("jobs", "ahead"), [(1, 1), (3, 3 * TASKS_PER_THREAD)])
def test_the_source_is_read_only_a_little_ahead(jobs, ahead):
    taken = []
    results = Workers(jobs).map(lambda _, k: time.sleep(0.001) or k, (taken.append(k) or k for k in count()))
    assert all(len(taken) <= k + ahead for k, _ in zip(results, range(50), strict=False))


def test_a_slow_source_does_not_hold_back_a_finished_result():
    def camera():
        for k in count():
            taken.append(k)
            yield k
            time.sleep(0.05)

    taken = []
    assert next(Workers(16).map(pow, camera(), 2)) == 1 and len(taken) < 16


def test_nested_and_interleaved_maps_share_the_same_threads():
    def inner(_, k):
        threads.add(threading.current_thread())
        return k

    threads, workers = set(), Workers(2)
    for _ in range(3):
        one, other = (workers.map(lambda _, n: sum(workers.map(inner, range(n))), range(20)) for _ in "ab")
        assert list(zip(one, other, strict=True)) == [(n * (n - 1) // 2,) * 2 for n in range(20)]
    assert len(threads) <= 2 and threading.current_thread() not in threads


def test_an_idle_thread_helps_with_a_long_task():
    both = threading.Barrier(2, timeout=60)
    (found,) = Workers(2).map(lambda _, n: list(with_help(lambda k: (k, both.wait())[0], range(n))), [6])
    assert found == list(range(6))


def test_a_long_task_reads_one_item_a_thread_ahead():
    items = iter(range(9))
    assert list(Workers(2).map(lambda *_: next(with_help(abs, items)), [None])) == [0]
    assert next(items) == 2


@pytest.mark.parametrize("jobs", [1, 2, 3])
def test_busy_threads_do_their_own_items_and_lose_none_before_an_error(jobs):
    def cut_off(count):
        yield from range(count)
        raise KeyError

    def task(_, count):
        found = []
        with pytest.raises(KeyError):
            found.extend(with_help(abs, cut_off(count)))
        return found

    assert list(Workers(jobs).map(task, range(12))) == [list(range(count)) for count in range(12)]


def test_an_error_comes_in_its_turn_and_waiting_tasks_are_dropped():
    def work(_, k):
        started.append(k)
        if k == 0:
            assert all_queued.wait(60)
            raise KeyError(k)
        assert release.wait(60)

    def tasks():
        yield from range(2 * TASKS_PER_THREAD - 1)
        all_queued.set()
        yield from count(99)

    started, all_queued, release = [], threading.Event(), threading.Event()
    with pytest.raises(KeyError):  # while other tasks are still at work
        next(Workers(2).map(work, tasks()))
    release.set()
    assert list(Workers(2).map(pow, range(4), 2)) == [1, 2, 4, 8] and 99 not in started


def test_work_goes_on_in_a_fork_and_after_the_main_thread_ends():
    code = """
import os, threading
from sparseface.parallel import Workers
work = lambda: print(sum(Workers(2).map(pow, range(9), 2)), flush=True)
work()
if hasattr(os, "fork") and os.fork():
    os.wait()
else:
    work()
    threading.Thread(target=lambda: threading.main_thread().join() or work()).start()
"""
    assert python(code).split() == ["511"] * 3


def test_a_long_task_goes_on_alone_after_the_main_thread_ends():
    code = """
import threading, time
from sparseface.parallel import Workers, with_help
started = threading.Event()
task = lambda _, count: started.set() or sum(with_help(lambda k: time.sleep(0.01) or k, range(count)))
threading.Thread(target=lambda: print(*Workers(2).map(task, [50]))).start()
started.wait()
"""
    assert python(code).split() == ["1225"]


def test_the_library_changes_no_setting_of_the_process(tmp_path):
    code = """
import os, sys, cv2, scipy.linalg, threadpoolctl
from PIL import Image
def settings():
    blas = sorted((library["filepath"], library["num_threads"]) for library in threadpoolctl.threadpool_info())
    return Image.MAX_IMAGE_PIXELS, set(Image.OPEN), cv2.getNumThreads(), blas, dict(os.environ)
Image.init()
threadpoolctl.threadpool_limits(2)
before = settings()
from sparseface import Recognizer
from sparseface.datasets import render
face = render(1).images[0]
recognizer = Recognizer(jobs=2).enroll(face, "a", cropped=True)
for _ in zip(*(recognizer.stream([sys.argv[1]] + [face] * 40) for _ in "ab")):
    assert settings() == before
assert settings() == before
"""
    (tmp_path / "a.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    python(code, tmp_path / "a.heic")
