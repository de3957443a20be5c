"""``graphcvx run``: from the options to the written graph."""

from __future__ import annotations

import inspect
import io
import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from ..errors import GraphCVXError, InputError
from ..model import saving
from ..model.result import Result
from .arguments import Arguments
from .options import PICTURES, flag


def run(given: Namespace) -> None:
    arguments = Arguments(given)
    _check_outputs(given, arguments.paths)
    arguments.read()
    try:
        problem = given.recipe(**arguments.values)
        graph = problem.solve(given.solver, given.tol, time_limit=given.time_limit)
        _write(graph, given, arguments)
    except GraphCVXError as error:
        names = [*inspect.signature(given.recipe).parameters, "solver", "tol", "time_limit"]
        message = _in_command_line_terms(str(error), names[1:], arguments.files)
        notes = f" ({'; '.join(arguments.notes)})" * bool(arguments.notes)
        raise GraphCVXError(message + notes * isinstance(error, InputError)) from None
    print(*"; ".join([graph.summary(), *arguments.notes]).split(), file=sys.stderr)


def _write(graph: Result, given: Namespace, arguments: Arguments) -> None:
    try:
        if given.output:
            graph.save(given.output)
        else:
            with standard_output() as stream:
                saving.write_csv(graph, stream)
    except BrokenPipeError:  # a reader such as head has had enough, but the picture is wanted
        _draw(graph, given, arguments)
        raise
    _draw(graph, given, arguments)


def _draw(graph: Result, given: Namespace, arguments: Arguments) -> None:
    if given.plot:
        from ..display.graph import save_picture

        save_picture(graph, arguments.positions(graph), given.plot)


@contextmanager
def standard_output() -> Iterator[TextIO]:
    """Yield it as UTF-8, and name it if it fails."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        yield sys.stdout
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or it fails again at exit
        raise OSError(error.errno, error.strerror, "standard output") from None


def _check_outputs(given: Namespace, inputs: list[Path]) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy an input."""
    if given.positions and not given.plot:
        raise InputError("--positions places the nodes in a picture. Pass --plot FILE too.")
    for path, formats in ((given.output, saving.FORMATS), (given.plot, PICTURES)):
        if path is not None:
            saving.checked_suffix(path, formats)
            if path.exists() and any(path.samefile(source) for source in inputs):
                raise InputError(f"{path} is an input, and would be lost. Choose another name.")


def _in_command_line_terms(
    message: str, options: Iterable[str], files: dict[str, list[Path]]
) -> str:
    """Turn a recipe's keywords into options, and the argument at fault into its file."""

    def as_option(found: re.Match[str]) -> str:
        name, value = found[1], found[2]
        if value in ("True", "False"):
            return flag(name if value == "True" else f"no_{name}")
        return f"{flag(name)} {value}".strip()

    message = re.sub(rf"(?<![\w(])({'|'.join(options)})=([\w\"'-]*)", as_option, message)
    name, _, rest = message.partition(" ")
    return f"{', '.join(map(str, files[name]))} {rest}" if name in files else message
