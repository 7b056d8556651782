"""The options and columns of a state, as the newest version of the format names them."""

from __future__ import annotations

from typing import Any, get_args

from fourfold.columns.periods import Period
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
from fourfold.tallies.setup import CostMatrix, Layout, ModelColumns, Options, ScoreMeaning
from fourfold.tallies.slice_key import Cut
from fourfold.tasks import TASKS
from fourfold.wording import shown, some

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
    {
        "name": TEXT,
        "pred": NAME,
        "score": NAME,
        "matrix": FLAG,
        "logits": FLAG,
        "score_meaning": one_of(*get_args(ScoreMeaning)),
        "quantiles": many(NUMBER),
        "human": NAME,
    },
)
_COST_MATRIX = record(
    "CostMatrix",
    CostMatrix,
    {"costs": many(many(NUMBER)), "actual": maybe(LABELS), "predicted": maybe(LABELS)},
)
_PRICE = either(NUMBER, TEXT)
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
        "notes": many(TEXT),
        "order": LABELS,
        "cluster_guessed": FLAG,
        "time": NAME,
        "series": NAME,
        "cutoff": NAME,
        "season": maybe(WHOLE),
        "time_guessed": FLAG,
        "masks": FLAG,
        "class_axis": maybe(WHOLE),
        "one_hot": FLAG,
        "weight_unit": NUMBER,
    },
)
DEFAULT = either(LABEL, _COST_MATRIX, pairs(LABEL, LABEL), LABELS)

_NOTES_OF_VERSION_2 = {
    "remark": "{text}",
    "left-out": "The column {column} is left out.",
    "confidence": "The column {column} is the confidence in each answer, and is converted.",
    "lone-confidence": "The column {column} is never low, so it may be a confidence.",
    "chance-of": "The column {column} is the chance of {label}.",
    "raw-scores": "Only the order within each row of {columns} is judged.",
    "unused": "Not used: {columns}.",
    "paired": "Runs are paired by {column}.",
    "one-hot": "{column} is one-hot: each row has one class.",
    "items": "Each position of each item is a row.",
    "repeats": "Ids repeat in {column}.",
    "cut": "{column} is cut into ranges.",
}
"""It saved each note as a code and its values. These go by the part of the code before a colon."""


def _sentence(code: str, values: dict[str, Any]) -> str:
    words = {k: some(v) if isinstance(v, list) else shown(v, 1000) for k, v in values.items()}
    return _NOTES_OF_VERSION_2.get(code.partition(":")[0], "").format_map(words)


def from_version_2(record: dict[str, Any]) -> dict[str, Any]:
    """One of these records as version 3 would have written it. Those within it already are."""
    if record["record"] != "Layout":
        return record
    facts = [(note["code"], dict(note["numbers"]["pairs"])) for note in record["notes"]]
    by_code = dict(facts)
    converted = [values["column"] for code, values in facts if code == "confidence"]
    left_out = (kind for kind in ("grade", "confidence") if f"left-out:{kind}" in by_code)
    meanings = {None: next(left_out, "probability")} | dict.fromkeys(converted, "confidence")
    return record | {
        "models": [
            model
            | {"score_meaning": meanings.get(model["score"], "probability")}
            | {"quantiles": [], "human": None}
            for model in record["models"]
        ],
        "notes": list(filter(None, (_sentence(*fact) for fact in facts))),
        "class_axis": by_code.get("items", {}).get("axis"),
        "one_hot": "one-hot" in by_code,
        **dict.fromkeys(["time", "series", "cutoff", "season"]),
        "time_guessed": False,
    }
