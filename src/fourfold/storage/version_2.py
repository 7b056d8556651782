"""What version 2 of the `.tally` format does differently from version 3."""

from __future__ import annotations

from typing import Any

from fourfold.storage import settings


def upgraded(value: Any) -> Any:
    """The JSON of version 2 as version 3 would have written it."""
    if isinstance(value, list):
        return [upgraded(item) for item in value]
    if not isinstance(value, dict):
        return value
    value = {key: upgraded(item) for key, item in value.items()}
    return settings.from_version_2(value) if "record" in value else value
