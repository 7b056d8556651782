"""What version 1 of the `.tally` format does differently from version 2."""

from __future__ import annotations

from typing import Any

import numpy as np

from fourfold.tallies.slice_key import slice_label

_ADDED: dict[str, dict[str, object]] = {
    "Options": {
        "mistakes": 0,
        "ignore": [],
        "normalize": [],
        "split": None,
        "metrics": None,
        "required": [],
        "stored": {"pairs": []},
    },
    "ModelColumns": {"logits": False},
    "Layout": {"cuts": [], "crossed": [], "order": [], "masks": False, "cluster_guessed": False},
    "State": {
        "orders": {"pairs": []},
        "worst": None,
        "ignored": 0,
        "items": 0,
        "blanks": {"pairs": []},
    },
    "Coded": {"ordered": False},
}
"""Per record, the fields that it lacks, and what they would have held."""


def _note(text: str) -> object:
    return {"record": "Fact", "code": "remark", "numbers": {"pairs": [["text", text]]}}


def _extras(**columns: object) -> object:
    names = ("count", "weight", "block", "cost_fp", "cost_fn")
    return {"record": "Extras", **dict.fromkeys(names), **columns}


def _sketch(keyed: list[Any]) -> object:
    """Reduced scores were points, which are brackets of no width, with a slack in their weight."""
    runs = [run for _, sides in keyed for run in sides if len(run["score"])]
    score = np.concatenate([run["score"] for run in runs])
    extras = {
        name: np.concatenate([run["extras"][name] for run in runs])
        for name in ("count", "weight", "cost_fp", "cost_fn")
        if runs[0]["extras"][name] is not None
    }
    ends = {"low": score, "high": score, "lean": np.zeros(len(score), np.float32)}
    return {
        "record": "Sketch",
        "keys": np.array([key for key, _ in keyed], np.int32),
        "sizes": np.array(
            [sum(len(run["score"]) for run in sides) for _, sides in keyed], np.int32
        ),
        "slacks": np.array([sum(run["slack"] for run in sides) for _, sides in keyed], np.float64),
        "brackets": {"record": "Brackets", **ends, "extras": _extras(**extras)},
    }


def _sample(old: Any) -> object:
    """A regression's even sample and its worst rows, which had no weights or clusters."""
    even, worst = old["even"], old["worst"]
    if (size := len(even["truth"])) == old["rows"]:
        return even
    counts = np.repeat([old["rows"] / max(size, 1), 1.0], [size, len(worst["truth"])])
    return {
        "record": "Rows",
        "truth": np.concatenate([even["truth"], worst["truth"]]),
        "scores": list(map(np.concatenate, zip(even["scores"], worst["scores"], strict=True))),
        "extras": _extras(count=counts),
    }


def _kept_scores(old: Any) -> object:
    digests = []
    if keyed := old["runs"]["pairs"]:
        parts = {"sketch": _sketch(keyed), "sample": old["sample"] and _sample(old["sample"])}
        # They were made for no budget, so reading them must not be what coarsens them.
        digests.append({"record": "Digest", **parts, "room": 1 << 31, "fair": False})
    return {"record": "Ranks", "chunks": old["chunks"], "digests": digests, "abandoned": False}


def _slice(key: list[Any] | None) -> list[Any]:
    """Times were named as their library spelled them, and must meet those of new rows."""
    return [[key[0], slice_label(key[1])]] if key else []


def upgraded(value: Any) -> Any:
    """The JSON of version 1 as version 2 would have written it."""
    if isinstance(value, list):
        return [upgraded(item) for item in value]
    if not isinstance(value, dict):
        return value
    name = value.get("record", "")
    value = {key: upgraded(item) for key, item in value.items()} | _ADDED.get(name, {})
    if name == "Ranks":
        return _kept_scores(value)
    if name == "Options":
        value["task"] = value["task"] or "undecided"
    if name == "Layout":
        value["notes"] = [_note(text) for text in value["notes"]]
    if name == "State":  # a slice was one condition, and all rows were null
        slices = value["summaries"]["pairs"]
        value["summaries"] = {"pairs": [[_slice(key), summary] for key, summary in slices]}
    return value
