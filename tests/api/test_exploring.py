"""The search names what was planted, and nothing else."""

import numpy as np
import pandas as pd
import pytest

from fourfold import Evaluator, InputError, compare, evaluate

ROWS = 8000
SPOT = {"region": "north", "plan": 2}


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def rows(random):
    return pd.DataFrame(
        {
            "region": random.choice(["north", "south", "east", "west"], ROWS),
            "plan": random.integers(5, size=ROWS),
            "income": random.lognormal(10, 1, ROWS).round(),
            "day": pd.Timestamp("2024-01-01")
            + pd.to_timedelta(random.integers(360, size=ROWS), "D"),
            "member": random.random(ROWS) < 0.5,
            "store": random.integers(60, size=ROWS).astype(str),
        }
    )


def inside(rows):
    return ((rows.region == "north") & (rows.plan == 2)).to_numpy()


def decided(rows, bad, classes=2):
    random = np.random.default_rng(1)
    truth = random.integers(classes, size=len(rows))
    wrong = random.random(len(rows)) < np.where(bad, 0.45, 0.1)
    return rows.assign(y_true=truth, y_pred=(truth + wrong) % classes)


def named(report):
    return [row["slice"] for row in report.to_dict()["slices"] if row["found"]]


def searched(report):
    return next(line for line in report.results.setup if line.startswith("A search"))


def outputs(random, kind, bad):
    logits = 2.5 * random.normal(size=(ROWS, 4))
    if kind == "regression":
        pred = np.exp(logits[:, 0] / 2)
        return {"truth": pred * (1 + 0.1 * random.normal(size=ROWS) * (1 + 2 * bad)), "pred": pred}
    if kind == "grade":
        return {"grade": random.random(ROWS) > 0.2 + 0.3 * bad}
    if kind == "class logits":
        truth = (logits + random.gumbel(size=logits.shape)).argmax(axis=1)
    else:
        truth = logits + random.logistic(size=logits.shape) > 0
    logits[bad] = random.permutation(logits[bad])
    return {
        "class logits": {"truth": truth, "logits": logits},
        "tags": {"truth": truth, "pred": logits > 0},
        "raw scores": {"truth": truth.T[0], "score": logits[:, 0]},
        "logits": {"truth": truth.T[0], "logits": logits[:, 0]},
    }[kind]


@pytest.mark.parametrize(
    "kind", ["regression", "grade", "class logits", "tags", "raw scores", "logits"]
)
def test_a_planted_pair_is_named_for_every_output(rows, random, kind):
    for bad, expected in ((np.zeros(ROWS, bool), []), (inside(rows), [SPOT])):
        assert named(evaluate(data=rows, explore=True, **outputs(random, kind, bad))) == expected


def test_ordered_classes_count_a_far_miss_once(rows):
    data, bad = decided(rows, inside(rows), 5), inside(rows)
    (size,) = evaluate(data=data, explore=True, task="ordinal").results.slices
    wrong = (data.y_true != data.y_pred).to_numpy()
    assert dict(size.slice) == SPOT and size.mistakes == pytest.approx(
        wrong[bad].sum() / wrong.sum()
    )


def test_the_finding_has_its_rows_its_error_and_its_share_of_mistakes(rows):
    data, bad = decided(rows, inside(rows), 3), inside(rows)
    wrong, report = (data.y_true != data.y_pred).to_numpy(), evaluate(data=data, explore=True)
    (size,) = report.results.slices
    assert (size.rows, size.mistakes) == (bad.sum(), pytest.approx(wrong[bad].sum() / wrong.sum()))
    (message,) = (found.message for found in report.findings if found.code == "weak-slice")
    assert f"region is north and plan is 2 ({bad.sum()} rows)" in message
    assert f"{wrong[bad].mean():.1%}" in message and f"{size.mistakes:.1%} of all" in message
    assert searched(report) == "A search of 6 columns, alone and in pairs, found 1 weak spot."


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("region == 'east'", {"region": "east"}),
        ("store == '17'", {"store": "17"}),
        ("day >= '2024-10-01'", {"day": "2024-10 through 2024-12"}),
        ("member and plan < 2", {"plan": "0 through 1", "member": True}),
    ],
)
def test_a_spot_is_named_as_simply_as_it_can_be(rows, query, expected):
    assert named(evaluate(data=decided(rows, rows.eval(query)), explore=True)) == [expected]


def test_a_range_of_numbers_holds_the_rows_that_it_says(rows):
    data = decided(rows, rows.income > rows.income.quantile(0.75))
    (size,) = evaluate(data=data, explore=True).results.slices
    edge, rest = size.slice[0].value.split(" ", 1)
    assert rest == "and over" and size.rows == (rows.income >= float(edge)).sum()
    assert size.rows == pytest.approx(ROWS / 4, rel=0.03)


def test_missing_values_are_a_slice_and_dropped_rows_stay_aligned(rows, random):
    rows["income"] = rows.income.where(random.random(ROWS) > 0.05)
    data = decided(rows, rows.income.isna())
    data["y_pred"] = data.y_pred.where(random.random(ROWS) > 0.3)
    assert named(evaluate(data=data, explore=True, missing="drop")) == [{"income": None}]


def test_two_spots_are_both_named_without_their_parents(rows):
    data = decided(rows, inside(rows) | (rows.store == "17"))
    assert named(evaluate(data=data, explore=True)) == [SPOT, {"store": "17"}]


def test_each_model_has_its_own_spots(rows):
    data = decided(rows, inside(rows)).assign(other=decided(rows, rows.store == "17").y_pred)
    slices = evaluate(data=data, pred=["y_pred", "other"], explore=True).results.slices
    assert [size.weak for size in slices] == [("y_pred",), ("other",)]


def test_ids_free_text_outputs_and_leaks_are_left_out(rows, random):
    chance = random.random(ROWS)
    truth = random.random(ROWS) < chance
    others = {
        "claim": random.permutation(ROWS),
        "review": [f"text {row}" for row in range(ROWS)],
        "score_b": chance + truth,
        "paid": truth * rows.income,
        "notes": [[row] for row in range(ROWS)],
    }
    report = evaluate(truth, score=chance, data=rows.assign(**others), explore=True)
    assert not named(report) and "search of 6 columns" in searched(report)
    assert all(name in searched(report) for name in others)


def test_weights_counts_and_clusters_are_allowed_for(rows, random):
    data = decided(rows, inside(rows)).assign(w=random.lognormal(0, 0.5, ROWS), n=2)
    assert named(evaluate(data=data, weight="w", count="n", explore=True)) == [SPOT]
    data["w"] = np.where(inside(rows), 0, data.w)
    assert not named(evaluate(data=data, weight="w", explore=True))
    copies = decided(rows, False)[:400].assign(visit=range(400)).loc[np.arange(400).repeat(20)]
    assert not named(evaluate(data=copies, explore=True))  # the index shows the copies
    copies = copies.reset_index(drop=True)
    assert named(evaluate(data=copies, explore=True))
    assert not named(evaluate(data=copies, cluster="visit", explore=True))


def test_files_in_batches_and_a_small_budget(rows, random, tmp_path):
    given = outputs(random, "logits", inside(rows))
    data = rows.assign(y_true=given["truth"], logits=given["logits"])
    for part in range(4):
        data[part::4].to_csv(tmp_path / f"{part}.csv", index=False)
    assert named(evaluate(data=str(tmp_path / "*.csv"), explore=True, memory=1 << 20)) == [SPOT]


def test_past_the_limit_pairs_are_made_of_the_likeliest_columns(rows, random):
    noise = pd.DataFrame(random.integers(4, size=(ROWS, 40))).add_prefix("c")
    report = evaluate(data=decided(noise.join(rows), inside(rows)), explore=True)
    assert named(report) == [SPOT] and "likeliest 32" in searched(report)


def test_columns_can_be_named_and_by_still_holds(rows):
    data = decided(rows, inside(rows))
    assert named(evaluate(data=data, explore=["plan", "income"])) == [{"plan": 2}]
    report = evaluate(data=data, explore=True, by="member")
    assert named(report) == [SPOT] and len(report.results.slices) == 3


def test_nothing_to_search_is_said(rows):
    data = decided(rows, False)[["y_true", "y_pred"]]
    assert "no column" in searched(evaluate(data=data, explore=True))


def test_where_there_can_be_no_search(rows):
    data = decided(rows, False)
    with pytest.raises(InputError, match="data="):
        evaluate([0, 1], [0, 1], explore=True)
    with pytest.raises(InputError, match="to evaluate"):
        Evaluator("binary", explore=True)
    with pytest.raises(InputError, match="different ones"):
        compare({"old": data[:100], "new": data[100:]}, explore=True)
    with pytest.raises(InputError, match="'nope'"):
        evaluate(data=data, explore=["nope"])
    wide = pd.DataFrame(np.zeros((4, 1001))).add_prefix("c").assign(y_true=1, y_pred=1)
    with pytest.raises(InputError, match="limit is 1,000"):
        evaluate(data=wide, explore=True, task="binary")


def test_columns_that_restate_the_errors_are_left_out_whatever_their_names(rows, random):
    chance, noise = random.random(ROWS), random.normal(size=ROWS)
    truth = random.random(ROWS) < chance
    hit, gap = (chance >= 0.5) == truth, abs(chance - truth).round(3)
    scored = evaluate(truth, score=chance, data=rows.assign(hit=hit, gap=gap), explore=True)
    sized = evaluate(
        chance + noise, chance, data=rows.assign(hit=noise, gap=noise**2), explore=True
    )
    for report in (scored, sized):
        assert searched(report).endswith("found no weak spot. It left out hit and gap.")


def test_a_spot_and_its_share_of_mistakes_belong_to_the_model_at_fault(rows):
    data = decided(rows, inside(rows)).assign(sound=decided(rows, False).y_pred)
    report = evaluate("y_true", ["sound", "y_pred"], data=data, explore=True)
    full, share = report.text(full=True), f"{report.results.slices[0].mistakes:.1%}"
    assert "Weak spots: y_pred" in full and "Weak spots: sound" not in full
    assert f"{share} y_pred" in " ".join(report.text().split())


def test_ids_that_repeat_a_few_times_are_left_out(rows):
    rows["borrower"] = [f"B{max(at, 60) // 3}" for at in range(ROWS)]
    report = evaluate(data=decided(rows, np.arange(ROWS) < 60), explore=True)
    assert searched(report).endswith("It left out borrower.") and "B20" not in report.text()


def test_middling_ratings_are_not_weak_beside_extreme_ones(random):
    for _ in range(3):
        band = random.integers(5, size=ROWS)
        level = random.normal(0.8 * (band - 2))
        truth, pred = (own.round().clip(-2, 2) for own in (random.normal(level, 0.8), level))
        assert not named(evaluate(truth, pred, data={"band": band}, task="ordinal", explore=True))


def test_far_misses_among_ordered_classes_are_found(rows, random):
    truth, step = random.integers(2, 9, ROWS), random.integers(-1, 2, ROWS)
    for bad, expected in ((0, []), (inside(rows), [SPOT])):
        pred = truth + step * (1 + bad)
        assert named(evaluate(truth, pred, data=rows, task="ordinal", explore=True)) == expected
