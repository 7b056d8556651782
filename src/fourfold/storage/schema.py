"""Version 3 of the `.tally` format: every record, with the names that it has in a file.

Once a version is released its names and forms are fixed. A change needs a new version, and a
module like `version_1` that brings this one up to it.
"""

from __future__ import annotations

from fourfold.columns.coded import Coded
from fourfold.kernels.moments import Described, Moments
from fourfold.storage.forms import (
    ARRAY,
    FLAG,
    LABEL,
    LABELS,
    NAME,
    NUMBER,
    TEXT,
    WHOLE,
    either,
    many,
    maybe,
    pairs,
    record,
    row,
)
from fourfold.storage.settings import DEFAULT, LAYOUT, OPTIONS
from fourfold.tallies.cells import Cells
from fourfold.tallies.clusters import Codebook
from fourfold.tallies.extras import Extras
from fourfold.tallies.kept_scores import Chunk, Digest, KeptScores
from fourfold.tallies.questions import Questions
from fourfold.tallies.scored_rows import ScoredRows
from fourfold.tallies.sketch import Brackets, Sketch
from fourfold.tallies.slice_key import Slice
from fourfold.tallies.state import State, Summary
from fourfold.tallies.sums import ClusterSums, Sums
from fourfold.tallies.worst_rows import WorstRow, WorstRows, WorstSeries

VERSION = 3

_COLUMN = maybe(ARRAY)


_CODED = record("Coded", Coded, {"codes": ARRAY, "labels": LABELS, "ordered": FLAG})
_CELLS = record(
    "Cells",
    Cells,
    {
        "axes": pairs(TEXT, _CODED),
        "totals": pairs(TEXT, ARRAY),
        "slices": ARRAY,
        "clusters": _COLUMN,
    },
)
_MOMENTS = record(
    "Moments", Moments, {"mass:weight_sum": ARRAY, "mean": ARRAY, "products": ARRAY, "cubes": ARRAY}
)
_DESCRIBED = record(
    "Described",
    Described,
    {
        "by_mass:by_weight": _MOMENTS,
        "by_square:by_weight_square": maybe(_MOMENTS),
        "low": ARRAY,
        "high": ARRAY,
    },
)
_CLUSTER_SUMS = record(
    "ClusterSums",
    ClusterSums,
    {"slices": ARRAY, "clusters": ARRAY, "mass:weight_sum": ARRAY, "totals": ARRAY},
)
_SUMS = record(
    "Sums",
    Sums,
    {
        "names": many(TEXT),
        "described": _DESCRIBED,
        "anchor": ARRAY,
        "clusters": maybe(_CLUSTER_SUMS),
    },
)
_EXTRAS = record(
    "Extras",
    Extras,
    {
        "count": _COLUMN,
        "weight": _COLUMN,
        "cluster": _COLUMN,
        "cost_fp": _COLUMN,
        "cost_fn": _COLUMN,
    },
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
_CHUNK = record("Chunk", Chunk, {"rows": _ROWS, "offsets": ARRAY, "slices": ARRAY})
_RANKS = record(
    "Ranks",
    KeptScores,
    {"chunks": many(_CHUNK), "digests": many(row(WHOLE, _DIGEST)), "abandoned": many(WHOLE)},
)
_QUESTIONS = record(
    "Questions", Questions, {"slices": ARRAY, "keys": ARRAY, "clusters": ARRAY, "counts": ARRAY}
)
SUMMARY = record(
    "Summary",
    Summary,
    {
        "slices": many(many(row(TEXT, LABEL), Slice)),
        "sizes": ARRAY,
        "cells": many(maybe(_CELLS)),
        "outcomes": many(maybe(_CELLS)),
        "sums": many(maybe(_SUMS)),
        "ranks": maybe(_RANKS),
        "questions": maybe(_QUESTIONS),
    },
)

_SHOWN = either(LABEL, LABELS)
_WORST_ROW = record(
    "WorstRow",
    WorstRow,
    {
        "severity": NUMBER,
        "side": WHOLE,
        "row": maybe(WHOLE),
        "line": NAME,
        "id": LABEL,
        "truth": _SHOWN,
        "pred": _SHOWN,
        "score": _SHOWN,
        "before": _SHOWN,
        "time": LABEL,
    },
)
_WORST_SERIES = record(
    "WorstSeries",
    WorstSeries,
    {
        "model": TEXT,
        "error": NUMBER,
        "name": LABEL,
        "times": LABELS,
        "lines": ARRAY,
        "level": LABEL,
    },
)
_WORST_ROWS = record(
    "WorstRows",
    WorstRows,
    {"read": WHOLE, "models": many(many(_WORST_ROW)), "series": many(_WORST_SERIES)},
)

_CODEBOOK = record(
    "Codebook", Codebook, {"ids": ARRAY, "blocks": WHOLE, "times": ARRAY, "period": NUMBER}
)
_STATE = record(
    "State",
    State,
    {
        "options": OPTIONS,
        "layout": maybe(LAYOUT),
        "summaries": pairs(many(TEXT), SUMMARY),
        "codebook": maybe(_CODEBOOK),
        "dropped": WHOLE,
        "weightless": WHOLE,
        "worst": maybe(_WORST_ROWS),
        "unbounded": many(TEXT),
        "orders": pairs(TEXT, LABELS),
        "ignored": WHOLE,
        "items": WHOLE,
        "blanks": pairs(TEXT, row(WHOLE, WHOLE)),
    },
)

FILE = row(_STATE, pairs(TEXT, DEFAULT))
"""A state, and the columns and rules that its evaluator applies to every update."""
