"""Reading rules: any text gives a rule or an `InputError`, and a rule means what it says."""

from dataclasses import replace

import numpy as np
import pytest
import samples
from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold import InputError, evaluate, metric
from fourfold.formulas.catalogue import find
from fourfold.verdicts import rules
from fourfold.verdicts.rules import named_metrics, parse_rules

REPORT = evaluate(
    "y", score=["a", "b"], data=samples.binary(), by="site", cost={"fp": 1, "fn": "amount"}
)
PIECES = [
    *("f1", "AUC", "cost", "recall", "mae", "f0.5", "pinball_0.9", "top_3_accuracy", "ece", "x"),
    *("no-regression", "beats-baseline", ":", ",margin=", ".low", ".high", "@", "@b", " ", "\n"),
    *(
        "[",
        "]",
        "[site=*]",
        "[site=west]",
        "[1]",
        "[*]",
        "=",
        "*",
        "+",
        ",",
        "%",
        "\u017f",
        "İ",
        "²",
    ),
    *(">=", "<", "0.5", "1", "-1", "1e999", "1e-999", "nan", "٣", "\ud800", "f1e9", "f0", "_0"),
]


@settings(max_examples=600, derandomize=True, deadline=None)
@given(
    st.text()
    | st.lists(st.sampled_from(PIECES), max_size=7).map("".join)
    | st.tuples(*[st.sampled_from(PIECES)] * 2, st.sampled_from(["<0.5", ">=1", ""])).map("".join)
)
def test_any_text_is_checked_or_refused(text):
    try:
        gate = REPORT.require(text)
    except InputError as error:
        assert str(error).isprintable()
    else:
        assert gate.passed == all(check.outcome == "pass" for check in gate)
        assert all(check.message and "nan" not in check.message for check in gate)


@settings(derandomize=True, deadline=None)
@given(
    name=st.sampled_from(["recall", "f0.5", "recall_at_precision_0.9", "roc_auc"]),
    where=st.none() | st.text(st.characters(exclude_characters="]"), min_size=1),
    part=st.sampled_from(["value", "low", "high"]),
    sign=st.sampled_from(["<", "<=", ">", ">="]),
    limit=st.floats(0, 1),
    model=st.none() | st.text(min_size=1).map(str.strip).filter(bool),
    gap=st.sampled_from(["", " "]),
)
def test_a_limit_reads_back_as_it_was_written(name, where, part, sign, limit, model, gap):
    text = f"{name}{f'[{where}]' if where else ''}.{part}{gap}{sign}{gap}{limit!r}"
    (rule,) = parse_rules(text + (f"{gap}@{model}" if model else ""))
    assert rule[1:] == (sign, name, where, part, limit, False, model)


def test_long_hostile_rules_are_refused():
    for text in "f1" + " " * 1990 + "x", "f1[" + "]>" * 990, "1" * 1999, "f1" * 10**6:
        with pytest.raises(InputError):
            parse_rules(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("no-regression:f1,margin=2", "cannot reach"),
        ("no-regression,margin=2", "cannot reach"),
        ("no-regression,margin=-0.1", "at least 0"),
        ("beats-baseline,margin=0.1", "cannot be read"),
        ("cost<=5%", "Drop the %"),
        ("cost<1e999", "finite"),
        ("recal>=0.5", "Did you mean recall"),
    ],
)
def test_slips_are_refused(text, message):
    with pytest.raises(InputError, match=message):
        REPORT.require(text)


def test_other_spellings_name_the_same_metric():
    rules = [
        "AUC>0.5",
        "sensitivity[1]>0.1",
        "no-regression:roc_auc_score",
        "cost<9",
        "no-regression",
    ]
    assert named_metrics(parse_rules(rules)) == ("roc_auc", "recall")
    assert REPORT.require("auc>0.5@a")[0].value == REPORT["roc_auc", "a"].value


def test_a_metric_that_a_rule_names_is_added_but_not_guarded():
    data = samples.binary()
    report = evaluate("y", score="a", data=data, require=["f2>=0.1", "ks.low>0.1"])
    assert report.passed and {"f2", "ks"} <= set(report)
    assert not {"f2", "ks"} & set(report.results.guarded)


def test_a_rule_can_name_the_caller_s_own_metric():
    @metric(best="low")
    def OverShoot(truth, pred):
        return np.maximum(pred - truth, 0)

    report = evaluate([1.5, 2, 3], [2.5, 2, 2], metrics=[OverShoot], require="OverShoot<0.4")
    assert report.passed and not report.require("OverShoot<0.3")


@pytest.mark.parametrize(
    ("text", "name", "where", "model"),
    [
        ("no-regression:depth@10", "depth@10", None, None),
        ("no-regression:depth@10@new", "depth@10", None, "new"),
        ("no-regression:depth@10[suite=*],margin=1%@7", "depth@10", "suite=*", "7"),
        ("beats-baseline:depth@10@10", "depth@10", None, "10"),
        ("depth@10.low>=0.5@new", "depth@10", None, "new"),
        ("no-regression:f1@10", "f1", None, "10"),
        ("no-regression@10", None, None, "10"),
    ],
)
def test_a_depth_is_part_of_a_name_that_the_catalogue_knows(monkeypatch, text, name, where, model):
    deep = replace(find("recall"), name="depth@10")
    monkeypatch.setattr(rules, "find", lambda name: deep if name == deep.name else find(name))
    (rule,) = parse_rules(text)
    assert (rule.metric, rule.where, rule.model) == (name, where, model)
    with pytest.raises(InputError, match="no known metric"):
        parse_rules("depth@11>=0.5")
