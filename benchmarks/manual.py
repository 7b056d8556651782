"""Print fresh tables for docs/performance.md. `--write` also updates it and its chart."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from pathlib import Path

from benchmarks import chart, first_calls
from benchmarks.harness import Result, markdown
from benchmarks.suites import run

DOCS = Path(__file__).parents[1] / "docs"

# For each table, the names of its cases at each size.
FUNCTIONS = {10**7: r"\(headline\)"}
REPORTS = {
    10**3: "^command, csv|^cold start|against classification_report alone",
    10**6: "^command, csv|10,000 updates|logits a row|masks",
    10**7: "^command|against ROC AUC alone",
}
WEAKEST = {
    10**3: r"^evaluate, (regression|scores, (clusters|costs))|^ndcg_score\(",
    10**6: r"^evaluate, regression|^mean_absolute_error\(\) on (lists|strided)|^auc|^d2_tweedie",
}


def _measured(names: dict[int, str]) -> list[Result]:
    return [result for rows, pattern in names.items() for result in run(pattern, rows)]


def tables(write: bool) -> Iterator[str]:
    functions = _measured(FUNCTIONS)
    if write:
        chart.draw(functions, DOCS / "images" / "speed.png")
    yield markdown(functions)
    yield markdown(_measured(REPORTS))
    yield first_calls.first_calls()
    yield first_calls.runs()
    yield markdown(_measured(WEAKEST))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.manual", description=__doc__)
    parser.add_argument("--write", action="store_true")
    write, page = parser.parse_args().write, DOCS / "performance.md"
    for place, table in enumerate(tables(write)):
        print(table, end="\n\n", flush=True)
        if write:
            text = page.read_text(encoding="utf-8")
            old = list(re.finditer(r"(^\|.*\n)+", text, re.MULTILINE))[place]
            page.write_text(f"{text[: old.start()]}{table}\n{text[old.end() :]}", encoding="utf-8")


if __name__ == "__main__":
    main()
