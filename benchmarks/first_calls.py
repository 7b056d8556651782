"""What a script sees: each library's first calls in a new process, with nothing compiled.

Both libraries have been imported by then. `python -m benchmarks.first_calls` times the most used
jobs; give it a regular expression for others, or `.` for all.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from benchmarks import functions, headline, reports
from benchmarks.harness import Case, milliseconds, table, times_faster

RUNS = "^(f1_score|roc_auc_score|mean_absolute_error) |^evaluate, (scores|regression)$"
USUAL = f"{RUNS}|^(confusion_matrix|log_loss) "
SIZES = (1_000, 300_000, 10_000_000)
_AMBITIOUS = ("f1_score", "confusion_matrix", "roc_auc_score", "log_loss")


def _cases(pattern: str, rows: int) -> Iterator[Case]:
    every = chain(headline.cases(rows), functions.cases(rows), reports.evaluate_cases(rows))
    return (case for case in every if re.search(pattern, case.name))


def _call_for(name: str, rows: int, side: str, seconds: float) -> list[float]:
    """In the new process: the time of each call, until some seconds have passed."""
    case = next(_cases(f"^{re.escape(name)}$", rows))
    call, inputs, times, spent = getattr(case, side), case.inputs(), [], 0.0
    warnings.simplefilter("ignore")
    while not times or spent < seconds:
        start = time.perf_counter()
        call(*inputs)
        times.append(time.perf_counter() - start)
        spent += times[-1]
    return times


def _new_process(case: Case, rows: int, side: str, seconds: float = 0) -> list[float]:
    code = "from benchmarks.first_calls import _call_for; "
    code += f"print(_call_for{case.name, rows, side, seconds})"
    with tempfile.TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        return json.loads(subprocess.check_output([sys.executable, "-c", code], env=env))


def first_calls(pattern: str = USUAL, sizes: Sequence[int] = SIZES, tries: int = 2) -> str:
    """A table of our time and how many times faster it is, the best of some processes."""
    lines: dict[str, list[str]] = {}
    for rows in sizes:
        for case in _cases(pattern, rows):
            print(f"first call: {case.name}, {rows:,} rows", file=sys.stderr)
            ours = min(_new_process(case, rows, "ours")[0] for _ in range(tries))
            theirs = _new_process(case, rows, "reference")[0]
            for _ in range(tries - 1 if theirs < 1 else 0):
                theirs = min(theirs, _new_process(case, rows, "reference")[0])
            target = 8 if case.title in _AMBITIOUS else 2
            cell = f"{milliseconds(ours)} ms, {times_faster(theirs / ours, target)}"
            lines.setdefault(case.title, []).append(cell)
    heads = ["First call: time, and times faster (target)", *(f"{n:,} rows" for n in sizes)]
    return table(heads, [[title, *cells] for title, cells in lines.items()])


def runs(pattern: str = RUNS, rows: int = 1_000_000, seconds: float = 10) -> str:
    """A table of how many times faster a run of calls is in total, wherever it is stopped."""
    lines = []
    for case in _cases(pattern, rows):
        print(f"run of calls: {case.name}, {rows:,} rows", file=sys.stderr)
        ours = np.array(_new_process(case, rows, "ours", seconds))
        first, *later = _new_process(case, rows, "reference", seconds / 4)
        spent = ours.cumsum()
        ratios = (first + np.median(later or first) * np.arange(len(ours))) / spent
        early = ratios[max(0, spent.searchsorted(0.1) - 1)]
        pace = np.median(later or first) / np.median(ours[spent.searchsorted(2) + 1 :][:20])
        totals = (times_faster(ratio, 1) for ratio in (early, ratios[-1], ratios.min()))
        lines.append([case.title, *totals, times_faster(pace, None)])
    heads = [f"Runs of calls on {rows:,} rows: times faster", "First 0.1 s", f"First {seconds:g} s"]
    return table([*heads, "At the worst moment", "A call after 2 s"], lines)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.first_calls", description=__doc__)
    parser.add_argument("filter", nargs="?", help="a regular expression for names")
    parser.add_argument("--sizes", nargs="+", type=float, default=SIZES, metavar="ROWS")
    parser.add_argument("--runs", action="store_true", help="time ten seconds of calls instead")
    options = parser.parse_args()
    sizes = list(map(int, options.sizes))
    if options.runs:
        print(*(runs(options.filter or RUNS, rows) for rows in sizes), sep="\n\n")
    else:
        print(first_calls(options.filter or USUAL, sizes))


if __name__ == "__main__":
    main()
