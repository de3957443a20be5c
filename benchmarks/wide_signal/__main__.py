"""Times the cases, and prints a Markdown table."""

import sys
import time
import tracemalloc
import warnings
from itertools import product

import numpy as np

from . import filters, learning  # noqa: F401  (they fill the table)
from .table import CASES, Input

DIMENSIONS, REPEAT_FOR_SECONDS = (2, 10), 0.06


def timed(call):
    """Return the answer and the least time."""
    times = []
    while sum(times) < REPEAT_FOR_SECONDS or len(times) < (3 if sum(times) < 0.3 else 2):
        started = time.perf_counter()
        answer = call()
        times.append(time.perf_counter() - started)
    return answer, min(times)


def megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def row(title, case, sizes):
    """Return a line of the table, and whether ours was always at least as accurate."""
    times, ratios, fastest, peaks, is_accurate = [], [], set(), [], True
    for n in sizes:
        pairs = []
        for dimension in DIMENSIONS:
            match = case(Input.of(n, dimension))
            answer, seconds = timed(match.ours)
            runs = {name: timed(peer) for name, peer in match.peers.items()}
            name = min(runs, key=lambda name: runs[name][1])
            fastest.add(name)
            is_accurate &= match.is_as_accurate(answer, runs[name][0])
            pairs.append((seconds, runs[name][1] / seconds))
            if n == sizes[-1]:
                peaks.append([megabytes(match.ours), megabytes(match.peers[name])])
        times.append(f"{1000 * max(seconds for seconds, _ in pairs):.3g}")
        ratios.append(" / ".join(f"{r:.0f}" if r >= 10 else f"{r:.2f}" for _, r in pairs))
    peers = ", ".join(sorted(fastest)) + ("" if is_accurate else "; LESS ACCURATE")
    memory = " / ".join(f"{peak:.1f}" for peak in np.max(peaks, axis=0))
    cells = [title, ", ".join(f"{n:,}" for n in sizes), *times, *ratios, peers, memory]
    return f"| {' | '.join(cells)} |", is_accurate


def main():
    warnings.simplefilter("ignore")
    print("| Function | Nodes | ms | ms | ms | Ratio | Ratio | Ratio | Fastest peer | MB |")
    print("|---|---" + "|--:" * 6 + "|---|--:|")
    all_accurate = True
    for title, (case, sizes) in CASES.items():
        if not sys.argv[1:] or any(word in title for word in sys.argv[1:]):
            for n, dimension in product(sizes[:2], DIMENSIONS):  # loads the kernels
                case(Input.of(n, dimension)).ours()
            line, is_accurate = row(title, case, sizes)
            print(line, flush=True)
            all_accurate &= is_accurate
    return 0 if all_accurate else 1


if __name__ == "__main__":
    raise SystemExit(main())
