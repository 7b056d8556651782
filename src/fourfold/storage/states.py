"""A state to a file of the newest version, and a file of any version to a state."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from fourfold.formulas.declaration import Metric
from fourfold.formulas.terms import MeanMetric
from fourfold.storage import container, version_1, version_2
from fourfold.storage.schema import FILE, VERSION
from fourfold.tallies.state import State
from fourfold.tasks import TASKS


def encode(state: State, defaults: Mapping[str, Any]) -> Iterator[bytes]:
    """The bytes of a `.tally` file that holds a state and its evaluator's default columns.

    Code is never saved. A user-defined metric that has sums is saved as its description.
    """
    options, offers = state.options, TASKS[state.options.task].offers
    forms = (
        metric.form(offers) for metric in options.declared.values() if isinstance(metric, Metric)
    )
    summed = {form.name: form for form in forms if isinstance(form, MeanMetric)}
    state = replace(state, options=replace(options, stored={**options.stored, **summed}))
    return container.pack(FILE.write((state, defaults)), VERSION)


def decode(path: str | os.PathLike[str]) -> tuple[State, dict[str, Any]]:
    """A saved state, and the columns that its evaluator used by default."""
    readers = {
        1: lambda written: FILE.read(version_2.upgraded(version_1.upgraded(written))),
        2: lambda written: FILE.read(version_2.upgraded(written)),
        VERSION: FILE.read,
    }
    state, defaults = container.unpack(path, readers)
    return state, defaults
