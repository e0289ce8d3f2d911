import json
import os
import shutil
import signal
import subprocess
import sys
from itertools import count, islice

import numpy as np
import pytest
from PIL import Image

from sparseface import Recognizer, SparsefaceError, parallel
from sparseface.cli.app import BLAS_THREADS
from sparseface.parallel import batched
from sparseface.recognition.identification import BATCH
from sparseface.vision.files import find_files
from sparseface.vision.images import is_large

MODULE = [sys.executable, "-m"]


@pytest.fixture(scope="module")
def job(rendered, write_people, run, tmp_path_factory):
    """Arguments that identify 104 probes, and what one core prints for them."""
    folder = tmp_path_factory.mktemp("job")
    run("enroll", folder / "g", write_people(folder / "people", rendered.select(condition=[1, 5, 6])), "--cropped")
    words = ["identify", folder / "g", *[write_people(folder / "probes", rendered[::2])] * 2, "--format", "json"]
    return words, run(*words, "--jobs", 1).stdout.splitlines()


@pytest.fixture
def cluster(tmp_path):
    pytest.importorskip("distributed")
    # One thread for BLAS, as the commands and Dask's nanny give it. With more, sums round differently.
    quiet = {"stderr": subprocess.DEVNULL, "cwd": tmp_path, "env": dict.fromkeys(BLAS_THREADS, "1") | os.environ}
    file = tmp_path / "scheduler.json"
    # No dashboards, and nothing that listens beyond loopback.
    common = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", file]
    processes = [subprocess.Popen([*MODULE, "distributed.cli.dask_scheduler", "--port", "0", *common], **quiet)]
    processes += [
        subprocess.Popen([*MODULE, "distributed.cli.dask_worker", "--no-nanny", "--nthreads", "1", *common], **quiet)
        for _ in "ab"
    ]
    try:
        from distributed import Client

        with Client(scheduler_file=str(file), timeout=60) as client:
            client.wait_for_workers(2, timeout=60)
        yield json.loads(file.read_text())["address"], processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_more_cores_change_nothing(job, run):
    printed = run(*job[0], "--jobs", 2).stdout
    assert printed.splitlines() == job[1] and len(json.loads(printed)) == 104


def test_a_cluster_gives_the_local_results_though_a_worker_dies(job, cluster, run, tmp_path):
    address, (_, worker, _) = cluster
    with subprocess.Popen(
        [*MODULE, "sparseface", *job[0], "--scheduler", address], stdout=subprocess.PIPE, text=True
    ) as process:
        start = [process.stdout.readline() for _ in range(20)]
        worker.kill()
        assert "".join([*start, process.stdout.read()]).splitlines() == job[1]
    for words, file in (
        (["reproduce", "weak", "--quick"], "weak.json"),
        (["evaluate", job[0][1].with_name("people"), "--protocol", "standard"], "evaluation.json"),
    ):
        run(*words, "--out", tmp_path / "here")
        run(*words, "--out", tmp_path / "there", "--scheduler", address)
        assert (tmp_path / "here" / file).read_text() == (tmp_path / "there" / file).read_text()


def test_only_images_reach_a_cluster(job, cluster, run, tmp_path):
    from distributed import Client, SchedulerPlugin

    class Recorder(SchedulerPlugin):
        def transition(self, key, *_, **__):
            self.scheduler.recorded += cloudpickle.dumps(self.scheduler.tasks[key].run_spec)

        def start(self, scheduler):
            self.scheduler, scheduler.recorded = scheduler, b""

    cloudpickle = pytest.importorskip("cloudpickle")
    folder = shutil.copytree(next(job[0][1].with_name("people").iterdir()), tmp_path / "probes")
    for name in "notes.txt", "false.jpg":
        (folder / name).write_text("private words")
    shutil.copy(job[0][1], folder / "family.gallery")
    words = "identify", job[0][1], folder, "--format", "json"
    with Client(cluster[0]) as client:
        client.register_plugin(Recorder())
        assert run(*words, "--scheduler", cluster[0], status=1).stdout == run(*words, status=1).stdout
        sent = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.recorded)
    assert next(folder.glob("*.png")).read_bytes() in sent
    assert not any(secret in sent for secret in (b"private words", b"notes.txt", b"SQLite format"))


def test_a_cluster_without_workers_says_so(cluster, monkeypatch):
    address, (_, *workers) = cluster
    monkeypatch.setattr(parallel, "PATIENCE", 2)
    results = parallel.Workers(scheduler=address).map(pow, count(), 1)
    assert next(results) == 1
    for worker in workers:
        worker.kill()
    for stranded in results, parallel.Workers(scheduler=address).map(pow, [1], 1):
        with pytest.raises(SparsefaceError, match="has no worker"):
            list(stranded)


def test_a_scheduler_that_dies_ends_the_run_with_a_message(job, cluster):
    address, (scheduler, *_) = cluster
    words = [*MODULE, "sparseface", *job[0], *job[0][2:3] * 200, "--scheduler", address]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline()
        scheduler.kill()
        _, errors = process.communicate(timeout=120)
    assert process.returncode == 2 and errors == f"error: lost the Dask scheduler at {address}\n"


def test_ctrl_c_stops_without_a_traceback(job):
    words = [*MODULE, "sparseface", *job[0], *job[0][2:3] * 2000, "--jobs", "2"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE, start_new_session=True) as process:
        assert all(process.stdout.readline() for _ in range(10))
        os.killpg(process.pid, signal.SIGINT)
        rest, errors = process.communicate(timeout=120)
    assert process.returncode == 130 and b"Traceback" not in errors and rest.count(b"\n") < 5000


def test_an_endless_stream_is_read_only_a_little_ahead(rendered):
    taken = count()
    model = Recognizer(jobs=2).enroll(rendered.images[0], "a", cropped=True)
    stream = model.stream(rendered.images[0] for _ in taken)
    assert [result.index for result in islice(stream, 600)] == list(range(600))
    assert next(taken) <= 600 + 5 * BATCH
    stream.close()


def test_large_images_travel_alone(tmp_path):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (800, 800), np.uint8))
    (folder := tmp_path / "both").mkdir()
    noise.save(folder / "large.png")
    noise.resize((92, 112)).save(folder / "small.png")
    zipped = list(find_files(shutil.make_archive(folder, "zip", folder)))
    large = [noise, np.asarray(noise), folder / "large.png", zipped[0]]
    small = [noise.resize((92, 112)), str(folder / "small.png"), zipped[1], folder / "missing.png", None]
    assert [len(batch) for batch in batched(large + small, 3, is_large)] == [1, 1, 1, 1, 3, 2]
