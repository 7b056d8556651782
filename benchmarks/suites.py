"""All the cases of repeated calls."""

from __future__ import annotations

import re
import sys

from benchmarks import command, functions, headline, kinds, networks, reports
from benchmarks.harness import Result, measure

SUITES = (headline, functions, kinds, reports, networks, command)
"""The `cases` of each takes a number of rows, and yields those that apply at that size."""


def run(pattern: str, rows: int) -> list[Result]:
    """Measure the cases whose names match a regular expression."""
    results = []
    for case in (case for suite in SUITES for case in suite.cases(rows)):
        if re.search(pattern, case.name):
            print(f"{case.name}, {case.rows:,} rows", file=sys.stderr)
            results.append(measure(case))
    return results
