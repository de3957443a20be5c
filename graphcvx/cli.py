"""The command line: ``graphcvx run RECIPE [FILE]`` and ``graphcvx list``."""

from __future__ import annotations

import argparse
import inspect
import io
import os
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from . import __version__, datasets, recipes
from .data.tables import Layout, Table, read_edge_list
from .errors import GraphCVXError, InputError
from .model import saving

_TYPES: dict[str, Callable[[str], Any]] = {"float": float, "int": int, "str": str, "Any": Path}
_STATISTICS = ("covariance", "squared_distances", "templates", "graph")  # they stand for the data
_PICTURES = (".png", ".svg", ".pdf", ".jpg")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"graphcvx: error: {message}. See {self.prog} --help.\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: print(
                f"graphcvx: {message}", file=sys.stderr
            )
            arguments.command(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (GraphCVXError, OSError) as error:
        print("graphcvx: error:", *str(error).split(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _list(arguments: argparse.Namespace) -> None:
    for name in recipes.__all__:
        print(f"{name:<24}{_headline(getattr(recipes, name))}")


def _run(arguments: argparse.Namespace) -> None:
    given = vars(arguments)
    data_name, *names = inspect.signature(arguments.recipe).parameters
    options = {name: given[name] for name in names if given.get(name) is not None}
    files = {data_name: arguments.file} if arguments.file else {}
    files |= {name: value for name, value in options.items() if isinstance(value, Path)}
    _check_outputs(arguments, [*files.values(), *filter(None, [arguments.positions])])

    layout = Layout(**{field.name: given[field.name] for field in fields(Layout)})
    notes, positions, labels = [], None, []
    by_row = options.get("nodes") == "rows" or data_name == "points"
    if not files.keys() & {data_name, *_STATISTICS}:
        weather = datasets.us_temperatures()
        options[data_name] = weather.signals.T if by_row else weather.signals
        positions, notes = weather.coordinates, ["data: NOAA GHCN-Daily temperatures, 2025"]
        labels = list(weather.signals)
    for name, path in sorted(files.items(), key=lambda item: item[0] == "edges"):
        # What concerns particular columns and lines is about the main file.
        own = layout if name in (data_name, *_STATISTICS) else replace(layout, drop=(), lines=None)
        if name == "edges" and (pairs := read_edge_list(path, own, labels)) is not None:
            options[name] = pairs
            continue
        table = Table(path, own)
        if name == data_name and not by_row:
            table.require_node_columns()
        options[name] = table.frame
        labels += list(table.frame.index if by_row else table.frame)
        notes += table.notes
    if arguments.positions:
        positions = Table(arguments.positions, Layout(labels=1, encoding=layout.encoding)).frame

    problem = arguments.recipe(**options)
    graph = problem.solve(arguments.solver, arguments.tol, time_limit=arguments.time_limit)
    if arguments.output:
        graph.save(arguments.output)
    else:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        saving.write_csv(graph, sys.stdout)
    if arguments.plot:
        from .display.graph import save_picture

        save_picture(graph, positions, arguments.plot)
    print("; ".join([graph.summary(), *notes]), file=sys.stderr)


def _check_outputs(arguments: argparse.Namespace, inputs: list[Path]) -> None:
    """Refuse, before any work is done, outputs that cannot be written or would destroy an input."""
    for path, formats in ((arguments.output, saving.FORMATS), (arguments.plot, _PICTURES)):
        if path is not None:
            saving.checked_suffix(path, formats)
            if path.exists() and any(path.samefile(source) for source in inputs):
                raise InputError(f"{path} is an input, and would be lost. Choose another name.")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="graphcvx", description="Learn graphs from data by convex optimisation.")
    parser.add_argument("--version", action="version", version=f"graphcvx {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    commands.add_parser("list", help="name the recipes").set_defaults(command=_list)
    run = commands.add_parser("run", help="learn a graph and write its edges")
    choices = run.add_subparsers(required=True, metavar="RECIPE")
    for name in recipes.__all__:
        recipe = getattr(recipes, name)
        line = _headline(recipe)
        one = choices.add_parser(name, help=line, description=line, allow_abbrev=False)
        one.set_defaults(command=_run, recipe=recipe)
        _add_recipe_options(one, recipe)
        _add_common_options(one)
    return parser


def _add_recipe_options(parser: argparse.ArgumentParser, recipe: Callable[..., Any]) -> None:
    """Make an option of each parameter, typed by its annotation and explained by its docstring."""
    group = parser.add_argument_group("the model")
    for parameter in list(inspect.signature(recipe).parameters.values())[1:]:
        entry = rf"^(?:\w+, )*{parameter.name}\b.*\n((?:    .*\n)+)"
        found = re.search(entry, (inspect.getdoc(recipe) or "").partition("Parameters\n")[2], re.M)
        text = " ".join(found[1].split()).replace("%", "%%").replace("`", "") if found else None
        flag, kind = f"--{parameter.name.replace('_', '-')}", parameter.annotation.split(" | ")[0]
        if kind == "bool":
            group.add_argument(flag, action=argparse.BooleanOptionalAction, help=text)
        elif kind == "Sequence[float]":
            group.add_argument(flag, type=float, nargs="+", help=text)
        elif parameter.annotation.startswith(("int | str", "float | str")):
            group.add_argument(flag, type=partial(_number_or_text, _TYPES[kind]), help=text)
        elif kind in _TYPES and parameter.kind != parameter.VAR_KEYWORD:
            metavar, is_needed = (
                "FILE" if kind == "Any" else None,
                parameter.default is parameter.empty,
            )
            group.add_argument(
                flag, type=_TYPES[kind], help=text, metavar=metavar, required=is_needed
            )


def _number_or_text(kind: Callable[[str], Any], text: str) -> Any:
    try:
        return kind(text)
    except ValueError:
        return text


def _add_common_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        nargs="?",
        type=Path,
        metavar="FILE",
        help="a text table or .xlsx workbook (default: US temperatures)",
    )
    add = parser.add_argument_group("output").add_argument
    add(
        "--output",
        "-o",
        type=Path,
        metavar="FILE",
        help=".csv, .graphml or .mtx (default: CSV on standard output)",
    )
    add("--plot", type=Path, metavar="FILE", help=f"a picture: {', '.join(_PICTURES)}")
    add(
        "--positions",
        type=Path,
        metavar="FILE",
        help="for --plot: a table of node, x, y (or longitude, latitude)",
    )
    add = parser.add_argument_group("solving").add_argument
    add("--solver", default="auto", help="force a solver, such as cvxpy")
    add("--tol", type=float, default=1e-6, help="the largest acceptable gap")
    add("--time-limit", type=float, metavar="SECONDS", help="stop after this long")
    add = parser.add_argument_group("reading FILE, where it is ambiguous").add_argument
    add("--header", action=argparse.BooleanOptionalAction, help="whether the first row holds names")
    add("--labels", type=int, metavar="N", help="how many leading columns label the rows")
    add(
        "--drop",
        action="append",
        default=[],
        metavar="COLUMN",
        help="a column to leave out; may be repeated",
    )
    add(
        "--missing",
        action="append",
        default=[],
        metavar="TEXT",
        help="a value that marks a gap; may be repeated",
    )
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark, . or ,")
    add("--encoding", help="the text encoding, if not UTF-8")
    add(
        "--lines",
        type=int,
        nargs=2,
        metavar=("FIRST", "LAST"),
        help="the lines of one table among several",
    )
    add("--sheet", help="the sheet of a workbook")


def _headline(recipe: Callable[..., Any]) -> str:
    return (recipe.__doc__ or "").partition("\n")[0]
