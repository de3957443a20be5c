"""Each lesson runs in a fresh kernel, and is stored with its figures."""

import nbformat
import pytest

from notebooks.refresh import LESSONS, executed


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", [])]


def n_figures(notebook):
    return sum("image/png" in output.get("data", {}) for output in outputs(notebook))


@pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)
def test_lesson_runs_without_warnings_and_draws_its_stored_figures(lesson):
    fresh = executed(lesson)
    assert not [o.text for o in outputs(fresh) if "Warning" in o.get("text", "")]
    assert n_figures(fresh) == n_figures(nbformat.read(lesson, as_version=4)) >= 4
