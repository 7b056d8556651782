"""The gate stops broken models, and lets equally good ones through."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import samples
from pytest import approx

from fourfold import InputError, compare, evaluate, metric

N = 20_000
CLAIMS = pd.read_csv(samples.EXAMPLES / "randhie_big_claim_binary.csv")
SPEND = pd.read_csv(samples.EXAMPLES / "randhie_spend_regression.csv")
BY = {"sex": list("FFFFFMMMMMMX"), "land": ["a, b=c"] * 3 + ["d"] * 9}


@pytest.fixture
def random():
    return np.random.default_rng(0)


def expit(z):
    return 1 / (1 + np.exp(-z))


def scored(random, rows=N, shift=0.0):
    """Truth, and its true log odds."""
    z = 1.5 * random.normal(size=rows) + shift
    return random.random(rows) < expit(z), z


def answers(random, truth, right, classes=2):
    return np.where(random.random(len(truth)) < right, truth, (truth + 1) % classes)


def verdict(report, rule="no-regression"):
    (check,) = report.require(rule)
    assert check.passed == (check.outcome == "pass")
    return check.outcome, check.metric


class TestNoRegression:
    def test_the_same_ranking_does_not_excuse_broken_decisions_or_probabilities(self, random):
        y, z = scored(random)
        p = expit(z)
        low = evaluate(y, score={"old": p, "new": p / 100})
        assert verdict(low) == ("fail", "balanced_accuracy")
        assert verdict(low, "no-regression:roc_auc") == ("pass", "roc_auc")
        assert verdict(evaluate(y, score={"old": p, "new": expit(6 * z)})) == ("fail", "log_loss")
        flipped = evaluate(y, {"old": z > 0, "new": z < 0}, score={"old": p, "new": p})
        assert verdict(flipped) == ("fail", "balanced_accuracy")
        assert "balanced accuracy is" in repr(flipped.require("no-regression"))

    def test_tags_and_many_classes_are_guarded_alike(self):
        tags, many = samples.multilabel(3000), samples.multiclass(3000)
        assert (
            verdict(evaluate(tags["y"], score={"a": tags["pa"], "b": tags["pa"] / 3}))[0] == "fail"
        )
        sharp = many["pa"] ** 20 / (many["pa"] ** 20).sum(axis=1, keepdims=True)
        assert verdict(evaluate(many["y"], score={"a": many["pa"], "b": sharp}))[0] == "fail"

    @pytest.mark.parametrize(("noise", "wild"), [(10, [1e6]), (0.9, [500] * 3), (1, [1e9])])
    def test_wild_predictions_are_no_pass(self, random, noise, wild):
        y = random.normal(100, 20, N)
        new = y + noise * random.normal(size=N)
        new[: len(wild)] += wild
        assert not evaluate(y, {"old": y + random.normal(size=N), "new": new}).require(
            "no-regression"
        )

    def test_one_row_of_a_rare_class_does_not_hide_a_drop(self, random):
        y = random.integers(0, 5, N)
        old, new = answers(random, y, 0.9, 5), answers(random, y, 0.7, 5)
        y[0] = old[0] = new[0] = 5
        assert verdict(evaluate(y, {"old": old, "new": new}))[0] == "fail"

    def test_too_few_rows_are_undecided_and_the_line_says_how_many_would_do(self):
        y = np.arange(40) % 2
        old, new = y ^ (np.arange(40) < 4), y ^ (np.arange(40) >= 32)
        report = evaluate(y, {"old": old, "new": new}, require="no-regression")
        (check,) = report.to_dict()["checks"]
        assert (check["outcome"], check["passed"], report.passed) == ("undecided", False, False)
        assert repr(report.require("no-regression")).startswith("UNDECIDED")
        rows = np.arange(int(check["message"].split("about ")[1].split()[0])) % 40
        assert verdict(evaluate(y[rows], {"old": old[rows], "new": new[rows]}))[0] == "fail"

    def test_random_scores_on_few_rows_are_no_pass(self):
        for seed in range(10):
            rows = CLAIMS.sample(600, random_state=seed)
            good = rows.score_a.to_numpy()
            random = np.random.default_rng(seed).permutation(good)
            report = evaluate(rows.y_true, score={"old": good, "new": random})
            drop = report["roc_auc", "old"] - report["roc_auc", "new"]
            assert drop < 0.1 or not report.require("no-regression")

    def test_zeros_are_no_better_than_the_true_mean(self, random):
        mean = random.gamma(2, 0.2, N)
        report = evaluate(random.poisson(mean), {"old": mean, "new": 0 * mean}, task="regression")
        assert verdict(report) == ("fail", "rmse")
        assert [check.passed for check in report.require("beats-baseline")] == [True, False]

    def test_the_limits_never_give_away_a_weak_model_s_skill(self):
        assert not evaluate(SPEND.y_true, {"a": SPEND.pred_a, "b": 0 * SPEND.pred_a}).require(
            "no-regression"
        )
        scores = {"old": CLAIMS.score_a, "new": CLAIMS.score_a / 4}
        assert verdict(evaluate(CLAIMS.y_true, score=scores)) == ("fail", "log_loss")

    def test_a_given_margin_allows_that_much_and_no_more(self, random):
        y = random.integers(0, 2, N)
        old = answers(random, y, 0.9)
        report = evaluate(y, {"old": old, "new": answers(random, old, 0.95)})  # 4 points worse
        outcomes = {
            "": "fail",
            ",margin=0.03": "fail",
            ",margin=5%": "pass",
            ", margin=.039": "fail",
        }
        for start in "no-regression", "no-regression:accuracy":
            assert {end: verdict(report, start + end)[0] for end in outcomes} == outcomes

    def test_a_percentage_of_a_loss_is_of_the_first_model_s(self):
        report = evaluate("y", ["a", "b"], data=samples.regression(N))  # a sixth worse
        assert not report.require("no-regression:mae,margin=10%")
        assert report.require("no-regression:mae,margin=20%", "no-regression:rmse,margin=0.9")
        assert verdict(report, "no-regression,margin=20%") == ("fail", "mae")

    def test_free_form_answers_are_judged_on_accuracy(self):
        rows = np.arange(2000)
        y = np.where(
            rows < 1000, np.where(rows % 2, "yes", "no"), np.char.add("a", rows.astype(str))
        )
        good = np.where(np.where(rows < 1000, rows % 10 < 9, rows % 10 < 4), y, "?")
        bad = np.where(np.where(rows < 1000, rows % 10 < 4, rows % 10 < 6), y, "?")
        assert verdict(evaluate(y, {"old": good, "new": bad})) == ("fail", "accuracy")
        assert verdict(evaluate(y, {"old": bad, "new": good})) == ("pass", "accuracy")
        assert evaluate(y[:1000], good[:1000]).results.headline == "balanced_accuracy"

    def test_near_misses_on_a_scale_beat_exact_hits_with_far_misses(self, random):
        y = random.integers(1, 6, 3000)
        far = np.where(random.random(3000) < 0.6, y, 6 - y)
        near = (y + random.choice([-1, 0, 1], 3000)).clip(1, 5)
        assert verdict(evaluate(y, {"a": far, "b": near}, task="ordinal"))[0] == "pass"
        assert verdict(evaluate(y, {"a": near, "b": far}, task="ordinal")) == (
            "fail",
            "quadratic_kappa",
        )

    def test_dearer_mistakes_fail_where_counts_look_the_same(self, random):
        y, amount = np.arange(N) % 2, random.lognormal(2, 1, N)
        small, large = np.quantile(amount, [0.1, 0.9])
        preds = {"old": y * (amount > small), "new": y * (amount < large)}
        assert verdict(evaluate(y, preds))[0] == "pass"
        assert verdict(evaluate(y, preds, cost={"fp": 1, "fn": amount})) == ("fail", "cost")

    def test_chosen_metrics_are_the_guarded_ones(self, random):
        y, z = scored(random)
        scores = {"old": expit(z), "new": expit(z - 3)}
        assert verdict(evaluate(y, score=scores, metrics=["ks"])) == ("pass", "ks")
        assert verdict(evaluate(y, score=scores, metrics=["ks", "f2"])) == ("fail", "f2")

    def test_a_guarded_metric_cannot_pass_by_losing_its_value(self, random):
        y, z = scored(random, 500)
        scores = {"old": expit(z), "new": expit(z) / 3}
        report = evaluate(y, score=scores, metrics=["roc_auc", "precision"])
        assert verdict(report) == ("undecided", "precision")

    def test_a_metric_with_no_perfect_value_has_a_margin_from_its_spread(self, random):
        @metric(best="high")
        def gain(truth, pred):
            return 1000 - abs(pred - truth)

        y = random.normal(size=15)
        off = {"old": y + random.normal(size=15), "new": y + np.r_[400, random.normal(size=14)]}
        assert verdict(evaluate(y, off, metrics=[gain])) == ("undecided", "gain")

    @pytest.mark.parametrize("scale", [1, 7.5])
    def test_grades(self, random, scale):
        old, same, worse = (scale * (random.random(2000) < share) for share in (0.8, 0.8, 0.7))
        gate = evaluate(grade={"old": old, "same": same, "worse": worse}).require("no-regression")
        assert [check.outcome for check in gate] == ["pass", "fail"]
        with pytest.raises(InputError, match="no baseline"):
            evaluate(grade=old).require("beats-baseline")

    def test_past_the_memory_budget(self, random):
        y, z = random.integers(0, 100, 5000), random.normal(size=(5000, 100))
        odds = {
            name: np.exp(z + lift * np.eye(100)[y]) for name, lift in (("old", 2), ("new", 1.3))
        }
        scores = {name: values / values.sum(axis=1, keepdims=True) for name, values in odds.items()}
        assert not evaluate(y, score=scores, memory=10**6).require("no-regression:roc_auc")

    @pytest.mark.parametrize("rows", [20, 400])
    @pytest.mark.parametrize(
        "extra", [{}, {"weight": "w"}, {"cluster": "site"}, {"cluster": "one"}]
    )
    @pytest.mark.parametrize("task", samples.SETUPS)
    def test_the_same_model_passes_wherever_there_is_an_interval(self, task, extra, rows):
        make, arguments = samples.SETUPS[task]
        data = make(rows) | {"one": np.zeros(rows, int)}
        twice = {
            part: dict.fromkeys("ab", data[values[0]]) if isinstance(values, list) else values
            for part, values in arguments.items()
        }
        outcome = "undecided" if extra.get("cluster") == "one" else "pass"
        assert verdict(evaluate("y", data=data, **twice, **extra))[0] == outcome

    @pytest.mark.parametrize("kind", ["scores", "labels", "skewed"])
    def test_equally_good_models_nearly_always_pass(self, random, kind):
        outcomes = Counter()
        for _ in range(100):
            y, z = scored(random, 2000)
            noisy = {name: z + random.normal(0, 0.5, 2000) for name in "ab"}
            if kind == "scores":
                report = evaluate(y, score={name: expit(values) for name, values in noisy.items()})
            elif kind == "labels":
                report = evaluate(y, {name: values > 0 for name, values in noisy.items()})
            else:
                amounts = np.exp(z / 2) * random.lognormal(-0.5, 1, 2000)
                report = evaluate(
                    amounts, {name: np.exp(values / 2) for name, values in noisy.items()}
                )
            outcomes[verdict(report)[0]] += 1
        assert outcomes["pass"] >= 93 and outcomes["fail"] <= 5


class TestBlanks:
    @staticmethod
    def judged(random, old, new, truth=0.0, rule="no-regression"):
        y = random.integers(0, 2, N).astype(float)
        pred = answers(random, y, 0.9)
        y, old, new = (
            np.where(random.random(N) < share, np.nan, column)
            for share, column in ((truth, y), (old, pred), (new, pred))
        )
        return verdict(evaluate(y, {"old": old, "new": new}, missing="drop"), rule)

    @pytest.mark.parametrize(("old", "new"), [(0, 0.99), (0, 0.03), (0, 0.001), (0.2, 0.4)])
    def test_a_model_cannot_pass_by_not_answering(self, random, old, new):
        assert self.judged(random, old, new) == ("fail", "answered")
        assert self.judged(random, old, new, rule="no-regression:f1") == ("fail", "answered")

    @pytest.mark.parametrize("shares", [(0, 0.00005), (0.3, 0), (0.05, 0.05), (0, 0, 0.5)])
    def test_other_gaps_do_not_count_against_it(self, random, shares):
        assert self.judged(random, *shares)[0] == "pass"

    def test_a_given_margin_covers_blanks_too(self, random):
        assert self.judged(random, 0, 0.03, rule="no-regression:accuracy,margin=5%")[0] == "pass"

    def test_a_few_blanks_cannot_hide_a_rare_class(self):
        hidden = (CLAIMS.y_true == 1) & (CLAIMS.score_a < 0.025)
        assert 0.003 < hidden.mean() < 0.01
        scores = {"old": CLAIMS.score_a, "new": CLAIMS.score_a.mask(hidden)}
        assert verdict(evaluate(CLAIMS.y_true, score=scores, missing="drop")) == (
            "fail",
            "answered",
        )


class TestDifferentRows:
    @staticmethod
    def run(random, rows, noise=0.0):
        y, z = scored(random, rows)
        return pd.DataFrame({"y_true": y, "score": expit(z + noise * random.normal(size=rows))})

    def test_more_rows_cost_more_but_are_no_regression(self, random):
        runs = {"week": self.run(random, 2000), "month": self.run(random, 9000)}
        report = compare(runs, cost={"fp": 1, "fn": 4})
        assert report["cost", "month"] > 3 * report["cost", "week"]
        assert verdict(report) == ("pass", "roc_auc")
        assert verdict(report, "no-regression:cost") == ("pass", "cost_per_row")

    def test_a_model_that_decayed_fails(self, random):
        report = compare({"then": self.run(random, 3000), "now": self.run(random, 1000, noise=2)})
        assert verdict(report) == ("fail", "roc_auc")


class TestBeatsBaseline:
    @pytest.mark.parametrize("seed", range(10))
    def test_a_constant_does_not_beat_itself(self, seed):
        y = np.random.default_rng(seed).lognormal(size=5000)
        for constant in np.median(y), y.mean():
            report = evaluate(y, np.full(5000, constant))
            gate = report.require(*(f"beats-baseline{m}" for m in ("", ":mae", ":rmse", ":r2")))
            assert {check.outcome for check in gate} == {"fail"}

    def test_decisions_must_beat_chance_only_if_they_were_given(self):
        options = {"data": CLAIMS, "score": "score_a"}
        assert verdict(evaluate(**options), "beats-baseline") == ("pass", "roc_auc")
        assert verdict(evaluate(threshold=0.05, **options), "beats-baseline") == ("pass", "roc_auc")
        idle = evaluate(threshold=0.5, **options)
        assert verdict(idle, "beats-baseline") == ("fail", "balanced_accuracy")
        assert idle.require("beats-baseline:roc_auc")

    def test_tags_must_beat_as_many_given_at_random(self, random):
        data = samples.multilabel(1000)
        y, score = data["y"], data["pa"]
        assert verdict(evaluate(y, score > 0.9), "beats-baseline") == ("pass", "f1_macro")
        for useless in random.permutation(data["a"]), 1 - data["a"], np.ones_like(y):
            assert verdict(evaluate(y, useless, score=score), "beats-baseline") == (
                "fail",
                "f1_macro",
            )

    def test_a_regression_may_win_on_either_loss(self):
        gate = evaluate(data=SPEND, pred=["pred_a", "pred_b"]).require("beats-baseline")
        assert [(check.passed, check.metric) for check in gate] == [(True, "rmse"), (True, "mae")]


class TestLimits:
    Y = np.ones(12, int) * (np.arange(12) < 10)

    def report(self, **options):
        return evaluate(self.Y, [1, 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, 0], **options)

    def test_the_worst_slice_speaks_for_all(self):
        report = self.report(by={"sex": [*BY["sex"][:-1], "M"]})
        assert report.require("recall>=0.5", "recall[sex=*]>=0.4", "recall[sex=F]>=0.8")
        (check,) = report.require("recall[sex=*]>=0.5")
        assert (check.outcome, check.value) == ("fail", approx(0.4))
        assert (
            check.message
            == "recall where sex = M is 40.0%, the worst of 2 slices; the limit is 50.0%"
        )
        assert report.require("recall[sex=*]<0.7")[0].value == approx(0.8)

    def test_a_slice_without_a_value_does_not_pass(self):
        (check,) = self.report(by=BY).require("recall[sex=*]>=0.1")
        assert not check.passed and "sex = X is undefined" in check.message

    def test_a_value_may_hold_commas_and_signs(self):
        assert self.report(by=BY).require("recall[land=a, b=c]>=1")

    def test_crossed_slices(self):
        report = self.report(data=pd.DataFrame(BY), by="sex+land")
        assert report.require("recall[sex=F, land=*]>=0.5")
        assert report.require("accuracy[sex+land=*]>=0.5")[0].value == approx(0.5)
        assert not report.require("accuracy[sex=*,land=d]>0.5")

    def test_a_class_may_look_like_a_condition(self):
        report = evaluate(["<=50K", "<=50K", ">50K", "x"], ["<=50K", "x", ">50K", "x"])
        assert report.require("recall[<=50K]>=0.5", "recall[>50K]>=1", "recall[*]>=0.5")
        assert "of class <=50K" in report.require("recall[*]>0.5")[0].message

    def test_cost(self):
        report = self.report(cost={"fp": 1, "fn": 10_000})
        assert report.require("cost<=40000") and not report.require("cost<40000")
        assert not report.require("cost.high<=40000")

    @pytest.mark.parametrize(
        ("rule", "remedy"),
        [
            ("recall[age=*]>=0.5", 'pass by="age"'),
            ("recall[sex=female]>=0.5", "one of the values 'F', 'M', 'X'"),
            ("cost<=5", "with cost="),
            ("f2>=0.5", "name it in metrics="),
        ],
    )
    def test_what_the_report_lacks_is_refused_with_a_remedy(self, rule, remedy):
        with pytest.raises(InputError, match=remedy):
            self.report(by=BY).require(rule)


def test_where_the_headline_has_no_value_the_next_guarded_metric_leads(random):
    y, p = np.zeros(500, int), random.random(500) * 0.6
    assert verdict(evaluate(y, score={"old": p, "new": p})) == ("pass", "balanced_accuracy")
    assert verdict(evaluate(y, score={"old": p, "new": p + 0.3}))[0] == "fail"
    same = evaluate(y, score={"old": p, "new": p})
    assert verdict(same, "no-regression:roc_auc") == ("undecided", "roc_auc")


def test_a_pass_names_what_the_later_model_gives_no_way_to_check(random):
    y, z = scored(random, 500)
    for new, said in (z, True), (expit(z), False):
        line = str(evaluate(y, score={"old": expit(z), "new": new}).require("no-regression"))
        assert ("not checked, as it has none: balanced accuracy" in line) == said


def test_an_interval_that_holds_a_clearly_beaten_baseline_is_left_to_the_table():
    report = evaluate(SPEND.y_true, SPEND.pred_b)
    assert report["mae"].low < report["mae"].baseline < report["mae"].high
    assert report.require("beats-baseline:mae")
    assert "Its MAE is 161.3, against 167.7" in report.results.conclusion
    assert "Its RMSE is 78.23 (" in evaluate(SPEND.y_true, 0.9 * SPEND.y_true).results.conclusion
