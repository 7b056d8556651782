"""`fourfold report` as a whole process, against the scripts that people write for its metrics."""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import data
from benchmarks.harness import Case

PANDAS = """
import sys, pandas as pd
from sklearn import metrics as m
read = pd.read_csv if sys.argv[1].endswith("csv") else pd.read_parquet
rows = read(sys.argv[1])
y, p, s = rows.label == "fraud", rows.pred == "fraud", rows.score
m.confusion_matrix(y, p), m.precision_recall_fscore_support(y, p), m.matthews_corrcoef(y, p)
m.average_precision_score(y, s), m.log_loss(y, s), m.brier_score_loss(y, s)
print(m.roc_auc_score(y, s))
"""
POLARS = """
import sys, polars as pl
from rapidstats import metrics as m
scan = pl.scan_csv if sys.argv[1].endswith("csv") else pl.scan_parquet
rows = scan(sys.argv[1]).select(y=pl.col.label == "fraud", p=pl.col.pred == "fraud", s="score")
y, p, s = rows.collect().get_columns()
m.confusion_matrix(y, p), m.average_precision(y, s), m.brier_loss(y, s)
pl.select(pl.when(y).then(s).otherwise(1 - s).log().mean())
print(m.roc_auc(y, s))
"""
_FOLDER = tempfile.TemporaryDirectory(prefix="fourfold-benchmark-")


@cache
def predictions(rows: int, suffix: str) -> Path:
    """A file of an id, two text labels and a score."""
    truth, score = data.scores(rows)
    names, path = pl.Series(["ok", "fraud"]), Path(_FOLDER.name, f"{rows}.{suffix}")
    labels = {"label": names.gather(truth), "pred": names.gather((score >= 0.5).astype(int))}
    frame = pl.DataFrame({"id": np.arange(rows), **labels, "score": score})
    (frame.write_csv if suffix == "csv" else frame.write_parquet)(path)
    return path


def python(*words: object) -> str:
    command = [sys.executable, *map(str, words)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _command(path: Path) -> float:
    text = python("-m", "fourfold", "report", path, "--positive", "fraud", "--format", "json")
    return next(row["value"] for row in json.loads(text)["metrics"] if row["metric"] == "roc_auc")


def _script(source: str, path: Path) -> float:
    return float(python("-c", source, path))


def cases(rows: int) -> Iterator[Case]:
    rows = 2_000 if rows == 1_000 else rows
    targets = {(2_000, "csv"): (2, 1), (10**7, "csv"): (8, 1.5), (10**7, "parquet"): (12, 2)}
    for suffix in ("csv", "parquet"):
        target, peer_target = targets.get((rows, suffix), (3, None))
        yield Case(
            f"command, {suffix}",
            rows,
            _command,
            partial(_script, PANDAS),
            lambda suffix=suffix: [predictions(rows, suffix)],
            peers={"Polars + rapidstats": partial(_script, POLARS)}
            if find_spec("rapidstats")
            else {},
            target=target,
            peer_target=peer_target,
        )
    if rows == 2_000:
        cold = "from {} import f1_score; print(f1_score([0, 1] * 500, [1] * 1000))"
        calls = [
            lambda m=m: float(python("-c", cold.format(m)))
            for m in ("fourfold.metrics", "sklearn.metrics")
        ]
        yield Case("cold start: import, then f1_score", 1_000, *calls, target=4)
