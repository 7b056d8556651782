"""Version 2 of the `.tally` format: every record, with the names that it has in a file.

Once a version is released its names and forms are fixed. A change needs a new version, and a
module like `version_1` that brings this one up to it.
"""

from __future__ import annotations

from typing import get_args

from fourfold.columns.coded import Coded
from fourfold.columns.periods import Period
from fourfold.facts import Fact
from fourfold.formulas.declaration import Description, Need
from fourfold.formulas.user_metrics import stored
from fourfold.kernels.moments import Moments
from fourfold.storage.forms import (
    ARRAY,
    FLAG,
    LABEL,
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
from fourfold.tallies.cells import Cells
from fourfold.tallies.extras import Extras
from fourfold.tallies.kept_scores import Digest, KeptScores
from fourfold.tallies.scored_rows import ScoredRows
from fourfold.tallies.setup import CostMatrix, Layout, ModelColumns, Options
from fourfold.tallies.sketch import Brackets, Sketch
from fourfold.tallies.slice_key import Cut, Slice
from fourfold.tallies.state import State, Summary
from fourfold.tallies.sums import Sums
from fourfold.tallies.worst_rows import WorstRow, WorstRows
from fourfold.tasks import TASKS

VERSION = 2

_NAME, _LABELS, _COLUMN = maybe(TEXT), many(LABEL), maybe(ARRAY)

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
_OPTIONS = record(
    "Options",
    Options,
    {
        "task": one_of(*TASKS),
        "positive": LABEL,
        "labels": maybe(_LABELS),
        "threshold": maybe(either(NUMBER, pairs(TEXT, NUMBER))),
        "missing": one_of("raise", "drop", "wrong"),
        "confidence": NUMBER,
        "min_precision": maybe(NUMBER),
        "min_recall": maybe(NUMBER),
        "memory": WHOLE,
        "mistakes": WHOLE,
        "ignore": _LABELS,
        "normalize": many(TEXT),
        "split": _NAME,
        "metrics": maybe(many(TEXT)),
        "required": many(TEXT),
        "stored": pairs(TEXT, _OWN_METRIC),
    },
)
_MODEL = record(
    "ModelColumns",
    ModelColumns,
    {"name": TEXT, "pred": _NAME, "score": _NAME, "matrix": FLAG, "logits": FLAG},
)
_COST_MATRIX = record(
    "CostMatrix",
    CostMatrix,
    {"costs": many(many(NUMBER)), "actual": maybe(_LABELS), "predicted": maybe(_LABELS)},
)
_PRICE = either(NUMBER, TEXT)
_FACT = record("Fact", Fact, {"code": TEXT, "numbers": pairs(TEXT, either(LABEL, _LABELS))})
_PERIOD = maybe(one_of(*get_args(Period)))
_CUT = record("Cut", Cut, {"column": TEXT, "edges": many(NUMBER), "period": _PERIOD})
_LAYOUT = record(
    "Layout",
    Layout,
    {
        "truth": TEXT,
        "models": many(_MODEL),
        "classes": _LABELS,
        "named": FLAG,
        "by": many(TEXT),
        "cuts": many(_CUT),
        "crossed": many(many(TEXT)),
        "weight": _NAME,
        "count": _NAME,
        "cluster": _NAME,
        "cost": maybe(either(_COST_MATRIX, row(_PRICE, _PRICE))),
        "notes": many(_FACT),
        "order": _LABELS,
        "cluster_guessed": FLAG,
        "masks": FLAG,
        "weight_unit": NUMBER,
    },
)

_CODED = record("Coded", Coded, {"codes": ARRAY, "labels": _LABELS, "ordered": FLAG})
_CELLS = record("Cells", Cells, {"axes": pairs(TEXT, _CODED), "totals": pairs(TEXT, ARRAY)})
_MOMENTS = record(
    "Moments", Moments, {"mass": NUMBER, "mean": ARRAY, "products": ARRAY, "cubes": ARRAY}
)
_SUMS = record(
    "Sums",
    Sums,
    {
        "names": many(TEXT),
        "by_mass": _MOMENTS,
        "by_square": maybe(_MOMENTS),
        "low": ARRAY,
        "high": ARRAY,
        "blocks": maybe(ARRAY),
        "anchor": NUMBER,
    },
)
_EXTRAS = record(
    "Extras",
    Extras,
    {"count": _COLUMN, "weight": _COLUMN, "block": _COLUMN, "cost_fp": _COLUMN, "cost_fn": _COLUMN},
)
_ROWS = record("Rows", ScoredRows, {"truth": ARRAY, "scores": many(_COLUMN), "extras": _EXTRAS})
_BRACKETS = record(
    "Brackets", Brackets, {"low": ARRAY, "high": ARRAY, "lean": ARRAY, "extras": _EXTRAS}
)
_SKETCH = record(
    "Sketch", Sketch, {"keys": ARRAY, "sizes": ARRAY, "slacks": ARRAY, "brackets": _BRACKETS}
)
_DIGEST = record(
    "Digest", Digest, {"sketch": _SKETCH, "sample": maybe(_ROWS), "room": WHOLE, "fair": FLAG}
)
_RANKS = record(
    "Ranks", KeptScores, {"chunks": many(_ROWS), "digests": many(_DIGEST), "abandoned": FLAG}
)
_SUMMARY = record(
    "Summary",
    Summary,
    {
        "rows": WHOLE,
        "cells": many(maybe(_CELLS)),
        "outcomes": many(maybe(_CELLS)),
        "sums": many(maybe(_SUMS)),
        "ranks": maybe(_RANKS),
    },
)

_SHOWN = either(LABEL, _LABELS)
_WORST_ROW = record(
    "WorstRow",
    WorstRow,
    {
        "severity": NUMBER,
        "side": WHOLE,
        "row": maybe(WHOLE),
        "line": _NAME,
        "id": LABEL,
        "truth": _SHOWN,
        "pred": _SHOWN,
        "score": _SHOWN,
        "before": _SHOWN,
    },
)
_WORST_ROWS = record("WorstRows", WorstRows, {"read": WHOLE, "models": many(many(_WORST_ROW))})

_STATE = record(
    "State",
    State,
    {
        "options": _OPTIONS,
        "layout": maybe(_LAYOUT),
        "summaries": pairs(many(row(TEXT, LABEL), Slice), _SUMMARY),
        "dropped": WHOLE,
        "weightless": WHOLE,
        "worst": maybe(_WORST_ROWS),
        "unbounded": many(TEXT),
        "orders": pairs(TEXT, _LABELS),
        "ignored": WHOLE,
        "items": WHOLE,
        "blanks": pairs(TEXT, row(WHOLE, WHOLE)),
    },
)
_DEFAULT = either(LABEL, _COST_MATRIX, pairs(LABEL, LABEL), _LABELS)

FILE = row(_STATE, pairs(TEXT, _DEFAULT))
"""A state, and the columns and rules that its evaluator applies to every update."""
