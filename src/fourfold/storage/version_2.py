"""What version 2 of the `.tally` format does differently from version 3."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from fourfold.storage import settings
from fourfold.storage.schema import SUMMARY
from fourfold.tallies.state import Summary

_BLOCKS = 128
"""Clusters were always hashed, by the bits that still come last in a key."""

_Record = dict[str, Any]


def _cells(old: _Record) -> _Record:
    axes, totals = dict(old["axes"]["pairs"]), dict(old["totals"]["pairs"])
    block, size = axes.pop("block", None), len(totals["count"])
    for cost in totals.keys() & {"cost_fp", "cost_fn"}:  # version 1 had no squares, so no interval
        totals.setdefault(f"{cost}_square", np.full(size, np.nan))
        if "mass" in totals:  # these versions took costs to be unrelated to weights
            totals[f"{cost}_cross"] = totals[cost] * totals["square"] / totals["mass"]
    return old | {
        "axes": {"pairs": list(map(list, axes.items()))},
        "totals": {"pairs": list(map(list, totals.items()))},
        "slices": np.zeros(size, np.intp),
        "clusters": block and np.array(block["labels"])[block["codes"]],
    }


def _sums(old: _Record) -> _Record:
    described = {"record": "Described", "by_mass": old["by_mass"], "by_square": old["by_square"]}
    clusters = None
    if (blocks := old["blocks"]) is not None:
        used = np.flatnonzero(blocks[0])
        clusters = {"record": "ClusterSums", "slices": 0 * used, "clusters": used}
        clusters |= {"mass": blocks[0, used], "totals": blocks[1:, used]}
    return {
        "record": "Sums",
        "names": [
            re.sub(r"^((first|model \d+) )?surprise$", r"\1log loss", n) for n in old["names"]
        ],
        "described": described | {"low": old["low"][:, None], "high": old["high"][:, None]},
        "anchor": np.array([old["anchor"]], float),
        "clusters": clusters,
    }


def _kept_scores(old: _Record) -> _Record:
    chunks = (
        {"record": "Chunk", "rows": rows, "offsets": np.array([0, len(rows["truth"])])}
        for rows in old["chunks"]
    )
    return old | {
        "chunks": [chunk | {"slices": np.zeros(1, np.intp)} for chunk in chunks],
        "digests": [[0, digest] for digest in old["digests"]],
        "abandoned": [0] * old["abandoned"],
    }


def _state(old: _Record) -> _Record:
    """Each slice had a summary of its own."""
    apart: dict[tuple[str, ...], list[Summary]] = {}
    for key, summary in old["summaries"]["pairs"]:
        sizes = np.array([summary.pop("rows")], float)
        summary |= {"slices": [key], "sizes": sizes, "questions": None}
        apart.setdefault(tuple(column for column, _ in key), []).append(SUMMARY.read(summary))
    summaries = [
        [list(slicing), SUMMARY.write(Summary.merge(parts, [None] * len(parts)))]
        for slicing, parts in apart.items()
    ]
    codebook = {"record": "Codebook", "ids": np.arange(_BLOCKS, dtype=np.uint64), "blocks": _BLOCKS}
    clustered = apart and old["layout"]["cluster"] is not None
    codebook |= {"times": np.zeros(1), "period": 0.0}
    return old | {"summaries": {"pairs": summaries}, "codebook": codebook if clustered else None}


_CHANGES: dict[str, Callable[[_Record], _Record]] = {
    "Cells": _cells,
    "Moments": lambda old: {
        k: v if k == "record" else np.asarray(v, float)[..., None] for k, v in old.items()
    },
    "Sums": _sums,
    "Extras": lambda old: {"cluster" if name == "block" else name: v for name, v in old.items()},
    "Ranks": _kept_scores,
    "WorstRow": lambda old: old | {"time": None},
    "WorstRows": lambda old: old | {"series": []},
    "State": _state,
}


def upgraded(value: Any) -> Any:
    """The JSON of version 2 as version 3 would have written it."""
    if isinstance(value, list):
        return [upgraded(item) for item in value]
    if not isinstance(value, dict):
        return value
    value = {key: upgraded(item) for key, item in value.items()}
    return (
        _CHANGES.get(value["record"], settings.from_version_2)(value)
        if "record" in value
        else value
    )
