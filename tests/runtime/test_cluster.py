"""Work on a real Dask cluster of two processes, on the loopback interface."""

import os
import time
from contextlib import suppress

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV

import graphcvx as gc
from graphcvx.runtime.threads import own_cores
from graphcvx.runtime.workers import Kept, cluster_threads, spread

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            silence_logs=50,
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        # The memory manager drops spare copies at times of its own, which would spoil the counts.
        client.amm.stop()
        yield client


@pytest.fixture
def on_cluster(client):
    """Call a function with the cluster in use, and check that it sent several tasks there."""

    def executed():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def call(function, *arguments, **keywords):
        client.wait_for_workers(2, timeout=60)
        before = executed()
        with joblib.parallel_config(backend="dask"):
            answer = function(*arguments, **keywords)
        assert executed() >= before + 2
        return answer

    return call


@pytest.fixture(scope="module")
def chain():
    return gc.simulate.gmrf_signals(gc.simulate.path(12), 300, ridge=0.3, random_state=0)


def assert_same_graph(first, second, tolerance=1e-9):
    assert (first.adjacency.astype(bool) != second.adjacency.astype(bool)).nnz == 0
    assert abs(first.adjacency - second.adjacency).max() <= tolerance * first.adjacency.max()


def test_a_cluster_is_used_only_when_joblib_is_told_to(client):
    assert set(spread(lambda data, item: os.getpid(), None, range(4))) == {os.getpid()}
    assert cluster_threads() == 0
    with joblib.parallel_config(backend="dask"):
        assert cluster_threads() == 2


def test_both_workers_run_at_once(on_cluster, tmp_path):
    def meet(folder, item):
        (folder / str(os.getpid())).touch()
        deadline = time.monotonic() + 60
        while len(list(folder.iterdir())) < 2 and time.monotonic() < deadline:
            time.sleep(0.01)
        return len(list(folder.iterdir()))

    assert on_cluster(lambda: list(spread(meet, tmp_path, range(2)))) == [2, 2]


def test_each_worker_gets_the_data_once_however_many_tasks_and_calls(on_cluster, tmp_path):
    class Logged:
        def __init__(self):
            self.values = np.arange(100)

        def __setstate__(self, state):
            vars(self).update(state)
            with (tmp_path / "arrivals").open("a") as log:
                print(os.getpid(), file=log)

    def twice():
        data = Kept(Logged())
        return [list(spread(lambda x, k: x.values[k] ** 2, data, range(100))) for _ in range(2)]

    assert on_cluster(twice) == [[k**2 for k in range(100)]] * 2
    arrivals = (tmp_path / "arrivals").read_text().split()
    assert len(arrivals) == len(set(arrivals)) == 2


def test_resamples_folds_and_paths_match_those_of_one_machine(on_cluster, chain):
    def recipe(X, alpha):
        return gc.recipes.graphical_lasso(X, alpha).subject_to(gc.ForbiddenEdges([(0, 1)]))

    for tool, settings in [
        (gc.select.stability, {"alpha": 0.2, "n_resamples": 20}),
        (gc.select.cross_validate, {"values": [0.3, 0.1, 0.03]}),
        (gc.select.path, {"values": np.geomspace(0.5, 0.05, 6)}),
    ]:
        here, there = tool(recipe, chain, **settings), on_cluster(tool, recipe, chain, **settings)
        assert_allclose(there.table.astype(float), here.table.astype(float), atol=1e-6)


@pytest.mark.parametrize("index", ["cells", "tiles", "tree"])
def test_the_scan_of_all_pairs_gives_the_same_graph(on_cluster, index):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((6000, 3) if index == "tree" else (2100, 12))
    if index == "tiles":
        points[::7, 0] = np.nan
    problem = gc.recipes.log_degree(points, k=8, nodes="rows")
    if index == "tree":  # its first neighbours are exact, so only uneven degrees need a scan
        problem = problem.subject_to(gc.DegreeBounds(lower=np.where(np.arange(6000) % 3, 0, 8.0)))
    there = on_cluster(problem.solve)
    assert there.exact
    assert_same_graph(there, problem.solve())


def test_the_regressions_of_the_nodes_give_the_same_graph(on_cluster):
    X = gc.simulate.gmrf_signals(gc.simulate.path(400), 200, ridge=0.3, random_state=0)
    problem = gc.recipes.neighborhood_lasso(X, 0.2)
    assert_same_graph(on_cluster(problem.solve), problem.solve())


def test_a_grid_search_runs_its_fits_on_the_cluster(on_cluster, chain):
    search = GridSearchCV(gc.estimators.GraphLearner(), {"k": [2, 4, 6]}, cv=3)
    assert on_cluster(search.fit, chain).best_params_ == {"k": 2}


def test_an_error_on_a_worker_arrives_as_itself(client, chain):
    X = chain[:20]  # a half has fewer rows than columns
    with (
        joblib.parallel_config(backend="dask"),
        pytest.raises(gc.UnboundedError, match=r"In resample \d+.*covariance is singular"),
    ):
        gc.select.stability("graphical_lasso", X, alpha=0.0, block_size=1)


def test_tasks_that_spread_tasks_of_their_own_do_not_block_the_cluster(on_cluster):
    def outer(scale, k):
        with joblib.parallel_config(backend="dask"):
            return sum(spread(lambda data, item: data * item, scale, range(k)))

    assert on_cluster(lambda: list(spread(outer, 2, range(8)))) == [k * (k - 1) for k in range(8)]


def test_a_task_of_the_user_takes_only_its_own_core(client):
    assert client.submit(own_cores).result() == 1


def test_data_is_sent_again_if_its_connection_closes(client, on_cluster, monkeypatch):
    def fail_once(*arguments, **keywords):
        monkeypatch.undo()
        raise distributed.comm.CommClosedError

    monkeypatch.setattr(client, "scatter", fail_once)
    assert on_cluster(lambda: list(spread(pow, 2, range(4)))) == [1, 2, 4, 8]


def test_an_adaptive_cluster_without_workers_starts_one():
    options = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=0,
            processes=False,
            protocol="tcp://",
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs=options,
        ) as cluster,
        distributed.Client(cluster) as client,
        joblib.parallel_config(backend="dask", client=client),
    ):
        cluster.adapt(minimum=0, maximum=1, interval="50ms", wait_count=100)
        assert list(spread(pow, 2, range(4))) == [1, 2, 4, 8]


def test_stability_survives_the_loss_of_a_worker(client, chain, tmp_path):
    workers = set(client.run(os.getpid).values())

    def fatal(X):
        if os.getpid() in workers:
            with suppress(FileExistsError):  # only the first to get here
                (tmp_path / "lost").mkdir()
                os._exit(1)
        return gc.recipes.graphical_lasso(X, 0.2)

    with joblib.parallel_config(backend="dask"):
        there = gc.select.stability(fatal, chain, n_resamples=20)
    here = gc.select.stability("graphical_lasso", chain, n_resamples=20, alpha=0.2)
    assert len(workers - set(client.run(os.getpid).values())) == 1
    assert there.table.equals(here.table)


def test_the_data_is_sent_again_if_every_copy_is_lost(client):
    def last_words(data, item):
        if item >= 5 and os.getpid() in first:
            os._exit(1)
        return data + item

    client.wait_for_workers(2, timeout=60)
    first = set(client.run(os.getpid).values())
    with joblib.parallel_config(backend="dask"):
        assert list(spread(last_words, 100, range(40))) == list(range(100, 140))
    assert not first & set(client.run(os.getpid).values())
