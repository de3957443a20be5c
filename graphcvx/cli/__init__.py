"""The command line: ``graphcvx run RECIPE [FILE ...]`` and ``graphcvx list``."""

from __future__ import annotations

import atexit
import gc
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from .. import recipes
from ..errors import GraphCVXError
from .options import headline, parse
from .run import run, standard_output


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit status."""
    try:
        with _rare_collections(), warnings.catch_warnings():
            warnings.showwarning = lambda message, *_: _say(str(message))
            arguments = parse(sys.argv[1:] if argv is None else argv)
            if arguments.recipe:
                run(arguments)
            else:
                with standard_output() as stream:
                    for name in recipes.__all__:
                        print(f"{name:<24}{headline(getattr(recipes, name))}", file=stream)
    except OSError as error:
        _say(f"error: {f'{error.filename}: {error.strerror}.' if error.filename else error}")
    except GraphCVXError as error:
        _say(f"error: {error}")
    except MemoryError:
        _say("error: out of memory. Use fewer nodes, or a machine with more memory.")
    except KeyboardInterrupt:
        _say("interrupted.")
        return 130
    else:
        return 0
    return 1


def _say(message: str) -> None:
    print("graphcvx:", *message.split(), file=sys.stderr)


@contextmanager
def _rare_collections() -> Iterator[None]:
    """Collect garbage less often. Collections during imports and at exit add 40% to a run."""
    usual = gc.get_threshold()
    gc.set_threshold(500_000)
    atexit.register(gc.freeze)
    try:
        yield
    finally:
        gc.set_threshold(*usual)
