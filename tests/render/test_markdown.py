import re
from dataclasses import replace

import numpy as np
import pytest
from markdown_it import MarkdownIt

import fourfold
from fourfold.render.markdown import to_markdown
from fourfold.stats.results import Check, Highlight

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def spans(markdown):
    """The inline tokens of each paragraph, heading and cell."""
    return [token.children for token in PARSER.parse(markdown) if token.type == "inline"]


def read(children):
    return "".join(child.content for child in children)


def test_checks_and_metrics_are_open_and_details_are_folded(given):
    check = Check("f1>=0.8", "score_a", "f1", 0.0, 0.8, False, "F1 is 0.", "fail")
    markdown = to_markdown(replace(given, checks=[check]))
    shown, folded = markdown.split("<details><summary>Costs", 1)
    assert "- **FAIL** f1>=0.8 for score_a: F1 is 0." in shown
    assert "| Accuracy | 97.2% (96.8% to 97.6%) |" in shown
    assert "| Actual 1 | 190 (false negatives) | 0 (true positives) |" in folded


def test_labels_come_through_a_parser_as_text(awkward, awkward_labels):
    markdown = to_markdown(awkward)
    assert set(awkward_labels[:6]) | {"汉字标签"} <= {read(cell) for cell in spans(markdown)}
    kinds = {child.type for cell in spans(markdown) for child in cell}
    assert kinds == {"text", "code_inline", "strong_open", "strong_close"}
    assert "\x1b" not in markdown


@pytest.mark.parametrize(
    "text",
    [
        "@octocat and me@example.org",
        "fixes #12 and GH-3, in 1a2b3c4d",
        "[a](https://example.org) ![b](c) www.example.org <https://example.org>",
        "$x^2$ and $$y$$ and $`z`$",
        ":smile: ~~a~~ *b* _c_ __d__ snake_case `e` &amp; \\* \\",
        "`@a` \\@b |@c| $d\\|e @f\\",
        "# heading",
        "- item",
        "12. item",
        "> quote",
        "---",
        "```",
    ],
)
def test_a_sentence_stays_as_written_with_live_words_in_code(worked, text):
    results = replace(worked, conclusion=text, highlights=[Highlight("code", (), text)])
    copies = [children for children in spans(to_markdown(results)) if read(children) == text]
    assert len(copies) == 2
    for child in (child for children in copies for child in children):
        assert child.type in ("text", "code_inline")
        if child.type == "text":
            assert not re.search(r"@|\$|#\d|://|www\.|:smile:|GH-3|1a2b3c4d", child.content)


def test_a_thousand_classes_fit_in_a_comment(thousand):
    assert len(to_markdown(thousand)) < 10_000


def test_the_most_crowded_report_fits_in_a_comment():
    random = np.random.default_rng(0)
    names = np.array([f"{k} {'<*>' * 19}" for k in range(12)])
    data = {key: random.choice(names, 1500) for key in ["y", *"abcdefgh", *"uvw"]}
    report = fourfold.evaluate("y", list("abcdefgh"), by=list("uvw"), data=data)
    markdown = to_markdown(report.results)
    assert 20_000 < len(markdown) <= 65_536
    assert markdown.count("<details>") == markdown.count("</details>")
