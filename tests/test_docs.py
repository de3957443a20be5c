"""The Python blocks of each page, and each script in problems/, run as written."""

import re
import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.S | re.M)


PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))] if blocks(page)]


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_page_runs(page):
    exec("\n".join(blocks(page)), {})


def test_the_huber_atom_of_the_docs_matches_plain_cvxpy():
    import cvxpy as cp

    from .plain import Graph, solved

    page = {}
    exec("\n".join(blocks(ROOT / "docs/extending.md")), page)
    g, X = Graph(12), page["X"]
    cost = 0.1 * cp.trace(X @ g.L @ X.T) - cp.sum(cp.log(g.d)) + cp.sum(cp.huber(g.W, 0.1))
    assert page["graph"].objective == pytest.approx(solved(cost, g.constraints))


@pytest.mark.parametrize("script", sorted(ROOT.glob("problems/*.py")), ids=lambda path: path.name)
def test_script_runs_and_its_claims_hold(script, capsys):
    runpy.run_path(str(script), run_name="__main__")
    assert capsys.readouterr().out
