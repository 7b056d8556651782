"""Strict mypy catches mistakes in the middle of the code, where `Any` would let them through."""

import subprocess
import sys
from pathlib import Path

import pytest

PLANTED = """
import fourfold
from fourfold.inputs.request import Request
from fourfold.formulas.label_metrics import metric
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.tallies.setup import Options
from fourfold.rows.batch import Role
from fourfold.rows.checked import Checked
from fourfold.tasks import regression

@metric(title="", needs=(), formula="", use="", misleads="", raet=True)
def slip(counts: object) -> float:
    return 0.0

def slips(subject: ModelEvaluation, rows: Checked, options: Options) -> bool:
    subject.estimators["f1"].estimat()
    rows.labels(Role("by")).codez
    rows.numbers(Role("wieght")).shaep
    return options.task == "binry"

def findings() -> object:
    regression.Biassed(1.0, None)
    return regression.Biased(bais=1.0, share_of_total=None).share_of_totl

def calls(request: Request) -> object:
    fourfold.evaluate([0], [0], clustre="id")
    fourfold.compare({}, treshold=0.5)
    fourfold.Evaluator("binary", labls=[0]).update([0], logts=[0.5]).report(confidense=0.9)
    return request.mistaeks
"""


def test_planted_mistakes_are_caught(tmp_path):
    pytest.importorskip("mypy")
    (tmp_path / "planted.py").write_text(PLANTED)
    words = [sys.executable, "-m", "mypy", "src", tmp_path / "planted.py"]
    done = subprocess.run(words, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    errors = "\n".join(line for line in done.stdout.splitlines() if "planted.py" in line)
    slips = "raet estimat codez wieght shaep binry clustre treshold labls logts confidense mistaeks"
    slips += " Biassed bais share_of_totl"
    assert [slip for slip in slips.split() if slip not in errors] == []
