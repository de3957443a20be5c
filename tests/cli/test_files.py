"""Files as people save them."""

import csv
import io
import itertools
import re
import zipfile

import numpy as np
import pandas as pd
import pytest

import graphcvx as gc
from graphcvx.cli import main
from graphcvx.cli.observations import Observations
from graphcvx.cli.source import Layout, Source

TABLE = pd.DataFrame(
    {"Zürich": [1.5, -2.25, 3, 4, 0], "b": [1, np.nan, 1234.5, 4.5, 1], "c c": [0.125, 2, 3, 7, 1]}
)
CLEAN = TABLE.to_csv(index=False)
DATED = TABLE.set_axis(pd.date_range("2020", periods=5, name="when"))

NODES = ["Zürich", "St. Gallen", "007", "=1+1", "Bern, BE"]
X = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 5)).cumsum(axis=1), columns=NODES)
X = X.round(3)
CHAIN = list(itertools.pairwise(NODES))
FORMS = ["semicolons", "tabs", "mark", "utf-16", "cp1252", "crlf", "title", "empty rows"]
FORMS += ["empty columns", "padded", "dates", "names", "gaps", "xlsx"]
#: Each form alone, all together, and a sample of what lies between.
MIXES = [[], *([form] for form in FORMS), FORMS[:-1], FORMS]
MIXES += [list(np.random.default_rng(k).choice(FORMS, 5, replace=False)) for k in range(25)]


def saved(folder, rows, forms):
    """Write rows of text and numbers in the given forms."""
    if "dates" in forms or "names" in forms:
        days = [f"{day:%d.%m.%Y}" for day in pd.date_range("2024-01-05", periods=len(rows) - 1)]
        labels = ["Tag", *days] if "dates" in forms else [f"site {k}" for k in range(len(rows))]
        rows = [[label, *row] for label, row in zip(labels, rows, strict=True)]
    gaps = itertools.cycle(["NA", "n/a", "-", "#N/A", "null", "NaN"] if "gaps" in forms else [""])
    rows = [[cell if cell == cell else next(gaps) for cell in row] for row in rows]
    if "empty rows" in forms:
        rows = [[], *rows[:3], [""] * len(rows[0]), *rows[3:], [], [""] * len(rows[0])]
    if "title" in forms:
        rows = [["Readings for 2024, by station"], ["Exported", "by us"], [], *rows]
    rows = [row + [""] * 2 * ("empty columns" in forms) for row in rows]
    if "xlsx" in forms:
        book = pytest.importorskip("openpyxl").Workbook()
        for row in rows:
            book.active.append([cell if cell != "" else None for cell in row])
        for cell in itertools.chain(*book.active.rows):
            cell.data_type = cell.data_type.replace("f", "s")
        book.save(path := folder / "saved.xlsx")
        return path
    separator = ";" if "semicolons" in forms else "\t" if "tabs" in forms else ","
    mark, width = ",."[separator != ";"], 9 * ("padded" in forms)
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\r" * ("crlf" in forms) + "\n").writerows(
        [c if isinstance(c, str) else f"{c:{width or ''}}".replace(".", mark) for c in row]
        for row in rows
    )
    encodings = [name for name in ("utf-16", "cp1252") if name in forms]
    encoding = [*encodings, "utf-8-sig" if "mark" in forms else "utf-8"][0]
    (path := folder / "saved.csv").write_bytes(text.getvalue().encode(encoding))
    return path


def rows_of(frame, index=False):
    frame = frame.rename_axis("").reset_index() if index else frame
    return [list(frame), *frame.to_numpy(object).tolist()]


def read(path, by_row=False, **layout):
    return Observations(Source(path, Layout(**layout)), by_row).frame


def read_text(text, folder, **options):
    (folder / "t.csv").write_bytes(text.encode())
    return read(folder / "t.csv", **options)


def run(capsys, *arguments):
    return main(["run", *map(str, arguments)]), *capsys.readouterr()


def assert_same_graph(output, problem):
    found = pd.read_csv(io.StringIO(output), dtype={"source": str, "target": str})
    expected = problem.solve().edges().astype({"source": str, "target": str})
    assert len(expected)
    pd.testing.assert_frame_equal(found.replace("'=1+1", "=1+1"), expected, check_dtype=False)


@pytest.mark.parametrize("forms", MIXES, ids="+".join)
def test_every_form_gives_the_clean_files_graph(forms, tmp_path, capsys):
    data = X.mask(np.arange(X.size).reshape(X.shape) % 23 == 0)
    status, out, _ = run(capsys, "log_degree", saved(tmp_path, rows_of(data), forms), "--k", 2)
    assert status == 0
    assert_same_graph(out, gc.recipes.log_degree(data, k=2))


STEPS = pd.DataFrame(abs(np.subtract.outer(range(5), range(5))) / 2, NODES, NODES)
SIDE_FILES = {
    "covariance": ("log_degree", X.cov(), rows_of(X.cov(), index=True)),
    "squared_distances": ("log_degree", STEPS, rows_of(STEPS)),
    "weights": ("graphical_lasso", STEPS, rows_of(STEPS[::-1], index=True)),
    "edges": ("covariance_selection", CHAIN, [["From", "To"], *map(list, CHAIN)]),
    "inputs": ("sem", X[::-1].to_numpy() ** 2, rows_of((X[::-1] ** 2).iloc[:, ::-1])),
}


@pytest.mark.parametrize(
    "forms", ["", "semicolons cp1252 title", "tabs utf-16 padded", "xlsx title"]
)
@pytest.mark.parametrize("name", SIDE_FILES)
def test_side_files_come_in_the_same_forms(name, forms, tmp_path, capsys):
    recipe, value, rows = SIDE_FILES[name]
    forms = [*forms.split(), "empty rows", "empty columns"] * bool(forms)
    X.to_csv(tmp_path / "x.csv", index=False)
    data = [] if recipe == "log_degree" else [tmp_path / "x.csv"]
    settings = {} if name == "edges" else {"alpha": 0.05}
    options = [f"--{name.replace('_', '-')}", saved(tmp_path, rows, forms)]
    status, out, _ = run(capsys, recipe, *data, *options, *["--alpha=0.05"] * len(settings))
    assert status == 0
    assert_same_graph(
        out, getattr(gc.recipes, recipe)(*[X] * len(data), **{name: value}, **settings)
    )


@pytest.mark.parametrize("labels", [range(5), [11, 7, 30, 4, 5], list("abcde")])
@pytest.mark.parametrize("index", [True, False])
@pytest.mark.parametrize("header", [True, False])
def test_a_matrix_needs_no_options_however_it_is_labelled(labels, index, header, tmp_path, capsys):
    distances = (2 * STEPS).astype(int).set_axis(labels).set_axis(labels, axis=1)
    distances.to_csv(tmp_path / "d.csv", index=index, header=header)
    _, out, _ = run(capsys, "log_degree", "--squared-distances", tmp_path / "d.csv")
    given = distances if index or header else distances.to_numpy()
    assert_same_graph(out, gc.recipes.log_degree(squared_distances=given))


def test_a_triangle_is_mirrored_and_a_dropped_node_leaves_both_axes(tmp_path, capsys):
    data = X.rename(columns={"Bern, BE": "max"})
    data.cov().where(np.tri(5, dtype=bool)).to_csv(tmp_path / "c.csv")
    _, out, _ = run(capsys, "log_degree", "--covariance", tmp_path / "c.csv", "--drop", "007")
    assert_same_graph(out, gc.recipes.log_degree(covariance=data.drop(columns="007").cov()))


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n1,2\n2,3\n3,4\n",
        "  0   1 1\n  1   2 1\n  2   3 1\n  3   4 1\n",
        "one;other\n0;1\n1;2\n2;3\n3;4\nTotal;\n",
        "weight,target,source\n.5,0,1\n.5,1,2\n.5,2,3\n.5,3,4\n",
        ",1,0,0,0\n1,,1,0,0\n0,1,,1,0\n0,0,1,,1\n0,0,0,1,\n",
    ],
)
def test_edges_are_a_list_or_a_matrix(text, tmp_path, capsys):
    np.savetxt(data := tmp_path / "x.txt", X)
    (tmp_path / "e.csv").write_text(text)
    _, out, _ = run(capsys, "covariance_selection", data, "--edges", tmp_path / "e.csv")
    assert_same_graph(out, gc.recipes.covariance_selection(X.values, edges=gc.simulate.path(5)))


@pytest.mark.parametrize(
    "columns", [["name", "x", "y"], ["code", "region", "y", "x", "name"], ["name", "u", "v"], "uv"]
)
def test_positions_find_their_names_and_coordinates(columns, tmp_path, capsys, monkeypatch):
    x, y = [1.5, 2, 3, 4, 5], [9, 3, 4, 1, 2]
    places = pd.DataFrame({"name": NODES, "code": range(5), "x": x, "y": y, "u": x, "v": y})
    places = places.assign(region="north")[list(columns)][:: -1 if "name" in columns else 1]
    places.to_csv(tmp_path / "p.csv", index=False, header="u" not in columns)
    X.to_csv(tmp_path / "x.csv", index=False)
    drawn = []
    monkeypatch.setattr("graphcvx.display.graph.save_picture", lambda *given: drawn.extend(given))
    options = ["--plot", tmp_path / "p.png", "--positions", tmp_path / "p.csv"]
    assert run(capsys, "log_degree", tmp_path / "x.csv", *options)[0] == 0
    np.testing.assert_array_equal(drawn[1], np.transpose([x, y]))


@pytest.mark.parametrize(
    "text",
    [
        TABLE.to_csv(sep=";", decimal=",", index=False).replace("1234,5", "1.234,5"),
        TABLE.to_csv(sep=" ", index=False, na_rep="n/a"),
        "Read from the old log\n" * 9 + CLEAN,
        TABLE.assign(tags="a;b|c").to_csv(index=False),
        TABLE.assign(place="Bern, BE, Switzerland").to_csv(sep="\t", index=False),
        "Station data\n" + DATED.to_csv(date_format="%F %T") + "Source: us\n",
        TABLE.to_csv(sep=" ", decimal=",", index=False, na_rep="NA"),
        CLEAN.replace("1234.5", '"$1,234.5"').replace("-2.25", "-$2.25"),
        CLEAN.replace("0.125", "12.5%").replace("\n0.0,1.0", "\nFalse,True"),
        CLEAN.replace("ü", "u\N{COMBINING DIAERESIS}").replace("\n", "\r"),
        CLEAN.replace(",", " ,  "),
        "Year,2020\nStations,3\n" + CLEAN + "\nSource: us\n",
        "Exported by,us\n" + CLEAN,
        CLEAN.replace("c c\n", "c c\nK,K,mm\n"),
        DATED.to_csv().replace("c c\n", "c c\n,,,mm\n"),
        "north,north,south\n" + CLEAN,
        "# " + CLEAN.replace("\n4.0", "\n# 9,9,9\n4.0"),
        TABLE.to_csv(),
        TABLE.to_csv(index_label=False),
        DATED.to_csv() + "Mean,1,2,3\nStd,1,2,3\n",
        DATED.to_csv().replace("\n2020-01-03", "\nSubtotal,1,2,3\n2020-01-03"),
        TABLE.assign(Mean=TABLE.mean(axis=1).round(2))[["Mean", *TABLE]].to_csv(),
        TABLE.assign(Total=TABLE.sum(axis=1)).to_csv(index=False),
        TABLE.set_axis([72010, 93130, 50002, 60001, 41000]).to_csv(index_label="station"),
        TABLE.assign(remarks="fine", date=[45296, 45297, 45300, 45301, 45302]).to_csv(index=False),
    ],
)
def test_rarer_forms_give_the_same_table(text, tmp_path):
    pd.testing.assert_frame_equal(read_text(text, tmp_path).reset_index(drop=True), TABLE)


@pytest.mark.parametrize("name", ["α", "Ω São Paulo", "€ °C", "Москва", "北京", "Ã©"])  # noqa: RUF001
@pytest.mark.parametrize("n_before", [0, 30_000])
def test_valid_utf8_is_read_as_utf8(name, n_before, tmp_path):
    text = "who,a,b\n" + "x,1.5,2\n" * n_before + f"{name},2.5,1\nz,3,1.5\n"
    assert read_text(text, tmp_path, by_row=True).index[-2] == name


def test_spaces_between_decimal_commas(tmp_path):
    found = read_text("1,5 1,5 2,25\n2,5 3,5 1,75\n", tmp_path)
    np.testing.assert_array_equal(found, [[1.5, 1.5, 2.25], [2.5, 3.5, 1.75]])


def test_signals_that_are_named_like_labels_are_kept(tmp_path):
    table = X.set_axis(["reaction time", "mean", "b", "c", "count"], axis=1)
    pd.testing.assert_frame_equal(read_text(table.to_csv(index=False), tmp_path), table)


@pytest.mark.parametrize("names", [["E1", "E2", "E3", "e4", "E128"], ["-inf", *"bcde"]])
def test_names_that_look_like_parts_of_numbers(names, tmp_path):
    table = X.set_axis(names, axis=1)
    pd.testing.assert_frame_equal(read_text(table.to_csv(index=False), tmp_path), table)


@pytest.mark.parametrize("mark", ["1e20", "-9.99e+08", "inf", "+999", "\N{MINUS SIGN}"])
def test_any_mark_can_be_a_gap(mark, tmp_path):
    missing = [mark] * mark.isascii()
    found = read_text(TABLE.to_csv(index=False, na_rep=mark), tmp_path, missing=missing)
    pd.testing.assert_frame_equal(found, TABLE)


@pytest.mark.parametrize("mark", ["-9999999", "-9999.999", "-3.4028235e+38"])
def test_the_option_that_an_error_suggests_removes_the_mark(mark, tmp_path):
    table = X.mask(np.eye(30, 5, -3, dtype=bool))
    with pytest.raises(gc.InputError, match=re.escape(f"--missing={mark}.")):
        read_text(text := table.to_csv(index=False, na_rep=mark), tmp_path)
    pd.testing.assert_frame_equal(read_text(text, tmp_path, missing=[mark]), table)


@pytest.mark.parametrize(("name", "statistic"), [("SD", "std"), ("Max", "max"), ("MIN", "min")])
def test_a_last_row_is_a_statistic_only_if_its_numbers_agree(name, statistic, tmp_path):
    table = X.rename(index="node {}".format)
    for last, n_rows in ((X.agg(statistic).round(2), 30), (X.iloc[0] / 9, 31)):
        table.loc[name] = last
        assert len(read_text(table.to_csv(), tmp_path, by_row=True)) == n_rows


COUNTS = pd.DataFrame(np.random.default_rng(0).poisson(20, (30, 3)), columns=list("abc"))


def test_signals_at_the_edge_of_a_table_are_kept(tmp_path):
    running = COUNTS.cumsum().mask(np.eye(30, 3, 1, dtype=bool)[::-1])
    np.testing.assert_array_equal(read_text(running.to_csv(index=False), tmp_path), running)
    late = X.mask(~np.tri(30, 5, dtype=bool))
    np.testing.assert_array_equal(read_text(late.to_csv(index=False, header=False), tmp_path), late)


@pytest.mark.parametrize(
    "table",
    [
        COUNTS.set_axis(["ID", "IL", "IN"], axis=1),
        COUNTS.set_axis(["day", "evening", "night"], axis=1),
        (200 * COUNTS).assign(a=3500 + np.arange(30) ** 2),
        X.assign(volume=np.random.default_rng(0).permutation(9000)[:30] + 1000)[["volume", *X]],
    ],
)
def test_a_first_column_that_may_be_a_node_is_asked_about(table, tmp_path):
    with pytest.raises(gc.InputError, match=f"'{table.columns[0]}' may label.*--labels 0"):
        read_text(text := table.to_csv(index=False), tmp_path)
    np.testing.assert_array_equal(read_text(text, tmp_path, labels=0), table)


@pytest.mark.parametrize(
    ("name", "labels"), [("hour", np.arange(30) % 24), ("id", np.arange(30) * 7 % 30)]
)
def test_labels_before_counts_need_no_option(name, labels, tmp_path):
    text = COUNTS.set_axis(labels).to_csv(index_label=name)
    np.testing.assert_array_equal(read_text(text, tmp_path), COUNTS)


def test_a_workbook_with_notes_and_dates(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["made in 2020", "by us"]}).to_excel(book, sheet_name="about")
        DATED.to_excel(book, sheet_name="data", startrow=1, startcol=1)
    found = read(tmp_path / "t.xlsx")
    pd.testing.assert_frame_equal(found, DATED, check_names=False, check_freq=False)


def test_numbers_as_names_and_no_names(tmp_path):
    table = X.set_axis(range(5), axis=1)
    for values in (table, (10 * table).astype(int)):
        np.testing.assert_array_equal(read_text(values.to_csv(index=False), tmp_path), values)
    for header in ("", "a b c d e"):
        np.savetxt(tmp_path / "bare.txt", X, header=header)
        np.testing.assert_array_equal(read(tmp_path / "bare.txt"), X)


def test_small_units_and_leading_gaps_lose_nothing(tmp_path):
    table = pd.concat([DATED[:2] * np.nan, DATED * 1e-9])
    np.testing.assert_allclose(read_text(table.to_csv(na_rep="NA"), tmp_path), table)
    np.testing.assert_allclose(read_text(table[2:].to_csv(index=False), tmp_path), table[2:])


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y%m%d", "%Y%m", "%d/%m/%Y", "%m/%d/%Y", "%d %b %Y"])
def test_dates_are_dates_so_that_time_cannot_run_backwards(form, tmp_path, capsys):
    table = X.set_axis(
        pd.date_range("2024-01-02", periods=30, freq="MS" if form == "%Y%m" else "B")
    )
    assert list(read_text(table.to_csv(date_format=form), tmp_path).index) == list(table.index)
    table[::-1].to_csv(tmp_path / "t.csv", date_format=form)
    assert "not in order" in run(capsys, "causal_graph_process", tmp_path / "t.csv")[2]


def test_what_is_set_aside_is_reported(tmp_path, capsys):
    text = "A title\n" + DATED.assign(remarks="fine").to_csv() + "Total,1,2,3,\nSource: us\n"
    (tmp_path / "t.csv").write_text(text, "cp1252")
    summary = run(capsys, "log_degree", tmp_path / "t.csv")[2]
    assert "Windows-1252" in summary
    assert "skipped line 1; skipped lines 8-9; taken as row labels: 'when', 'remarks'" in summary


@pytest.mark.parametrize(
    ("text", "message", "option"),
    [
        (CLEAN.replace("4.5,7", "x,7"), "line 5: column 'b' holds 'x'", "--missing=x"),
        (CLEAN + "1,2\n1,2,3\n", "line 7: most rows have 3 cells", "--lines 1 6"),
        (CLEAN + CLEAN, "line 7: column 'Zürich' holds", "--lines 1 6"),
        (CLEAN.replace("-2.25", "-999"), "line 3: column 'Zürich' holds -999", "--missing=-999"),
        (CLEAN.replace("1234.5", "9999"), "line 4: column 'b' holds 9999", "--missing NA"),
        ("400.5,410.5,420.5\n" + "1.5,2,3\n2,1,5\n4,3,1\n", "line 1: these", "--header"),
        ("1,2,3\n4,5,6\n7,8,1\n", "line 1: these numbers", "--no-header"),
        ('a,b\n"1,234","2,345"\n"3,456","1,111"\n', "line 2: the mark", "--decimal ."),
        ("a;b\n1.234;987\n1.500;850\n", "line 2: the mark in '1.234'", "--decimal ,"),
        (CLEAN.replace(",", "~"), "no table", "--separator ~"),
        (DATED.to_csv().replace("c c", "b"), "line 1: .*duplicate labels: 'b'", "--nodes rows"),
        (TABLE.assign(d=np.nan).to_csv(index=False), "only gaps", "--drop d"),
        ("a,a,c,d\nm,kg,s,K\n1,2,3,4\n2,5,1,1\n", "duplicate labels: 'a'", ""),
        ("1.5x,2.5,0.1,7.3\n1.1,2.2,3.5,1\n1.7,2,3.1,2\n", "line 1: column '0' holds '1.5x'", ""),
        (CLEAN.replace("4.0,", '"4.0,'), "line 5: ", ""),
        (CLEAN.replace("-2.25", "inf"), "has infinity in column 'Zürich'", ""),
        ("", "no table", ""),
        ("\0\1\2\3" * 50, "not text", ""),
    ],
)
def test_an_error_is_one_line_and_names_the_option(text, message, option, tmp_path, capsys):
    (path := tmp_path / "t.csv").write_text(text, "utf-8")
    (tmp_path / "out.csv").write_text("old")
    status, out, err = run(capsys, "log_degree", path, "--output", tmp_path / "out.csv")
    assert (status, out, err.count("\n")) == (1, "", 1)
    assert re.search(f"t.csv.*{message}.*{option.partition(' ')[0]}", err)
    assert (tmp_path / "out.csv").read_text() == "old"
    assert not option or run(capsys, "log_degree", path, *option.split())[0] == 0


@pytest.mark.parametrize(
    ("option", "text", "message"),
    [
        ("--weights", STEPS.to_csv().replace("1.5", "x", 1), "line 2: column '=1\\+1' holds 'x'"),
        ("--weights", STEPS[:4].to_csv(), "4 x 5"),
        ("--weights", STEPS.to_csv().replace("007", "Chur"), "not nodes: 'Chur'"),
        ("--edges", "source,target\nZürich,007\nChur,007\n", "line 3: 'Chur' is not a node"),
        ("--positions", "name,lat,lon\nZürich,47°N,8.5\n007,1,2\n", "line 2: column 'lat'"),
        ("--positions", "name,x,y\nZürich,47,8.5\n007,1,2\n", "no row for the nodes 'St. Gallen'"),
    ],
)
def test_errors_name_the_side_file(option, text, message, tmp_path, capsys):
    X.to_csv(tmp_path / "x.csv", index=False)
    (tmp_path / "side.csv").write_text(text, "utf-8")
    recipe = "covariance_selection" if option == "--edges" else "graphical_lasso"
    options = [option, tmp_path / "side.csv", "--plot", tmp_path / "p.png"]
    status, _, err = run(capsys, recipe, tmp_path / "x.csv", *options)
    assert status == 1
    assert re.search(f"side.csv.*{message}", err)
    assert "--drop" not in err


def test_templates_and_their_eigenvalues(tmp_path, capsys):
    eigenvalues, vectors = np.linalg.eigh(X.cov())
    pd.DataFrame(vectors, NODES).to_csv(tmp_path / "v.csv")
    pd.Series(eigenvalues, name="value").to_csv(tmp_path / "w.csv")
    options = ["--templates", tmp_path / "v.csv", "--eigenvalues", tmp_path / "w.csv"]
    expected = gc.recipes.spectral_templates(
        templates=pd.DataFrame(vectors, NODES), eigenvalues=eigenvalues
    )
    assert_same_graph(run(capsys, "spectral_templates", *options)[1], expected)


def test_a_real_file_with_semicolons_and_sentinels(real_data):
    table = read(real_data / "raw/AirQualityUCI.csv", missing=["-200"])
    assert table.shape == (9357, 13)
    assert table.iloc[0, [0, 12]].tolist() == [2.6, 0.7578]
    assert table.min().min() > -200


@pytest.mark.parametrize(
    ("name", "hint", "options", "summary"),
    [
        ("10_Industry_Portfolios.CSV", "line 1162.*--lines", "--lines 1 1160", "^10 nodes"),
        ("AirQualityUCI.csv", "--missing=-200", "--missing=-200 --standardize", "^13 nodes"),
        ("RADOMEH_HACKATON_22113006.txt", "--drop t_10", None, "'numer_sta', 'date', 'date_ins"),
        ("real_data_meteo.xlsx", "--nodes rows", "--nodes rows", "^88 nodes.*'Altitude'"),
    ],
)
def test_untouched_files_name_the_option_that_settles_them(
    real_data, name, hint, options, summary, capsys
):
    status, _, error = run(capsys, "log_degree", real_data / "raw" / name)
    assert status == 1
    assert re.search(hint, error)
    options = options or error.partition("pass ")[2]
    assert re.search(
        summary, run(capsys, "log_degree", real_data / "raw" / name, *options.split())[2]
    )


def lagged_pair(m=900):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(m, 3)), columns=list("abc"))
    table["b"] = 0.9 * table["a"].shift(fill_value=0) + 0.1 * table["b"]
    return table


@pytest.mark.parametrize("form", ["csv", "dated", "xlsx", "by row"])
def test_rows_of_empty_cells_keep_their_place_in_time(form, tmp_path, capsys):
    table, path, options = lagged_pair(), tmp_path / "t.csv", ["--alpha=0.01", "--order=1"]
    if form == "dated":
        table.insert(0, "day", pd.date_range("2020", periods=len(table)))
    table.iloc[1::3] = None
    if form == "xlsx":
        table.to_excel(path := tmp_path / "t.xlsx", index=False)
    elif form == "by row":
        table.T.to_csv(path, header=False)
        options += ["--nodes=rows", "--no-header"]
    else:
        table.to_csv(path, index=False)
    _, out, summary = run(capsys, "causal_graph_process", path, *options)
    weights = pd.read_csv(io.StringIO(out)).set_index(["source", "target"]).weight
    assert weights["a", "b"] == pytest.approx(0.9, abs=0.03)
    assert "took 300 empty" in summary
    out = run(capsys, "causal_graph_process", path, *options, "--empty-rows=skip")[1]
    assert_same_graph(
        out, gc.recipes.causal_graph_process(table[list("abc")].dropna(), alpha=0.01, order=1)
    )


def test_an_empty_row_between_consecutive_dates_is_no_gap(tmp_path):
    text = DATED.to_csv().replace("\n2020-01-03", "\n,,,\n2020-01-03")
    np.testing.assert_array_equal(read_text(text, tmp_path, empty_rows="gaps"), DATED)


@pytest.mark.parametrize("form", [None, "%d.%m.%Y %H:%M %z"])
def test_dates_may_change_their_offset(form, tmp_path, capsys):
    days = pd.date_range("2024-03-01", "2024-04-30", tz="Europe/Zurich")
    table, path = lagged_pair(len(days)).set_axis(days), tmp_path / "t.csv"
    table.to_csv(path, date_format=form)
    out = run(capsys, "time_varying", path, "--window=MS", "--k=1")[1]
    expected = gc.recipes.time_varying(table, window="MS", k=1).solve().edges()
    np.testing.assert_allclose(pd.read_csv(io.StringIO(out)).weight, expected.weight)
    table[::-1].to_csv(path, date_format=form)
    assert "not in order" in run(capsys, "causal_graph_process", path)[2]


def workbook(folder, table, *changes):
    """Save a workbook, with some replacements in its XML."""
    table.to_excel(plain := folder / "plain.xlsx", index=False)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(folder / "t.xlsx", "w") as new:
        for name in old.namelist():
            text = old.read(name).decode()
            for pattern, replacement in changes:
                text = re.sub(pattern, replacement, text)
            new.writestr(name, text)
    return folder / "t.xlsx"


def test_formulas_count_by_their_saved_values(tmp_path):
    table = TABLE.astype(object)
    table.iloc[1, 1], table.iloc[3, 2] = '=""', "=3+4"
    with pytest.raises(gc.InputError, match="line 3: column 'b' holds a formula whose value"):
        read(workbook(tmp_path, table))
    saved = (r"(3\+4</f>)<v.*?</c>", r"\1<v>7</v></c>"), ('r="B3"', 'r="B3" t="str"')
    pd.testing.assert_frame_equal(read(workbook(tmp_path, table, *saved)), TABLE)
    unused = workbook(tmp_path, TABLE.assign(d="=A2"))
    pd.testing.assert_frame_equal(read(unused, drop=["d"]), TABLE)


STRICT = [
    ("schemas.openxmlformats.org/spreadsheetml/2006", "purl.oclc.org/ooxml/spreadsheetml"),
    ("schemas.openxmlformats.org/officeDocument/2006", "purl.oclc.org/ooxml/officeDocument"),
]


@pytest.mark.parametrize(
    ("changes", "message"),
    [([("<fill>.*?</fill>", "<fill/>")], "not a workbook that can"), (STRICT, "Strict Open XML")],
)
def test_a_workbook_that_openpyxl_cannot_read_names_a_remedy(changes, message, tmp_path):
    with pytest.raises(gc.InputError, match=f"{message}.*as CSV"):
        read(workbook(tmp_path, TABLE, *changes))
