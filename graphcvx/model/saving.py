"""Writes results in standard formats."""

from __future__ import annotations

import csv
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ..errors import InputError

if TYPE_CHECKING:
    from .result import Result

FORMATS = (".csv", ".graphml", ".mtx")
_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?!\d+\.?\d*$)|[\t\r]")


def save(result: Result, path: str | os.PathLike[str]) -> None:
    """Write ``result`` in the format that the extension names."""
    suffix = checked_suffix(path, FORMATS)
    if suffix != ".csv" and result.graphs[0] is not result:
        result = result.side_by_side()
    with replacing(path) as draft:
        if suffix == ".csv":
            with draft.open("w", newline="", encoding="utf-8") as stream:
                write_csv(result, stream)
        elif suffix == ".graphml":
            import networkx as nx

            nx.write_graphml(result.to_networkx(), draft)
        else:
            from scipy.io import mmwrite

            with draft.open("wb") as binary:
                symmetry = "general" if result.directed else "symmetric"
                names = json.dumps([str(node) for node in result.nodes])
                mmwrite(binary, result.adjacency, f" nodes: {names}", symmetry=symmetry)


def write_csv(result: Result, stream: TextIO) -> None:
    """Write the edge list, with weights in full precision."""
    edges = result.edges()
    labels = [*result.keys, *(label for graph in result.graphs for label in graph.nodes)]
    as_text = {label: _as_text(label) for label in labels}
    columns = [
        edges[name].tolist() if name == "weight" else map(as_text.get, edges[name].tolist())
        for name in edges
    ]
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(edges.columns)
    writer.writerows(zip(*columns, strict=True))


def checked_suffix(path: str | os.PathLike[str], known: Any) -> str:
    """Return the extension of a file that can be written."""
    target = Path(path)
    if target.suffix.lower() not in known:
        raise InputError(f"Cannot write {target}: its extension must be one of {', '.join(known)}.")
    folder = target.resolve().parent
    for is_wrong, cause in (
        (target.is_dir(), "it is a folder"),
        (not folder.is_dir(), f"there is no folder {target.parent}"),
        (not os.access(folder, os.W_OK), "its folder is read-only"),
        (target.exists() and not os.access(target, os.W_OK), "it is read-only"),
    ):
        if is_wrong:
            raise InputError(f"Cannot write {target}: {cause}.")
    return target.suffix.lower()


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft file that takes the place of ``path`` only once it is complete."""
    target = Path(path).resolve()
    draft = target.with_name(f".graphcvx-{os.urandom(4).hex()}{Path(path).suffix}")
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:  # such as a full disk; the draft's name would mean nothing
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        draft.unlink(missing_ok=True)


def _as_text(label: Any) -> Any:
    """Keep a spreadsheet from running a label as a formula."""
    return f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else label
