"""Tables from polars and xarray, and dates with offsets, against the same in plain pandas."""

from datetime import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import graphcvx as gc
from graphcvx.data.windows import split

from ..any_recipe import DATA, INPUTS, NAMES

pl, xr = pytest.importorskip("polars"), pytest.importorskip("xarray")
R = gc.recipes
CONVERTERS = {
    "polars": lambda frame: pl.DataFrame(frame.to_dict("list")).fill_nan(None),
    "DataArray": xr.DataArray,
    "Dataset": xr.Dataset.from_dataframe,
}
WITH_GAPS = DATA.mask(np.eye(*DATA.shape, dtype=bool))
CALLS = {
    "inputs by name": lambda to: R.sem(to(DATA), inputs=to(INPUTS[NAMES[::-1]]), alpha=0.05),
    "gaps": lambda to: R.log_degree(to(WITH_GAPS), k=3),
    "covariance": lambda to: R.graphical_lasso(covariance=to(DATA.cov()), alpha=0.1),
    "stretches": lambda to: R.causal_graph_process(
        [to(DATA[:99]), to(DATA[NAMES[::-1]][99:])], alpha=0.05
    ),
    "windows": lambda to: R.time_varying(to(DATA), 80, k=3),
    "blocks": lambda to: R.time_varying([to(DATA[:99]), to(DATA[NAMES[::-1]][99:])], k=3),
    "mask": lambda to: R.covariance_selection(
        DATA, edges=to(pd.DataFrame({"source": ["a", "c"], "target": ["b", "h"]}))
    ),
}


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize("library", CONVERTERS)
def test_other_frames_give_the_graph_of_pandas(library, call):
    found, expected = (CALLS[call](to).solve() for to in (CONVERTERS[library], pd.DataFrame))
    assert len(expected.edges())
    pd.testing.assert_frame_equal(found.edges(), expected.edges())


def test_three_axes_name_the_layers_and_the_nodes():
    names = {"layer": ["y", "x"], "node": list("dcba")}
    cube = xr.DataArray(DATA.to_numpy().reshape(-1, 2, 4), names, ["time", *names])
    table = DATA.set_axis(pd.MultiIndex.from_product(names.values()), axis=1)
    found, expected = (R.product_graph(X).solve().edges() for X in (cube, table))
    pd.testing.assert_frame_equal(found, expected)


def test_a_column_of_dates_labels_the_rows_of_polars_and_text_is_refused():
    days = pl.datetime_range(
        datetime(2024, 1, 1), datetime(2024, 8, 27), "1d", time_zone="Asia/Tokyo", eager=True
    )
    table = CONVERTERS["polars"](DATA).with_columns(day=days)
    months = split(table, "MS", None, "columns")
    assert [len(month) for month in months.values()] == [31, 29, 31, 30, 31, 30, 31, 27]
    with pytest.raises(gc.InputError, match="not in order"):
        R.causal_graph_process(table.reverse())
    with pytest.raises(gc.InputError, match="Column 'b' of X holds text"):
        R.log_degree(table.with_columns(pl.col("b").cast(str)))


@pytest.mark.parametrize("frequency", ["MS", "D", "12h"])
@pytest.mark.parametrize("written", [str, pd.Timestamp.to_pydatetime])
@pytest.mark.parametrize("start", ["2024-03-30", "2024-10-26"])
def test_changing_offsets_give_the_windows_of_the_time_zone(start, written, frequency):
    times = pd.date_range(start, periods=len(DATA), freq="45min", tz="Europe/Zurich")
    table = DATA.set_axis(pd.Index([written(pd.Timestamp(str(t))) for t in times], dtype=object))
    expected = [window for _, window in DATA.set_axis(times).resample(frequency)]
    windows = split(table[::-1], frequency, None, "columns").values()
    for found, wanted in zip(windows, expected, strict=True):
        assert_allclose(found, wanted)
    assert R.causal_graph_process(table, alpha=0.05).solve().converged
    with pytest.raises(gc.InputError, match="not in order"):
        R.causal_graph_process(table[::-1])


@pytest.mark.parametrize("library", CONVERTERS)
def test_selection_estimators_and_signals_keep_the_names(library):
    table, graph = CONVERTERS[library](DATA[NAMES[::-1]]), R.log_degree(DATA, k=3).solve()
    for tool in (
        lambda X: gc.select.stability("graphical_lasso", X, alpha=0.2, n_resamples=4).table,
        lambda X: gc.select.cross_validate("graphical_lasso", X, values=[0.2, 0.1]).table,
        lambda X: gc.signal.denoise(graph, X, 1.0),
        lambda X: gc.estimators.GraphLearner(k=3).fit(X).graph_.edges(),
    ):
        pd.testing.assert_frame_equal(tool(table), tool(DATA[NAMES[::-1]]), check_names=False)
