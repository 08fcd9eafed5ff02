"""A job that is dropped is ended, and so holds up no other."""

import os
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from stego.ui.worker import Cancelled, Worker, WorkerDied


@pytest.fixture
def worker():
    worker = Worker(os.getpid)
    yield worker
    worker.close()


def test_a_job_ends_when_its_browser_leaves_and_the_next_one_runs(worker, monkeypatch):
    first = worker.run(os.getpid)
    ours, browsers = socket.socketpair()
    has_begun, send = threading.Event(), worker._pipe.send
    monkeypatch.setattr(worker._pipe, "send", lambda job: (send(job), has_begun.set()))
    with ours, ThreadPoolExecutor() as pool:
        endless = pool.submit(worker.run, partial(time.sleep, 3600), ours)
        assert has_begun.wait(60)
        browsers.close()
        with pytest.raises(Cancelled):
            endless.result(60)
        assert not psutil.pid_exists(first)

        # A job that is dropped while it waits for its turn never begins.
        second = worker.run(os.getpid)
        with pytest.raises(Cancelled):
            worker.run(partial(os._exit, 1), ours)
        assert worker.run(os.getpid) == second


def test_a_process_that_dies_costs_only_its_own_job(worker):
    with pytest.raises(WorkerDied):
        worker.run(partial(os._exit, 1))
    assert worker.run(partial(abs, -3)) == 3
