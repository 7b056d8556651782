"""Entities, against seqeval and against counts made by hand, through every route."""

import json
import subprocess
import sys
import warnings
from itertools import chain

import numpy as np
import pandas as pd
import pytest
import samples
from pytest import approx

from fourfold import Evaluator, InputError, compare, evaluate

NAMES = ("entity_precision", "entity_recall", "entity_f1")
TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC", "B-ORG", "I-ORG"]


def tagged(sentences=200, seed=0, noise=(0.1, 0.2)):
    """True tags that are well formed, and for each share of noise a tagger's, which are not."""
    random, truth = np.random.default_rng(seed), []
    for size in random.integers(3, 15, sentences):
        tags = []
        while len(tags) < size:
            kind = random.choice(["PER", "LOC", "ORG"])
            entity = [f"B-{kind}", *[f"I-{kind}"] * random.integers(3)]
            tags += entity if random.random() < 0.3 else ["O"]
        truth.append(tags)

    def noisy(share):
        return [
            [TAGS[random.integers(7)] if random.random() < share else t for t in s] for s in truth
        ]

    return truth, *map(noisy, noise)


def table(truth, **models):
    columns = {name: [*chain(*lists)] for name, lists in {"truth": truth, **models}.items()}
    ids = np.arange(len(truth)).repeat(list(map(len, truth)))
    return pd.DataFrame({"sentence_id": ids, **columns})


def conll(path, truth, pred):
    lines = (
        "".join(f"w {a} {b}\n" for a, b in zip(*s, strict=True))
        for s in zip(truth, pred, strict=True)
    )
    path.write_text("\n".join(lines))
    return path


def numbers(report):
    rows = sorted(report.results.metrics, key=lambda row: str(row[1:4]))
    counts = [number for row in report.results.entities for number in row[2:]]
    return [report.results.rows, *counts, *(number for row in rows for number in row[4:7])]


@pytest.mark.parametrize("prefixes", ["BI", "BIES", "BILU", "I"])
@pytest.mark.parametrize("kinds", [["-A", "-B-C"], [""]])
def test_any_sequence_of_tags_equals_seqeval(prefixes, kinds):
    seqeval = pytest.importorskip("seqeval.metrics")
    random, tags = np.random.default_rng(0), ["O", *(p + k for p in prefixes for k in kinds)]
    truth = [random.choice(tags, size).tolist() for size in random.integers(0, 7, 400)]
    pred = [[t if random.random() < 0.7 else str(random.choice(tags)) for t in s] for s in truth]
    report = evaluate(truth, pred, task="entities")
    letters = str.maketrans("LU", "ES")
    theirs = [[[tag.translate(letters) for tag in s] for s in lists] for lists in (truth, pred)]
    with warnings.catch_warnings(action="ignore"):
        expected = seqeval.classification_report(*theirs, output_dict=True)
    for label, key in [(None, "micro avg"), *((k[1:] or "entity", k[1:] or "_") for k in kinds)]:
        ours = [report.get(name, label=label).value for name in NAMES]
        assert ours == approx([expected[key][n] for n in ("precision", "recall", "f1-score")])
    assert report["accuracy"].value == approx(seqeval.accuracy_score(*theirs))


def test_errors_divide_into_four_kinds():
    truth = [["B-A", "I-A", "O", "B-A", "B-B", "I-B"], ["I-B", "O", "O", "B-A"]]
    pred = [["B-A", "I-A", "O", "B-B", "B-B", "O"], ["O", "O", "B-B", "B-A"]]
    report = evaluate(truth, pred)
    assert [row[1:] for row in report.results.entities] == [
        ("A", 3, 2, 2, 0, 0, 1, 0),
        ("B", 2, 3, 0, 1, 1, 0, 1),
    ]
    assert (report["entity_f1"].value, report["accuracy"].value) == approx((0.4, 0.6))
    assert report["accuracy"].baseline == approx(0.3)
    assert "misses 1, gives 1 the wrong type and 1 a wrong boundary; it invents 1" in (
        report.results.conclusion
    )
    assert report.to_dict()["entities"][1]["invented"] == 1


def test_the_better_tagger_of_entities_wins_though_it_has_more_wrong_tokens():
    truth = [["B-A", "I-A", "O", "O", "O", "O"]] * 100
    whole = [["B-A", "I-A", "B-B", "I-B", "I-B", "I-B"]] * 30 + truth[30:]
    cut = [["B-A", "O", "O", "O", "O", "O"]] * 60 + truth[60:]
    report = evaluate(truth, {"cut": cut, "whole": whole}, require="no-regression")
    assert report["accuracy", "cut"] > report["accuracy", "whole"]
    assert report.results.leader == "whole" and report.passed
    assert not evaluate(truth, {"whole": whole, "cut": cut}).require("no-regression")
    assert report.require("entity_recall[A]>=0.9@whole")
    assert not report.require("entity_recall[A]>=0.9@cut")


def test_every_layout_gives_one_report(tmp_path):
    truth, pred, _ = tagged()
    expected, frame = numbers(evaluate(truth, pred)), table(truth, pred=pred)
    place = frame.groupby("sentence_id").cumcount()
    ids, answers = np.full((2, len(truth), place.max() * 2 + 3), -100)
    ids[frame.sentence_id, 1 + 2 * place] = frame.truth.map(TAGS.index)
    answers[frame.sentence_id, 1 + 2 * place] = frame.pred.map(TAGS.index)
    lists = pd.DataFrame({"truth": truth, "pred": pred, "sentence": truth})
    lists.to_parquet(tmp_path / "lists.parquet")
    conll(tmp_path / "part1.txt", truth[:120], pred[:120])
    conll(tmp_path / "part2.txt", truth[120:], pred[120:])
    documents = frame.assign(doc_id=frame.sentence_id // 10, sentence_id=frame.sentence_id % 10)
    stream = Evaluator("entities").update(data=tmp_path / "part1.txt")
    for report in (
        evaluate(data=frame),
        evaluate(data=frame.loc[place.sort_values(kind="stable").index]),
        evaluate(data=frame.assign(sentence_id=frame.sentence_id.map("s{}".format))),
        evaluate(data=frame.rename(columns={"sentence_id": "line"}), cluster="line"),
        evaluate(data=documents, cluster=False),
        evaluate(frame.truth.tolist(), frame.pred.tolist(), cluster=frame.sentence_id.tolist()),
        evaluate(data=lists),
        evaluate(data=tmp_path / "lists.parquet"),
        evaluate(data=conll(tmp_path / "all.txt", truth, pred)),
        evaluate(data=tmp_path / "part*.txt"),
        stream.update(data=tmp_path / "part2.txt").report(),
        evaluate(data=frame.rename(columns={"sentence_id": "id"})),
        evaluate(data=frame.rename(columns={"sentence_id": "line"}), on="line"),
        evaluate(ids, answers, labels=TAGS),
        evaluate(ids, answers, labels=dict(reversed([*enumerate(TAGS)]))),
        evaluate(ids, logits=np.eye(7)[answers.clip(0)] * 9 - 4, labels=TAGS),
        evaluate(ids, logits=np.eye(7)[answers.clip(0)] * 9 - 4, labels=TAGS, ignore=-100),
        evaluate(*([[TAGS.index(t) for t in s] for s in x] for x in (truth, pred)), labels=TAGS),
    ):
        assert report.results.task == "entities" and numbers(report) == approx(expected)


def test_runs_are_paired_by_sentence(tmp_path):
    truth, a, b = tagged()
    expected = evaluate(truth, {"a": a, "b": b}).results.differences
    for runs in (
        {name: conll(tmp_path / name, truth, pred) for name, pred in (("a", a), ("b", b))},
        {"a": table(truth, pred=a), "b": table(truth, pred=b)},
        {"a": {"truth": truth, "pred": a}, "b": {"truth": truth, "pred": b}},
    ):
        for ours, theirs in zip(compare(runs).results.differences, expected, strict=True):
            assert ours[3:7] == approx(theirs[3:7])
    apart = compare({"a": table(truth, pred=a), "b": table(truth[:90], pred=b[:90])}, on=False)
    assert apart["entity_f1", "b"].value == approx(evaluate(truth[:90], b[:90])["entity_f1"].value)
    assert "How the errors divide: b" in apart.text()


def test_batches_merge_though_they_hold_other_types(tmp_path):
    truth, a, b = tagged()
    truth, a, b = ([["O"] * 3, ["B-NEW", "O"], *lists] for lists in (truth, a, b))
    part = np.arange(len(truth)) % 3
    halves = Evaluator("entities"), Evaluator("entities")
    for at, rows in enumerate(
        [slice(1), slice(1, 2), slice(2, 50), slice(50, 99), slice(99, None)]
    ):
        halves[at > 1].update(truth[rows], {"a": a[rows], "b": b[rows]}, by=part[rows])
    halves[1].save(tmp_path / "half.tally")
    merged = halves[0].merge(Evaluator.load(tmp_path / "half.tally")).report()
    whole = evaluate(truth, {"a": a, "b": b}, by=part)
    samples.assert_same(merged, whole, ["metrics", "differences", "entities", "slices"])
    frame = table(truth, pred=a)
    with pytest.raises(InputError, match="Put all rows of a sentence in one batch"):
        Evaluator("entities").update(data=frame[:7]).update(data=frame[7:])


def test_slices_and_weights_equal_their_own_sentences():
    truth, pred, _ = tagged()
    times = np.arange(200) % 3
    sliced = evaluate(truth, pred, by={"part": times})
    alone = evaluate(truth[1::3], pred[1::3])["entity_f1"]
    assert sliced.get("entity_f1", slice={"part": 1})._record[4:7] == approx(alone._record[4:7])
    assert [size.rows for size in sliced.results.slices] == [67, 67, 66]
    repeated = evaluate(
        *([s for s, n in zip(x, times, strict=True) for _ in range(n)] for x in (truth, pred))
    )
    assert numbers(evaluate(truth, pred, count=times)) == approx(numbers(repeated))
    weighted = evaluate(truth, pred, weight=times)
    assert weighted.results.rows == 200 and weighted.results.entities == repeated.results.entities
    assert weighted["entity_f1"].low < repeated["entity_f1"].low
    assert weighted.get("entity_f1", label="PER").low < repeated.get("entity_f1", label="PER").low
    frame = table(truth, pred=pred)
    with pytest.raises(InputError, match="Give those rows one weight"):
        evaluate(data=frame, weight=np.arange(len(frame)) % 2)


def test_intervals_and_the_paired_test_match_a_bootstrap_of_sentences():
    truth, a, b = (lists * 2 for lists in tagged(150))
    truth, a, b = ([s * 3 for s in lists] for lists in (truth, a, b))  # errors come in threes
    report = evaluate(truth, {"a": a, "b": b})
    draws = np.random.default_rng(0).multinomial(300, np.full(300, 1 / 300), 4000)

    def resampled(pred, label=None):
        entities = [
            evaluate([t], [p], task="entities").results.entities
            for t, p in zip(truth[:150], pred, strict=False)
        ]
        counts = [
            sum((np.array(r[2:5]) for r in e if label in (None, r.label)), np.zeros(3))
            for e in entities
        ]
        actual, predicted, right = (draws @ np.array(counts * 2)).T
        return 2 * right / (actual + predicted)

    first, gap = resampled(a), report.results.difference("b", "entity_f1")
    for ours, values in (
        (report["entity_f1", "a"], first),
        (report.get("entity_f1", "a", label="PER"), resampled(a, "PER")),
        (gap, resampled(b) - first),
    ):
        assert ours.high - ours.low == approx(2 * 1.96 * values.std(), rel=0.07)
    perfect = evaluate(truth[:10], truth[:10])["entity_f1"]
    assert perfect.value == 1 and perfect.low < 0.97
    plain, clustered = (evaluate(truth, a, cluster=ids) for ids in (None, np.arange(300) % 150))
    for label in None, "PER":
        one, other = (r.get("entity_f1", label=label) for r in (plain, clustered))
        assert (other.high - other.low) / (one.high - one.low) == approx(2**0.5, rel=0.1)


def test_a_weak_slice_is_found_and_no_other():
    truth, good, bad = tagged(900, noise=(0.05, 0.3))
    source = np.arange(900) % 6
    mixed = [worse if at == 2 else tags for at, tags, worse in zip(source, good, bad, strict=True)]
    for pred, weak in (good, []), (mixed, [(("source", 2),)]):
        frame = table(truth, pred=pred)
        frame["source"] = source[frame.sentence_id]
        for options in {"by": "source"}, {"explore": True}:
            report = evaluate(data=frame, **options)
            assert [size.slice for size in report.results.slices if size.weak] == weak
            assert ("entity F1 is" in " ".join(f.message for f in report.findings)) == bool(weak)


def test_mistakes_are_sentences():
    truth = [["O", "B-A"], ["B-A", "I-A", "B-B"], ["B-B", "O"]]
    pred = [["O", "B-A"], ["B-A", "O", "B-A"], ["O", "O"]]
    worst, other = evaluate(truth, pred, mistakes=5).results.mistakes
    assert (worst.row, worst.truth, worst.pred) == (1, ("A 0:2", "B 2:3"), ("A 0:1", "A 2:3"))
    assert (other.row, other.pred) == (2, ())
    frame = table(truth, pred=pred)
    assert [row.id for row in evaluate(data=frame, mistakes=5).results.mistakes] == [1, 2]


def test_tags_without_sentences_are_one_text():
    truth, pred, _ = ([*chain(*lists)] for lists in tagged())
    report = evaluate(truth, pred)
    assert report.results.entities == evaluate([truth], [pred]).results.entities
    assert "one running text" in " ".join(report.results.setup)
    assert report["entity_f1"].low < report["entity_f1"].value
    assert "f1_macro" in evaluate(truth, pred, task="multiclass")


@pytest.mark.parametrize(
    "classes", ["B-grade O", "A B O AB", "B O", "B-pos B-neg O", "B-class E-class S-class", "I O"]
)
def test_ordinary_classes_are_no_tags(classes):
    truth = classes.split() * 10
    data = {"sentence": [f"Text {at}." for at in range(len(truth))], "truth": truth}
    assert evaluate(truth, truth[::-1]).results.task in ("binary", "multiclass")
    assert evaluate(data=data | {"pred": truth[::-1]}).results.task in ("binary", "multiclass")


def test_what_is_no_tag_is_refused_with_remedies():
    truth, pred = [["[CLS]", "B-A", "I-A", "O"]] * 3, [["O", "B-A", "I-A", "O"]] * 3
    with pytest.raises(InputError, match=r"no tag .*\[CLS\].*ignore=.*multiclass"):
        evaluate(truth, pred)
    assert evaluate(truth, pred, ignore="[CLS]")["accuracy"].value == 1
    assert evaluate(truth, pred, task="multiclass")["accuracy"].value == 0.75
    blank = [["O", "B-A", None, "O"]] * 3
    with pytest.raises(InputError, match="no value"):
        evaluate(pred, blank)
    assert evaluate(pred, blank, missing="wrong")["entity_f1"].value == 0
    with pytest.raises(InputError, match="Make them as long"):
        evaluate([["B-A", "O"], ["O"]], [["B-A"], ["O"]])
    with pytest.raises(InputError, match="labels= their names"):
        evaluate([[0, 1, 2]], logits=np.zeros((1, 3, 4)), labels=TAGS)
    with pytest.raises(InputError, match="lists f1_macro, which needs"):
        evaluate(pred, pred, metrics=["f1_macro"])


def test_sentences_that_come_again_are_refused():
    truth, a, b = tagged(40)
    runs = pd.concat(
        [table(truth, pred=a).assign(model="a"), table(truth, pred=b).assign(model="b")]
    )
    with pytest.raises(InputError, match=r"come again .* doc_id.* model="):
        evaluate(data=runs)
    assert (
        evaluate(data=runs, model="model")["entity_f1", "b"] + 0
        == evaluate(truth, b)["entity_f1"] + 0
    )
    assert evaluate(data=runs.rename(columns={"model": "doc_id"})).results.rows == 80


def test_a_tagger_that_finds_nothing_fails_its_baseline():
    truth, pred, _ = tagged(40)
    assert evaluate(truth, pred, normalize="case").require("beats-baseline")
    idle = evaluate(truth, [["O"] * len(tags) for tags in truth])
    assert idle.results.answer.startswith("Do not rely") and not idle.require("beats-baseline")


def test_text_without_entities_has_no_f1():
    report = evaluate([["O", "O"]], [["O", "O"]], task="entities")
    assert report["entity_f1"].value is None and "cannot be judged" in report.text()


def test_every_format_has_the_types(tmp_path):
    truth, pred, _ = tagged()
    path = conll(tmp_path / "tags.txt", truth, pred)
    words = ["report", path, "--format", "json", "--require", "entity_f1>=0.5"]
    printed = subprocess.check_output([sys.executable, "-m", "fourfold", *words])
    assert json.loads(printed)["rows"] == 200
    for suffix in "html", "md", "txt":
        evaluate(data=path, mistakes=3).save(saved := tmp_path / f"report.{suffix}")
        assert all(word in saved.read_text("utf-8") for word in ("Wrong boundary", "ORG"))
    evaluate(data=path).save(tmp_path / "report.png")


def test_lists_of_tags_that_a_csv_file_spells_out(tmp_path):
    truth, pred = [["B-PER", "O"], ["O", "B-LOC", "I-LOC"]], [["B-PER", "O"], ["O", "B-LOC", "O"]]
    pd.DataFrame({"y_true": [*truth, ["O"]] * 10, "y_pred": [*pred, ["O"]] * 10}).to_csv(
        tmp_path / "a.csv"
    )
    assert "split=" in evaluate(data=tmp_path / "a.csv").findings[0].message
    assert evaluate(data=tmp_path / "a.csv", split=",")["entity_f1"].value == 0.5


def test_shuffled_tokens_are_refused():
    tags = ["B-PER", "I-PER", "O"] * 100
    tokens = pd.DataFrame({"sentence_id": np.arange(300) // 3, "y_true": tags, "y_pred": tags})
    with pytest.raises(InputError, match="Sort the tokens by sentence and position"):
        evaluate(data=tokens.sample(frac=1, random_state=0))
