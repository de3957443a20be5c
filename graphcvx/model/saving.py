"""Writes results in standard formats."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from ..data.labels import unique_labels
from ..errors import InputError

if TYPE_CHECKING:
    from .result import Result

FORMATS = (".csv", ".graphml", ".mtx")
# Text that a spreadsheet would run as a formula, and characters that XML cannot hold.
_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?!\d+\.?\d*$)|[\t\r]")
_NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COMMENT_WIDTH = 1000  # a line of Matrix Market ends at 1,024 characters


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
            _write_graphml(result, draft)
        else:
            from scipy.io import mmwrite

            with draft.open("wb") as binary:
                symmetry = "general" if result.directed else "symmetric"
                names = json.dumps([str(node) for node in result.nodes])
                starts = range(0, len(names), _COMMENT_WIDTH)
                comment = "\n".join(f" nodes: {names[k : k + _COMMENT_WIDTH]}" for k in starts)
                mmwrite(binary, result.adjacency, comment, symmetry=symmetry)


def _write_graphml(result: Result, path: Path) -> None:
    import networkx as nx

    graph = result.to_networkx()
    ids = {node: _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], str(node)) for node in graph}
    unique_labels(ids.values(), "Written as text, the graph")
    nx.write_graphml(nx.relabel_nodes(graph, ids), path)


def write_csv(result: Result, stream: TextIO) -> None:
    """Write the edge list, with weights in full precision."""
    edges, as_cell = result.edges(), lru_cache(maxsize=None)(_as_cell)
    columns = [map(repr if name == "weight" else as_cell, edges[name].tolist()) for name in edges]
    stream.write(",".join(edges.columns) + "\n")
    stream.writelines(",".join(cells) + "\n" for cells in zip(*columns, strict=True))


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


def _as_cell(label: Any) -> str:
    """Quote a label, and keep a spreadsheet from running it as a formula."""
    text = f"'{label}" if isinstance(label, str) and _FORMULA.match(label) else str(label)
    # The csv module of Python 3.11 leaves a carriage return bare, where it would start a new row.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[,"\r\n]', text) else text
