"""The options and columns of a state, as the newest version of the format names them."""

from __future__ import annotations

from typing import Any, get_args

from fourfold.columns.periods import Period
from fourfold.facts import Fact
from fourfold.formulas.declaration import Description, Need
from fourfold.formulas.user_metrics import stored
from fourfold.storage.forms import (
    FLAG,
    LABEL,
    LABELS,
    NAME,
    NUMBER,
    TEXT,
    WHOLE,
    Form,
    either,
    many,
    maybe,
    one_of,
    pairs,
    record,
    row,
)
from fourfold.tallies.setup import CostMatrix, Layout, ModelColumns, Options
from fourfold.tallies.slice_key import Cut
from fourfold.tasks import TASKS

_DESCRIPTION = record(
    "Description",
    Description,
    {
        "name": TEXT,
        "title": TEXT,
        "meaning": TEXT,
        "needs": many(one_of(*get_args(Need))),
        "best": one_of("high", "low", "zero"),
        "bounds": row(NUMBER, NUMBER),
        "rate": FLAG,
    },
)
_OWN_METRIC = Form(
    lambda metric: _DESCRIPTION.write(metric.description),
    lambda written: stored(_DESCRIPTION.read(written)),
)
OPTIONS = record(
    "Options",
    Options,
    {
        "task": one_of(*TASKS),
        "positive": LABEL,
        "labels": maybe(LABELS),
        "threshold": maybe(either(NUMBER, pairs(TEXT, NUMBER))),
        "missing": one_of("raise", "drop", "wrong"),
        "confidence": NUMBER,
        "min_precision": maybe(NUMBER),
        "min_recall": maybe(NUMBER),
        "memory": WHOLE,
        "mistakes": WHOLE,
        "ignore": LABELS,
        "normalize": many(TEXT),
        "split": NAME,
        "metrics": maybe(many(TEXT)),
        "required": many(TEXT),
        "stored": pairs(TEXT, _OWN_METRIC),
    },
)
_MODEL = record(
    "ModelColumns",
    ModelColumns,
    {"name": TEXT, "pred": NAME, "score": NAME, "matrix": FLAG, "logits": FLAG},
)
_COST_MATRIX = record(
    "CostMatrix",
    CostMatrix,
    {"costs": many(many(NUMBER)), "actual": maybe(LABELS), "predicted": maybe(LABELS)},
)
_PRICE = either(NUMBER, TEXT)
_FACT = record("Fact", Fact, {"code": TEXT, "numbers": pairs(TEXT, either(LABEL, LABELS))})
_PERIOD = maybe(one_of(*get_args(Period)))
_CUT = record("Cut", Cut, {"column": TEXT, "edges": many(NUMBER), "period": _PERIOD})
LAYOUT = record(
    "Layout",
    Layout,
    {
        "truth": TEXT,
        "models": many(_MODEL),
        "classes": LABELS,
        "named": FLAG,
        "by": many(TEXT),
        "cuts": many(_CUT),
        "crossed": many(many(TEXT)),
        "weight": NAME,
        "count": NAME,
        "cluster": NAME,
        "cost": maybe(either(_COST_MATRIX, row(_PRICE, _PRICE))),
        "notes": many(_FACT),
        "order": LABELS,
        "cluster_guessed": FLAG,
        "masks": FLAG,
        "weight_unit": NUMBER,
    },
)
DEFAULT = either(LABEL, _COST_MATRIX, pairs(LABEL, LABEL), LABELS)


def from_version_2(record: dict[str, Any]) -> dict[str, Any]:
    """One of these records as version 3 would have written it. Those within it already are."""
    return record
