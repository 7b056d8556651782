"""Time fourfold. Exits with 1 if an answer differs from scikit-learn's or a peer's."""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import asdict
from pathlib import Path

from benchmarks.harness import markdown, summary, worst_first
from benchmarks.suites import run


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("filter", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--sizes", nargs="+", type=float, default=[1e3, 1e6, 1e7], metavar="ROWS")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the results here")
    options = parser.parse_args()
    results = [result for rows in options.sizes for result in run(options.filter, int(rows))]
    print(markdown(results), summary(results), sep="\n\n")
    if options.json:
        records = [asdict(r) | {"ratio": r.ratio, "missed": r.missed} for r in worst_first(results)]
        options.json.write_text(json.dumps(records, indent=1) + "\n")
    return int(any(result.disagree for result in results))


if __name__ == "__main__":
    sys.exit(main())
