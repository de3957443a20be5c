import io
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

import graphcvx as gc
from graphcvx.cli import main
from graphcvx.data.tables import Layout, Table

TABLE = pd.DataFrame(
    {"Zürich": [1.5, -2.25, 3, 4, 0], "b": [1, np.nan, 1234.5, 4.5, 1], "c c": [0.125, 2, 3, 7, 1]}
)
CLEAN = TABLE.to_csv(index=False)
DATED = TABLE.set_axis(pd.date_range("2020", periods=5, name="when"))


def run(capsys, *arguments):
    status = main(["run", "log_degree", *map(str, arguments)])
    return status, *capsys.readouterr()


def test_bundled_data_gives_the_librarys_graph_and_a_map(weather, tmp_path, capsys):
    status, out, err = run(capsys, "--k", 6, "--plot", tmp_path / "map.png")
    expected = gc.recipes.log_degree(weather.signals, k=6).solve().edges()
    assert status == 0
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(out)), expected)
    assert err.count("\n") == 1
    assert "dual_ascent" in err
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")


def test_list_names_every_recipe(capsys):
    assert main(["list"]) == 0
    assert [line.split()[0] for line in capsys.readouterr().out.splitlines()] == gc.recipes.__all__


def test_options_come_from_the_signature(frame, tmp_path, capsys):
    frame.T.to_csv(tmp_path / "rows.csv")
    frame.cov().to_csv(tmp_path / "cov.csv")
    for arguments, problem in (
        (
            [tmp_path / "rows.csv", "--nodes", "rows", "--standardize"],
            {"X": frame, "standardize": True},
        ),
        (["--covariance", tmp_path / "cov.csv"], {"covariance": frame.cov()}),
    ):
        assert run(capsys, *arguments, "--alpha", 9, "--output", tmp_path / "out.csv")[:2] == (
            0,
            "",
        )
        expected = gc.recipes.log_degree(**problem, alpha=9).solve().edges()
        pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "out.csv"), expected)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        TABLE.to_csv(sep=";", decimal=",", index=False).replace("1234,5", "1.234,5"),
        TABLE.to_csv(sep="\t", index=False, na_rep="NA"),
        TABLE.to_csv(sep=" ", index=False, na_rep="n/a"),
        CLEAN.replace("1234.5", '"1,234.5"'),
        "Readings, 2020\n\nby station\n" + CLEAN + "\nSource: us\n",
        CLEAN.replace("\n", ",,\n") + ",,,,\n",
        CLEAN.replace(",", " ,  "),
        CLEAN.replace("c c\n", "c c\nK,K,mm\n"),
        TABLE.to_csv(),
        TABLE.to_csv(sep=" ", decimal=",", index=False, na_rep="NA"),
        "# " + CLEAN,
        DATED.to_csv() + "Mean,1,2,3\nStd,1,2,3\n",
        TABLE.assign(Total=TABLE.sum(axis=1)).to_csv(index=False),
        TABLE.set_axis([72010, 93130, 50002, 60001, 41000]).to_csv(index_label="station"),
        CLEAN.replace("0.125", "12.5%").replace("\n0.0,1.0", "\nFalse,True"),
        TABLE.to_csv(index_label=False),
        DATED.to_csv() + "Total,1,2,3\n",
        TABLE.assign(remarks="fine").to_csv(index=False),
    ],
)
def test_tables_are_read_as_people_save_them(text, tmp_path):
    (tmp_path / "t.csv").write_bytes(text.encode())
    pd.testing.assert_frame_equal(Table(tmp_path / "t.csv").frame.reset_index(drop=True), TABLE)


def test_workbooks_and_other_encodings(tmp_path):
    DATED.to_excel(tmp_path / "t.xlsx", startrow=1)
    (tmp_path / "t.csv").write_text(CLEAN, "cp1252")
    for table in (Table(tmp_path / "t.xlsx"), Table(tmp_path / "t.csv", Layout(encoding="cp1252"))):
        pd.testing.assert_frame_equal(table.frame.reset_index(drop=True), TABLE)


def test_numbers_as_names_and_no_names(X, tmp_path):
    pd.DataFrame(X).to_csv(tmp_path / "named.csv", index=False)
    np.savetxt(tmp_path / "bare.txt", X)
    for name in ("named.csv", "bare.txt"):
        np.testing.assert_array_equal(Table(tmp_path / name).frame, X)


def test_small_units_and_leading_gaps_lose_nothing(tmp_path):
    table = pd.concat([DATED[:2] * np.nan, DATED * 1e-9])
    table.to_csv(tmp_path / "t.csv", na_rep="NA")
    (DATED * 1e-9).to_csv(tmp_path / "u.csv", index=False)
    np.testing.assert_allclose(Table(tmp_path / "t.csv").frame, table)
    np.testing.assert_allclose(Table(tmp_path / "u.csv").frame, table[2:])


def test_what_is_set_aside_is_reported(tmp_path, capsys):
    (tmp_path / "t.csv").write_text("A title\n" + DATED.to_csv(), "utf-8")
    assert "skipped line 1; taken as row labels: 'when'" in run(capsys, tmp_path / "t.csv")[2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("4.5,7", "about 4,7"), "line 5: column 'b' holds 'about 4'"),
        (CLEAN + "1,2\n1,2,3\n", "line 7: most rows have 3 cells"),
        (CLEAN.replace("-2.25", "-999"), "--missing=-999"),
        ("1,2,3\n4,5,6\n7,8,1\n", "--header or --no-header"),
        ('a,b\n"1,234","2,345"\n"3,456","1,111"\n', "--decimal"),
        (CLEAN.replace("ü", "\udcfc"), "--encoding"),
        (CLEAN.replace("c c", "b"), "duplicate labels: 'b'"),
        ("a;b\n1.234;987\n1.500;850\n", "--decimal"),
        ("a,a,c,d\nm,kg,s,K\n1,2,3,4\n2,5,1,1\n", "duplicate labels: 'a'"),
        ("", "no table"),
    ],
)
def test_errors_are_one_line_and_leave_the_output_alone(text, message, tmp_path, capsys):
    (tmp_path / "t.csv").write_text(text, "utf-8", "surrogateescape")
    (tmp_path / "out.csv").write_text("old")
    status, out, err = run(capsys, tmp_path / "t.csv", "--output", tmp_path / "out.csv")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert message in err
    assert (tmp_path / "out.csv").read_text() == "old"


def test_the_input_is_never_overwritten(tmp_path, capsys):
    (tmp_path / "t.csv").write_text(CLEAN, "utf-8")
    assert run(capsys, tmp_path / "t.csv", "--output", tmp_path / "t.csv")[0] == 1
    assert (tmp_path / "t.csv").read_text("utf-8") == CLEAN


def test_a_real_file_with_semicolons_and_sentinels(real_data):
    table = Table(real_data / "raw/AirQualityUCI.csv", Layout(missing=["-200"])).frame
    assert table.shape == (9357, 13)
    assert table.iloc[0, [0, 12]].tolist() == [2.6, 0.7578]
    assert table.min().min() > -200


def test_importing_loads_no_heavy_dependency():
    heavy = "{'cvxpy', 'numba', 'pandas', 'matplotlib', 'sklearn', 'networkx', 'scipy.linalg'}"
    code = f"import sys, graphcvx.cli; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "name",
    [
        "correlation",
        "partial_correlation",
        "covariance_selection",
        "graphical_lasso",
        "latent_graphical_lasso",
        "neighborhood_lasso",
        "ising",
        "m_matrix",
        "lake_tenenbaum",
        "laplacian_mle",
    ],
)
def test_graphical_recipes_find_a_chain(name, tmp_path, capsys):
    X = gc.simulate.gmrf_signals(gc.simulate.path(6), 1000, random_state=0)
    table = pd.DataFrame(X, columns=list("abcdef"))
    (table.gt(0).astype(int) if name == "ising" else table).to_csv(tmp_path / "x.csv", index=False)
    assert main(["run", name, str(tmp_path / "x.csv")]) == 0
    strongest = pd.read_csv(io.StringIO(capsys.readouterr().out)).nlargest(5, "weight")
    assert set(strongest.source + strongest.target) == {"ab", "bc", "cd", "de", "ef"}


@pytest.mark.parametrize(
    ("name", "hint", "options", "n_nodes"),
    [
        ("10_Industry_Portfolios.CSV", "line 1162.*--lines", "--lines 1 1160", 10),
        ("AirQualityUCI.csv", "--missing=-200", "--missing=-200 --standardize", 13),
        ("RADOMEH_HACKATON_22113006.txt", "--drop t_10 --drop t_20", None, None),
        ("real_data_meteo.xlsx", "--nodes rows", "--nodes rows", 88),
    ],
)
def test_untouched_files_name_the_option_that_settles_them(
    real_data, name, hint, options, n_nodes, capsys
):
    status, _, error = run(capsys, real_data / "raw" / name)
    assert status == 1
    assert re.search(hint, error)
    options = options or error.partition("pass ")[2]
    status, _, summary = run(capsys, real_data / "raw" / name, *options.split())
    assert status == 0
    assert f"{n_nodes or ''} nodes" in summary


@pytest.mark.parametrize("header", [True, False])
def test_an_earlier_output_serves_as_a_list_of_edges(frame, header, tmp_path, capsys):
    data, edges = str(tmp_path / "X.csv"), str(tmp_path / "edges.csv")
    frame.rename(columns={"a": "=a"}).to_csv(data, index=False, header=header)
    assert main(["run", "log_degree", data, "--output", edges]) == 0
    assert main(["run", "covariance_selection", data, "--edges", edges]) == 0
    found = pd.read_csv(io.StringIO(capsys.readouterr().out))
    assert found[["source", "target"]].equals(pd.read_csv(edges)[["source", "target"]])
