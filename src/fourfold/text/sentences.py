"""A report with its facts put into words."""

from __future__ import annotations

from dataclasses import replace

from fourfold.stats.results import Draft, Finding, Results
from fourfold.text import calibration, findings, readings, setup, slices, summary  # noqa: F401  (they fill the phrasebook)
from fourfold.text.phrasebook import words


def worded(draft: Draft) -> Results:
    return replace(
        draft.results,
        setup=list(dict.fromkeys(map(words, draft.setup))),
        conclusion=summary.conclusion(draft.results, draft.practice),
        advice=words(draft.advice),
        findings=[
            Finding(found.code.partition(":")[0], model, words(found))
            for model, found in draft.findings
        ],
    )
