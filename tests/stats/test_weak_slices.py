"""A slice is weak where the model is at fault, and nowhere else."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import hypergeom

from fourfold import Evaluator, evaluate
from fourfold.assembly.single import assemble
from fourfold.slices.contrasts import Parts, Strata
from fourfold.slices.weak_slices import reason

ROWS = 12_000


@pytest.fixture
def random():
    return np.random.default_rng(0)


def expit(z):
    return 1 / (1 + np.exp(-z))


def faults(report):
    return {
        size.slice[0].value: {fault.fault for fault in size.faults}
        for size in report.results.slices
        if size.weak
    }


def message(report, code):
    return next((found.message for found in report.findings if found.code == code), None)


def scored(random, rows=ROWS, slices=6, centre=-1.0):
    """Groups whose shares of positives and spreads differ, the truth, and its true chances."""
    group = random.integers(slices, size=rows)
    spread, shift = np.linspace(1, 2, slices), np.linspace(1.5, -1.5, slices)
    chance = expit(spread[group] * random.normal(size=rows) + shift[group] + centre)
    return group, random.random(rows) < chance, chance


def classed(random, classes, rows=ROWS):
    """As `scored`, with a chance per class."""
    group = random.integers(4, size=rows)
    chance = np.exp(
        2 * random.normal(size=(rows, classes)) + random.normal(size=(4, classes))[group]
    )
    chance /= chance.sum(axis=1, keepdims=True)
    return group, (chance.cumsum(axis=1) < random.random((rows, 1))).sum(axis=1), chance


def designs(random, rows=ROWS):
    return [
        {},
        {"weight": random.lognormal(0, 0.7, rows)},
        {"count": random.integers(1, 3, rows)},
        {"cluster": np.arange(rows) // 4},
        {"memory": 10**6},
        {"memory": 10**6, "cluster": np.arange(rows) // 4},
    ]


@pytest.mark.parametrize(("rows", "bad", "all_bad"), [(30, 5, 20), (200, 12, 40), (100, 70, 1000)])
def test_tails_are_close_to_fisher_s(rows, bad, all_bad):
    mass = np.array([bad, rows - bad, all_bad - bad, 2000 - rows - all_bad + bad], float)
    wrong = np.array([1.0, 0, 1, 0])
    strata = Strata(Parts(2, np.array([0, 0, 1, 1]), mass, mass, mass), np.zeros(4, int), 1)
    with np.errstate(all="ignore"):
        chance = strata.contrast(wrong, strata.sums(wrong))[0].pooled().p_value(None)[0]
    assert 0.6 < chance / hypergeom.sf(bad - 1, 2000, all_bad, rows) < 4


class TestDecisions:
    def test_a_hard_class_is_no_fault_but_more_errors_within_it_are(self, random):
        group = random.integers(2, size=ROWS)
        shares = np.array([[0.7, 0.9], [0.1, 0.3]])[group]
        truth = (shares < random.random((ROWS, 1))).sum(axis=1)
        rate, luck = np.array([0.05, 0.15, 0.3])[truth], random.random(ROWS)
        assert not faults(evaluate(truth, (truth + (luck < rate)) % 3, by=group))
        rate[(group == 1) & (truth == 0)] = 0.3
        report = evaluate(truth, (truth + (luck < rate)) % 3, by=group)
        assert list(faults(report)) == [1]
        assert "on class 0 is 27.5%, against 4.7%" in message(report, "weak-slice")

    def test_middling_shares_are_not_blamed_beside_extreme_ones(self, random):
        group = random.integers(3, size=60_000)
        chance = expit(1.5 * random.normal(size=60_000) + 3 * (group - 1))
        report = evaluate(random.random(60_000) < chance, chance > 0.5, by=group)
        assert not faults(report)
        assert message(report, "rate-gap")

    def test_guesses_are_weak_even_if_they_miss_fewer(self, random):
        group, truth, chance = scored(random)
        pred = np.where(group == 2, random.random(ROWS) < 0.8, chance > 0.5)
        assert list(faults(evaluate(truth, pred, by=group))) == [2]

    def test_equal_slices_have_no_gap(self, random):
        _, truth, chance = scored(random)
        report = evaluate(truth, score=chance, by=random.integers(10, size=ROWS))
        assert not message(report, "rate-gap")

    def test_free_form_answers_are_alike(self, random):
        truth, group = np.arange(3000), random.integers(5, size=3000)
        wrong = random.random(3000) < np.where(group == 2, 0.6, 0.3)
        report = evaluate(truth, np.where(wrong, -1, truth), by=group, task="multiclass")
        assert faults(report) == {2: {"errors"}}

    def test_decisions_that_broke_beside_sound_scores(self, random):
        group, truth, chance = scored(random)
        assert not faults(evaluate(truth, chance > 0.3, score=chance, by=group))
        pred = (chance > 0.3) ^ ((group == 3) & (random.random(ROWS) < 0.4))
        assert list(faults(evaluate(truth, pred, score=chance, by=group))) == [3]

    @pytest.mark.parametrize("scores", [False, True])
    def test_one_label_of_several_that_broke(self, random, scores):
        group = random.integers(4, size=ROWS)
        chance = expit(2 * random.normal(size=(ROWS, 5)) + random.normal(-1, 0.7, (4, 5))[group])
        truth = random.random(chance.shape) < chance

        def report():
            return evaluate(
                truth, by=group, **{"score": chance} if scores else {"pred": chance > 0.5}
            )

        assert not faults(report())
        chance[group == 1, 3] = random.permutation(chance[group == 1, 3])
        (size,) = (size for size in report().results.slices if size.weak)
        assert (size.slice[0].value, size.faults[0].label) == (1, 3)


class TestScores:
    @pytest.mark.parametrize("design", range(6))
    @pytest.mark.parametrize("fault", [None, "ranking", "total"])
    def test_a_broken_slice_is_found_in_every_design(self, random, design, fault):
        group, truth, chance = scored(random)
        if fault:
            own = chance[group == 2]
            chance[group == 2] = own / 2 if fault == "total" else random.permutation(own)
        found = faults(evaluate(truth, score=chance, by=group, **designs(random)[design]))
        assert list(found) == ([2] if fault else [])
        assert not fault or fault in found[2]

    def test_the_record_holds_the_table_s_number(self, random):
        group, truth, chance = scored(random)
        chance[group == 2] = random.permutation(chance[group == 2])
        results = evaluate(truth, score=chance, by=group).results
        size = results.slices[2]
        auc = next(m for m in results.metrics if m.slice == size.slice and m.metric == "roc_auc")
        assert reason(size.faults[0]).startswith(f"ROC AUC {auc.value:.3f}, implied 0.7")

    def test_a_flaw_that_all_rows_share_blames_no_slice(self, random):
        group, truth, chance = scored(random, 60_000)
        assert not faults(
            evaluate(truth, score=chance**3 / (chance**3 + (1 - chance) ** 3), by=group)
        )

    def test_scores_far_from_all_others_are_judged_by_their_promise(self, random):
        group, truth, chance = scored(random)
        chance[group == 4] /= 1e6
        assert faults(evaluate(truth, score=chance, by=group)) == {4: {"total"}}

    def test_raw_scores_that_drifted(self, random):
        group, truth, chance = scored(random)
        raw = np.log(chance / (1 - chance))
        assert not faults(evaluate(truth, by=group, score=raw))
        assert list(faults(evaluate(truth, by=group, score=raw - 1.5 * (group == 1)))) == [1]

    @pytest.mark.parametrize("classes", [4, 300])
    def test_many_classes(self, random, classes):
        group, truth, chance = classed(random, classes, 3000)
        assert not faults(evaluate(truth, score=chance, by=group, labels=range(classes)))
        chance[group == 3] = random.permutation(chance[group == 3])
        assert list(faults(evaluate(truth, score=chance, by=group, labels=range(classes)))) == [3]

    def test_copies_in_a_cluster_are_no_evidence(self, random):
        group, truth, chance = (column.repeat(40) for column in scored(random, 600, 12))
        assert faults(evaluate(truth, score=chance, by=group))
        assert not faults(
            evaluate(truth, score=chance, by=group, cluster=np.arange(600).repeat(40))
        )

    def test_batches_give_the_same_verdict(self, random):
        group, truth, chance = scored(random)
        chance[group == 2] /= 2
        stream = Evaluator("binary")
        for rows in np.array_split(np.arange(ROWS), 5):
            stream.update(truth[rows], score=chance[rows], by=group[rows])
        ours, theirs = (
            r.results.slices[2] for r in (stream.report(), evaluate(truth, score=chance, by=group))
        )
        assert ours.faults[0][3:] == pytest.approx(theirs.faults[0][3:])


class TestQuantities:
    LEVEL = np.repeat([2.0, 5, 20, 100, 500], 2400)

    def report(self, truth, pred, **more):
        return evaluate(truth, pred, task="regression", by=self.LEVEL, **more)

    def test_large_values_are_no_fault_and_are_said_to_be_in_line(self, random):
        report = self.report(random.poisson(self.LEVEL), self.LEVEL)
        assert not faults(report)
        assert "is 500" in message(report, "largest-errors")

    @pytest.mark.parametrize("design", range(6))
    @pytest.mark.parametrize("level", [2, 500])
    def test_bias_is_judged_against_the_level(self, random, design, level):
        pred = self.LEVEL * np.where(level == self.LEVEL, 1.5, 1)
        found = faults(self.report(random.poisson(self.LEVEL), pred, **designs(random)[design]))
        assert list(found) == [level]
        assert "bias" in found[level]

    def test_a_noisy_series_with_no_like(self, random):
        noise = random.normal(size=ROWS) * np.where(self.LEVEL == 20, 40, np.sqrt(self.LEVEL))
        assert faults(self.report(self.LEVEL + noise, self.LEVEL)) == {20: {"outsize misses"}}

    def test_a_forecast_worse_than_its_own_mean(self, random):
        pred = self.LEVEL + (self.LEVEL == 100) * random.normal(0, 2, ROWS)
        assert "constant" in faults(self.report(self.LEVEL + random.normal(size=ROWS), pred))[100]

    def test_one_wild_row_neither_blames_its_slice_nor_hides_another(self, random):
        group, pred = random.integers(8, size=ROWS), random.normal(100, 10, ROWS)
        truth = pred + random.normal(size=ROWS) * np.where(group == 5, 2, 1)
        truth[np.flatnonzero(group == 1)[0]] = 1e7
        assert faults(evaluate(truth, pred, by=group)) == {5: {"misses"}}

    def test_a_bias_that_all_share_blames_no_slice(self, random):
        assert not faults(self.report(random.poisson(self.LEVEL), 0.7 * self.LEVEL))


def test_downsampled_negatives_make_no_slice_weak(random):
    alarms = 0
    for _ in range(30):
        group, truth, chance = scored(random, 4000, 20, centre=0)
        kept = truth | (random.random(4000) < 0.05)
        given = {"score": chance[kept], "by": group[kept], "weight": np.where(truth, 1, 20)[kept]}
        alarms += bool(faults(evaluate(truth[kept], **given)))
    assert alarms <= 2


def test_a_spot_whose_scores_are_too_high_gives_that_as_its_evidence(random):
    group, truth, chance = scored(random, slices=2)
    score = np.where(group == 1, chance**0.6, chance)
    report = evaluate(data={"y_true": truth, "y_prob": score, "sex": group}, explore=True)
    said, shares = (
        message(report, "weak-slice"),
        (truth[group == 1].mean(), score[group == 1].mean()),
    )
    assert said.startswith("Where sex is 1 (") and "the scores are too high" in said
    assert re.findall(r"[\d.]+%", said) == [f"{share:.1%}" for share in shares]


def test_right_models_rarely_get_a_weak_slice(random):
    alarms = 0
    for _ in range(40):
        group, truth, chance = scored(random, 1500, 8)
        level = np.exp(group / 2 + random.normal(0, 0.3, 1500))
        alarms += bool(faults(evaluate(truth, score=chance, by=group)))
        alarms += bool(faults(evaluate(random.poisson(level), level, by=group, task="regression")))
    assert alarms <= 4


@pytest.mark.parametrize("design", range(4))
@pytest.mark.parametrize("marks", [False, True])
def test_low_grades(random, design, marks):
    group, luck = random.integers(8, size=ROWS), random.random(ROWS)
    for drop, expected in ((0, {}), (0.12, {3: {"grade"}})):
        grade = luck - drop * (group == 3)
        report = evaluate(
            grade=grade if marks else grade > 0.3, by=group, **designs(random)[design]
        )
        assert faults(report) == expected


def test_far_misses_among_ordered_classes(random):
    group, truth = random.integers(4, size=ROWS), random.integers(9, size=ROWS)
    pred = (truth + (random.random(ROWS) < 0.3) * np.where(group == 1, 4, 1)) % 9
    assert faults(evaluate(truth, pred, by=group, task="ordinal")) == {1: {"steps"}}


def test_a_default_cluster_costs_no_slice_its_interval_or_its_test(random):
    series = np.arange(30).repeat(100)
    truth = random.poisson(20, 3000)
    data = {"user_id": series, "y_true": truth, "y_pred": np.where(series == 7, 30.5, 20.5)}
    report = evaluate(data=data, by={"user": series})
    assert "cluster" in " ".join(report.results.setup)
    assert list(faults(report)) == [7]
    assert all(m.low is not None for m in report.results.metrics if m.metric == "mae")


@pytest.mark.parametrize("spoiled", [0.1, 0.3])
def test_listed_tags_are_judged_as_their_matrix_is(random, spoiled):
    truth, group = random.random((3000, 4)) < 0.3, random.integers(3, size=3000)
    pred = truth ^ (random.random(truth.shape) < np.where(group == 1, spoiled, 0.1)[:, None])
    lists = ([[*np.array(list("zyxw"))[row]] for row in own] for own in (truth, pred))
    found = faults(evaluate(*lists, by=group))
    assert found == faults(evaluate(truth, pred, by=group))
    assert list(found) == [1] * (spoiled > 0.1)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_slice_whose_rows_were_given_up_leaves_the_others_their_tests(random, task):
    chance, group = random.random(ROWS), random.integers(4, size=ROWS)
    output = np.where(group == 2, random.permutation(chance), chance)
    given = {"truth": chance + random.normal(0, 0.05, ROWS), "pred": output}
    if task == "binary":
        given = {"truth": random.random(ROWS) < chance, "score": output}
    state = Evaluator(task).update(**given, by=group)._accumulator.state()
    summary = state.summaries["slice",]
    at = [key[0].value for key in summary.slices].index(0)
    lost = replace(summary.ranks, abandoned=(at,))
    summaries = {**state.summaries, ("slice",): replace(summary, ranks=lost)}
    sizes = assemble(replace(state, summaries=summaries)).slices
    assert [size.slice[0].value for size in sizes if size.weak] == [2]


def test_stray_predictions_in_every_size_band_blame_none_for_its_misses():
    random = np.random.default_rng(1)
    size = random.lognormal(10, 0.7, 60_000)
    truth = size * random.gamma(3, 1 / 3, len(size))
    stray = np.where(random.random(len(size)) < 0.085, random.lognormal(0, 0.9, len(size)), 1)
    found = faults(evaluate(truth, size * stray, by={"size": size}))
    assert not any("misses" in own for own in found.values())
