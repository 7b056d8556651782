"""The opening says what to do, and agrees with every interval and verdict of its report."""

import re

import numpy as np
import pandas as pd
import pytest
import samples
from hypothesis import given, settings
from hypothesis import strategies as st

from fourfold import InputError, compare, evaluate
from fourfold.wording import exact, number, percent

CLAIMS = {"data": pd.read_csv(samples.EXAMPLES / "randhie_big_claim_binary.csv")}
PRICES = {"fp": 5, "fn": "amount"}
INSTRUCTION = re.compile(r"(Use|Keep|Flag|Do not|Expect|Score|Always|Give|Find out|Carry on)\b")
JARGON = re.compile(r"AUC|F1|MAE|RMSE|R²|WAPE|kappa|baseline|interval|loss\b|recall|precision")


def opening(*columns, **options):
    return checked(evaluate(*columns, **options))


def checked(report):
    results = report.results
    assert results.conclusion.startswith(results.answer)
    assert INSTRUCTION.match(results.answer) and not JARGON.search(results.answer)
    return results


def labels(rows, *shares, classes=3, seed=0):
    """A truth, and models m0, m1... that are right on about these shares of the rows."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    wrong = (random.random(rows) > share for share in shares)
    return y, {f"m{at}": (y + values) % classes for at, values in enumerate(wrong)}


class TestOneModel:
    @pytest.mark.parametrize(
        ("rows", "right", "words"),
        [
            (3000, 0.8, "is clearly better than guessing"),
            (30_000, 0.36, "only a little better than guessing"),
            (
                30,
                0.45,
                "these 30 rows cannot tell whether it is better than guessing; about",
            ),
            (30_000, 0.334, "no better than guessing"),
            (3000, 0.1, "no better than guessing"),
        ],
    )
    def test_is_it_any_good(self, rows, right, words):
        y = np.arange(rows) % 3
        assert words in opening(y, (y + (np.arange(rows) >= rows * right)) % 3).answer

    def test_as_many_rows_as_it_asks_for_do_tell(self):
        y = np.arange(30) % 3
        pred = (y + (np.arange(30) >= 14)) % 3
        rows = np.arange(int(re.search(r"about (\d+)", opening(y, pred).answer)[1])) % 30
        assert "clearly better" in opening(y[rows], pred[rows]).answer

    def test_quantities(self):
        data = samples.regression()
        assert "clearly better than a constant guess" in opening(data["y"], data["a"]).answer
        assert "no better than a constant guess" in opening(data["y"], data["a"][::-1]).answer
        assert "cannot be judged" in opening(0 * data["y"] + 0.5, data["a"]).answer

    def test_tags_and_scales(self):
        tags = samples.multilabel()
        assert "clearly better" in opening(tags["y"], tags["a"]).answer
        assert "no better" in opening(tags["y"], 1 - tags["a"]).answer
        y = np.arange(500) % 5
        assert "clearly better" in opening(y, np.minimum(y + 1, 4), task="ordinal").answer
        assert "no better" in opening(y, 4 - y, task="ordinal").answer

    def test_grades_are_stated_and_not_judged(self):
        results = opening(grade=np.arange(200) < 50)
        assert "25.0%" in results.answer and "better" not in results.conclusion

    def test_a_threshold_is_named_only_if_the_usual_one_is_poor_or_absent(self):
        poor, data = opening(score="score_a", **CLAIMS), samples.binary(3000, rate=0.5)
        assert f"{exact(poor.thresholds[0].rounded)}, not 0.5:" in poor.answer
        assert poor.advised == {"score_a": poor.thresholds[0]} and "best F1" in poor.conclusion
        assert "190 positives" not in poor.conclusion and "At 0.5" not in poor.conclusion
        sound = opening("y", score="a", data=data)
        assert "flag" not in sound.conclusion and not sound.advised
        assert "Flag rows from a score of" in opening(data["y"], score=9 * data["a"]).answer

    def test_a_given_threshold_is_judged_and_not_chosen_again(self):
        assert "flag" not in opening(score="score_a", threshold=0.01, **CLAIMS).conclusion
        idle = opening(score="score_a", threshold=0.9, **CLAIMS)
        assert idle.answer.endswith("but its decisions at threshold 0.9 are no better.")

    def test_targets_get_their_threshold(self):
        results = opening(score="score_a", min_recall=0.9, min_precision=0.9, **CLAIMS)
        point = next(row for row in results.thresholds if row.rule == "recall")
        assert f"At {exact(point.rounded)}, for a recall of 90%" in results.conclusion
        assert f"may be {percent(point.low)} to {percent(point.high)}" in results.conclusion
        assert f"threshold {exact(point.assured)} reaches the target" in results.conclusion
        assert results.advised == {"score_a": point}
        assert "No threshold reaches a precision of 90%" in results.conclusion


class TestCosts:
    def test_a_saving_has_its_threshold_and_its_size(self):
        results = opening(score="score_a", cost={"fp": 5, "fn": 100}, **CLAIMS)
        best = results.thresholds[0]
        assert f"Use the model at threshold {exact(best.rounded)}" in results.answer
        assert (
            f"saves about {number(19_000 - best.held_out_cost)} over flagging nothing"
            in results.answer
        )
        assert number(best.cost) not in results.conclusion

    @pytest.mark.parametrize(
        ("options", "words"),
        [
            ({"cost": PRICES}, "Flag every row: the model does not clearly save money."),
            ({"cost": PRICES, "threshold": 0.5}, "Flag every row: the model does not save"),
            ({"cost": {"fp": 5, "fn": 1}}, "Flag nothing: the model does not save"),
        ],
    )
    def test_no_saving_is_promised_that_the_rows_do_not_show(self, options, words):
        assert words in opening(score="score_a", **options, **CLAIMS).answer

    def test_neither_model_of_the_claims_beats_flagging_everything(self):
        results = opening(score=["score_a", "score_b"], cost=PRICES, **CLAIMS)
        assert results.answer == "Flag every row: neither model clearly saves money."
        assert results.leader is None and not results.advised and results.deciding == "cost"
        assert number(results.thresholds[0].held_out_cost) not in results.conclusion

    def test_a_dear_threshold_is_told_of_a_cheaper_one(self):
        options = {"score": "a", "data": samples.binary(5000), "cost": {"fp": 1, "fn": 5}}
        dear = opening("y", threshold=0.8, **options)
        assert dear.answer.startswith(f"Use the model at threshold {dear.thresholds[0].rounded}")
        assert dear.answer.endswith("over threshold 0.8.")
        assert f"is {number(dear.thresholds[0].held_out_cost)} (" in dear.conclusion
        assert dear.advised == {"a": dear.thresholds[0]}
        assert not opening("y", threshold=0.17, **options).advised
        both = opening("y", threshold=0.99, **{**options, "score": ["a", "b"]})
        assert re.match("Use . at threshold .* over threshold 0.99", both.answer)

    def test_many_classes_are_held_against_one_answer(self):
        y, models = labels(900, 0.9)
        assert "over always answering 0" in opening(y, models["m0"], cost=1 - np.eye(3)).answer

    def test_cost_and_not_accuracy_chooses_the_model(self):
        y, rows = np.arange(4000) % 2, np.arange(4000)
        models = {"misses": y * (rows >= 400), "alarms": y | (rows < 1000)}
        assert opening(y, models).leader == "misses"
        results = opening(y, models, cost={"fp": 1, "fn": 8})
        assert results.leader == "alarms"
        assert "if cost is all that matters" in results.answer and "1,100 less" in results.answer


class TestSeveralModels:
    @pytest.mark.parametrize(
        ("rows", "shares", "leader", "words"),
        [
            (3000, (0.7, 0.9), "m1", "Use m1: it is clearly better than m0."),
            (3000, (0.9, 0.7), "m0", "Keep m0: m1 does clearly worse."),
            (30_000, (0.8, 0.8), None, "Use either m0 or m1: m1 is about as good"),
            (90, (0.7, 0.8), None, "these 90 rows cannot tell"),
            (3000, (0.1, 0.3), None, "neither is clearly better than guessing"),
            (3000, (0.9, 0.7, 0.6), "m0", "every other model does clearly worse"),
        ],
    )
    def test_which_model(self, rows, shares, leader, words):
        results = opening(*labels(rows, *shares))
        assert words in results.answer and results.leader == leader

    def test_a_large_drop_on_few_rows_is_not_called_a_tie(self):
        rows = np.arange(40)
        y = rows % 2
        results = opening(y, {"old": y ^ (rows < 4), "new": y ^ (rows >= 32)})
        assert "cannot tell whether new is as bad as it looks" in results.answer

    @pytest.mark.parametrize(
        ("second", "ahead"),
        [(0.8, "clearly ahead of the rest."), (0.895, "but not clearly ahead of m2.")],
    )
    def test_the_best_of_three_is_held_against_the_runner_up(self, second, ahead):
        results = opening(*labels(3000, 0.6, 0.9, second, seed=2))
        assert results.leader == "m1"
        assert f"the best is m1, {ahead}" in results.conclusion
        pairs = [(gap.model, gap.against, gap.metric) for gap in results.against_best]
        assert pairs == [(name, "m1", results.deciding) for name in ("m2", "m0")]
        assert results.against_best[1].value == -results.difference("m1", results.deciding).value

    def test_the_runner_up_is_paired_row_by_row(self):
        data = samples.regression(2000)
        y, best = data["y"], data["a"]
        models = {"old": y + 9, "close": y + 1.01 * (best - y), "best": best}
        assert "best, clearly ahead of the rest" in opening(y, models).conclusion

    @pytest.mark.parametrize("metrics", [None, ["accuracy"], ["f1_macro"]])
    @pytest.mark.parametrize("fixed", [6, 50])
    def test_the_order_of_the_models_does_not_decide_about_the_runner_up(self, metrics, fixed):
        y, models = labels(3000, 0.6, 0.7, 0.9)
        models["m3"] = np.where(np.arange(3000) < 10 * fixed, y, models["m2"])
        models["m3"][-3:] = y[-3:] + 1
        text = opening(y, models, metrics=metrics, labels=range(3)).conclusion
        pair = opening(y, {m: models[m] for m in ("m2", "m3")}, metrics=metrics, labels=range(3))
        assert (", clearly ahead" in text) == (pair.leader == "m3") == (fixed == 50)

    def test_a_gain_that_has_a_price_is_no_recommendation(self):
        path = samples.EXAMPLES / "randhie_spend_regression.csv"
        results = opening(data=path, pred=["pred_a", "pred_b"])
        assert results.leader is None and "it is a trade" in results.answer
        assert "gains on MAE (161.3 against 213.7), and loses on RMSE" in results.conclusion
        assert " gains" not in opening(score=["score_a", "score_b"], **CLAIMS).conclusion

    def test_a_gain_beside_the_headline_is_named_but_makes_no_winner(self):
        data = samples.binary(3000)
        results = opening(data["y"], score={"low": data["a"] / 100, "right": data["a"]})
        assert results.leader is None and results.answer.startswith("Use right only if its gain")
        assert "right gains on balanced accuracy" in results.conclusion

    def test_blanks_are_no_way_to_win(self):
        y, models = labels(3000, 0.7, 0.9)
        models["m1"] = np.where(np.arange(3000) < 1500, np.nan, models["m1"])
        results = opening(y, models, missing="drop")
        assert results.leader == "m0" and "answered (50.0% against 100.0%)" in results.conclusion
        assert "trade" not in results.answer and " gains" not in results.conclusion

    def test_one_model_can_beat_another_where_the_truth_never_varies(self):
        y, some = np.ones(50, int), np.arange(50) % 2
        assert opening(y, {"old": y, "new": some}).answer == "Keep old: new does clearly worse."
        assert opening(y, {"old": some, "new": y}).leader == "new"
        same = opening(y, score={"old": some / 2 + 0.2, "new": some / 2 + 0.2})
        assert "cannot be judged" in same.answer and "undefined" not in same.conclusion

    def test_a_model_without_a_value_is_not_called_a_tie(self):
        data = samples.binary()
        models = {"old": data["a"], "new": data["a"] / 100}
        assert (
            "new cannot be judged" in opening(data["y"], score=models, metrics="precision").answer
        )

    def test_grades(self):
        rows = np.arange(500)
        assert opening(grade={"old": rows < 170, "new": rows < 430}).leader == "new"

    @pytest.mark.parametrize(
        ("rows", "right", "words"),
        [
            (9000, 0.7, "the results are clearly worse"),
            (9000, 0.9, "Carry on: there is a clear gain"),
            (9000, 0.8, "Carry on: there is no clear change overall"),
            (30, 0.6, "cannot tell"),
        ],
    )
    def test_runs_on_other_rows_say_whether_it_held_up(self, rows, right, words):
        runs = {"train": labels(9000, 0.8), "test": labels(rows, right, seed=1)}
        frames = {
            run: pd.DataFrame({"y_true": y, "y_pred": values["m0"]})
            for run, (y, values) in runs.items()
        }
        results = checked(compare(frames, on=False))
        assert words in results.answer and results.leader is None


def test_advice_names_only_metrics_that_were_chosen():
    results = evaluate("y", score="a", data=samples.binary(), metrics=["ks"]).results
    assert results.advice.startswith("Quote KS") and "accuracy" not in results.advice


def _models(task, rows, noises, random):
    """A truth, and arguments for models of several qualities."""
    z = 1.5 * random.normal(size=(rows, *{"many": [3], "tags": [2]}.get(task, [])))
    guesses = {
        f"m{at}": z * random.choice([1, 1, 3, -1]) + noise * random.normal(size=z.shape)
        for at, noise in enumerate(noises)
    }
    if task == "quantities":
        return {"truth": z + random.standard_t(3, rows), "pred": guesses}
    if task == "grades":
        return {"grade": {name: values > z for name, values in guesses.items()}}
    if task == "many":
        truth = (z + random.gumbel(size=z.shape)).argmax(axis=1)
        return {"truth": truth, "logits": guesses, "labels": range(3)}
    truth = (z + random.logistic(size=z.shape) > 1).astype(int)
    if task == "labels":
        return {
            "truth": truth,
            "pred": {name: (values > 1) * 1 for name, values in guesses.items()},
        }
    return {
        "truth": truth,
        "score": {n: 1 / (1 + np.exp(1 - values)) for n, values in guesses.items()},
    }


CHOSEN = {
    "scores": ["ks", "precision", "ece", "f2"],
    "labels": ["recall", "mcc"],
    "many": ["f1_macro", "log_loss"],
    "tags": ["accuracy"],
    "quantities": ["bias", "max_error", "r2", "pinball_0.9"],
    "grades": ["grade"],
}


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    task=st.sampled_from(list(CHOSEN)),
    rows=st.sampled_from([1, 3, 30, 300, 2000]),
    noises=st.lists(st.sampled_from([0, 0.5, 2, 30]), min_size=1, max_size=3),
    extras=st.sets(st.sampled_from(["weight", "cluster", "cost", "metrics", "threshold"])),
    seed=st.integers(0, 10**6),
)
def test_no_interval_verdict_and_sentence_disagree(task, rows, noises, extras, seed):
    random = np.random.default_rng(seed)
    options = _models(task, rows, noises, random)
    possible = {
        "weight": random.uniform(0.1, 3, rows),
        "cluster": random.integers(random.choice([1, 8, 200]), size=rows),
        "metrics": random.permutation(CHOSEN[task])[:2].tolist(),
        "cost": {"fp": 3, "fn": random.lognormal(1, 1, rows)}
        if task in ("scores", "labels")
        else None,
        "threshold": 0.3 if task == "scores" else None,
    }
    options["task"] = "multilabel" if task == "tags" else None
    report = evaluate(**options, **{name: possible[name] for name in extras})
    results, text = report.results, report.results.conclusion
    assert not re.search(r"\bnan\b|\bNone\b(?! of)|\binf\b", text)
    measures = {(row.model, row.metric): row for row in results.metrics if row.label is None}
    gaps = {(row.model, row.metric): row for row in results.differences}

    for gap in gaps.values():
        if gap.low is not None and results.about[gap.metric].best != "zero":
            assert (gap.verdict == "unclear") == (gap.low <= 0 <= gap.high)
            rises = (gap.value > 0) == (results.about[gap.metric].best == "high")
            assert gap.verdict in ("unclear", "better" if rises else "worse")

    for (model, name), row in measures.items():
        if row.low is not None and row.baseline is not None:
            sign = 1 if results.about[name].best == "high" else -1
            least, most = sorted(sign * (end - row.baseline) for end in (row.low, row.high))
            beaten = bool(report.require(f"beats-baseline:{name}@{model}"))
            assert beaten >= (least > 1e-9) and beaten <= (most > 0)

    def useful(model):
        if "cost" in results.about:
            return bool(report.require(f"beats-baseline:cost@{model}"))
        try:
            return bool(report.require(f"beats-baseline@{model}"))
        except InputError:  # it has no baseline
            return None

    assert INSTRUCTION.match(results.answer)
    if len(noises) == 1:
        moved = "over threshold" in results.answer or "over the given" in results.answer
        praised = re.search(r"it saves|is (clearly|only a little) better", results.answer)
        assert moved or "cannot be judged" in results.answer or bool(praised) == bool(useful("m0"))
        if praised and "cost" not in results.about and "metrics" not in extras:
            assert not any("Do not rely" in finding.message for finding in results.findings)
        return

    checks = {check.model: check for check in report.require("no-regression")}
    for model, check in checks.items():
        assert check.outcome != "fail" or gaps[model, check.metric].verdict == "worse"
        assert ("clearly worse" in check.message) == (check.outcome == "fail")
    by_cost = "if cost is all that matters" in results.answer or "that saves" in results.answer
    assert by_cost or all(checks[model].passed for model in results.endorsed)
    if results.leader not in (None, "m0"):
        assert gaps[results.leader, results.deciding].verdict == "better"
    if results.leader:
        assert useful(results.leader) is not False
    if "does clearly worse" in results.answer:
        assert {check.outcome for check in checks.values()} == {"fail"}
    if results.answer.startswith(("Keep", "Do not switch")) and len(checks) == 1:
        assert not checks["m1"].passed
    for gap in results.against_best:
        assert gap.verdict != "better"
        assert gap.low is None or (gap.verdict == "unclear") == (gap.low <= 0 <= gap.high)


def test_advice_quotes_the_cost_where_there_is_one():
    assert evaluate(score="score_a", cost=PRICES, **CLAIMS).results.advice.startswith("Quote cost")
    assert "cost" not in evaluate(score="score_a", **CLAIMS).results.advice


def test_a_loser_s_poor_threshold_is_no_advice():
    data = samples.binary(3000, rate=0.5)
    noise = np.random.default_rng(0).random(3000)
    results = opening(data["y"], score={"old": (data["a"] + noise) / 5, "new": data["a"]})
    assert results.leader == "new" and not results.advised


def test_an_undecided_drop_is_told_alike_by_the_opening_and_the_gate():
    row = np.arange(100)
    report = evaluate(grade={"old": row < 80, "new": (row >= 12) & (row < 84)})
    [check] = report.require("no-regression")
    assert check.outcome == "undecided" and report.results.answer.startswith("Keep old for now")
    for text in check.message, report.results.conclusion.lower():
        assert "broke 12 rows and fixed 4" in text
        assert re.search(r"a drop of up to 16\.\d points is not ruled out", text)
