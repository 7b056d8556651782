"""What version 1 of the `.tally` format does differently from version 2."""

from __future__ import annotations

from typing import Any

_ADDED: dict[str, dict[str, object]] = {
    "Options": {"ignore": [], "normalize": [], "split": None, "metrics": None, "required": []},
    "ModelColumns": {"logits": False},
    "Layout": {"order": [], "masks": False, "cluster_guessed": False},
    "State": {"ignored": 0, "items": 0, "blanks": {"pairs": []}},
    "Coded": {"ordered": False},
}
"""Per record, the fields that it lacks, and what they would have held."""


def _note(text: str) -> object:
    return {"record": "Fact", "code": "remark", "numbers": {"pairs": [["text", text]]}}


def upgraded(value: Any) -> Any:
    """The JSON of version 1 as version 2 would have written it."""
    if isinstance(value, list):
        return [upgraded(item) for item in value]
    if not isinstance(value, dict):
        return value
    name = value.get("record", "")
    value = {key: upgraded(item) for key, item in value.items()} | _ADDED.get(name, {})
    if name == "Options":
        value["task"] = value["task"] or "undecided"
    if name == "Layout":
        value["notes"] = [_note(text) for text in value["notes"]]
    if name == "State":  # a slice was one condition, and all rows were null
        slices = value["summaries"]["pairs"]
        value["summaries"] = {"pairs": [[[key] if key else [], own] for key, own in slices]}
    return value
