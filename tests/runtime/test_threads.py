"""Threads beside forks, the end of the main script, and joblib's processes."""

import os
import subprocess
import sys

import pytest


def printed(script):
    done = subprocess.run(
        [sys.executable, "-c", script], text=True, capture_output=True, timeout=120
    )
    assert done.stdout, done.stderr
    return done.stdout.split()


def test_a_solve_may_outlive_the_main_script():
    script = """
import threading, numpy as np, graphcvx as gc

def late():
    threading.main_thread().join()
    X = np.random.default_rng(0).normal(size=(100, 40))
    print(gc.recipes.graphical_lasso(X, 0.2).solve("admm").converged)
    print(gc.recipes.log_degree(X[:, :6], k=2).solve("clarabel").converged)
    print(*gc.runtime.threads.in_threads(abs, [-1, -2]))

threading.Thread(target=late).start()
"""
    assert printed(script) == ["True", "True", "1", "2"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_is_free_of_the_locks_that_other_threads_held():
    script = """
import os, signal, threading
from graphcvx.runtime import threads
from graphcvx.data.labels import Nodes

inside = threading.Event()

def slow_labels():
    with threads._lock:
        inside.set()
        threading.Event().wait()
    yield

threading.Thread(target=lambda: Nodes(slow_labels()).index, daemon=True).start()
inside.wait()
if not os.fork():
    signal.alarm(20)
    with threads._lock:
        os._exit(Nodes("abc").index["c"])
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert printed(script) == ["2"]


def test_every_back_end_of_joblib_runs_fits_and_its_workers_keep_to_their_share():
    script = """
import joblib
from graphcvx.runtime.threads import own_cores
from graphcvx.runtime.workers import spread_fits

with joblib.parallel_config(backend="multiprocessing", n_jobs=2):
    print(*spread_fits(pow, 2, range(3)))
with joblib.parallel_config(backend="loky", n_jobs=2, inner_max_num_threads=1):
    print(*joblib.Parallel()([joblib.delayed(own_cores)()]))
"""
    assert printed(script) == ["1", "2", "4", "1"]
