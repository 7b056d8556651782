"""Each primitive, in both forms, against plain NumPy."""

import numpy as np
import pytest

from fourfold.formulas import losses
from fourfold.kernels.compiler import account
from fourfold.kernels.counting import Span, count_equal, count_margins, count_pairs
from fourfold.kernels.moments import Term, describe
from fourfold.kernels.sorting import meet, ordering, settle, sort_all, split
from fourfold.kernels.summing import extent, sum_rows
from fourfold.kernels.threads import CHUNK

pytestmark = pytest.mark.usefixtures("both_forms")
sizes = pytest.mark.parametrize("rows", [1, 7, CHUNK + 3])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@sizes
@pytest.mark.parametrize(("low", "size"), [(0, 2), (0, 16), (-3, 7), (5, 300)])
def test_counts_equal_a_scatter(rng, rows, low, size):
    a, b = rng.integers(low, low + size, (2, rows))
    for weight in (None, rng.random(rows)):
        want = np.zeros((size, size))
        np.add.at(want, (a - low, b - low), 1 if weight is None else weight)
        spans = Span(a, low, size), Span(b, low, size)
        np.testing.assert_allclose(count_pairs(*spans, weight), want)
        margins = [want.diagonal(), want.sum(1), want.sum(0)]
        np.testing.assert_allclose(count_margins(*spans, weight), margins)
        apart = want.sum() - want.trace()
        assert count_equal(a, b, weight) == pytest.approx((want.trace(), apart))


@pytest.mark.parametrize("count", [count_pairs, count_margins])
@pytest.mark.parametrize("size", [2, 5])
@pytest.mark.parametrize("stray", [-1, 5, 2**62, -(2**63), 0.5, np.nan, np.inf])
def test_large_counts_notice_a_value_outside_the_span(count, size, stray):
    fine = np.zeros(CHUNK, type(stray))
    bad = np.r_[fine[1:], stray]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fourfold.kernels.arrays.LARGE_FROM", 1)
        assert count(Span(fine, 0, size), Span(bad, 0, size)) is None
        assert count(Span(bad, 0, size), Span(fine, 0, size)) is None


@sizes
def test_splitting_then_sorting_keeps_every_value_on_its_side(rng, rows):
    keys, values = (rng.random(rows) < 0.9).astype(int), rng.normal(size=rows)
    ours, rest = sort_all(*split(keys, 1, values))
    assert np.array_equal(ours, np.sort(values[keys == 1]))
    assert np.array_equal(rest, np.sort(values[keys != 1]))


@sizes
@pytest.mark.parametrize("spread", [1, 1e-13])
def test_ordering_separates_values_that_share_their_leading_bits(rng, rows, spread):
    values = rng.choice([-1, 1], rows) * (1 + spread * rng.normal(size=rows))
    ordered, order = ordering(values)
    assert np.array_equal(ordered, np.sort(values))
    assert np.array_equal(values[order], ordered)
    assert len(set(order.tolist())) == rows


@pytest.mark.parametrize("theirs", [0, 3, 100, 5_000])
@pytest.mark.parametrize("distinct", [5, 700, 100_000])
def test_meeting_equals_searching(rng, both_forms, theirs, distinct):
    ours, theirs = (np.sort(rng.integers(0, distinct, n)).astype(float) for n in (500, theirs))
    values, starts = np.unique(ours, return_index=True)
    edges, below, through = meet(ours, theirs, both_forms != "small")
    assert edges.tolist() == [*starts, 500]
    assert np.array_equal(below, theirs.searchsorted(values))
    assert np.array_equal(through, theirs.searchsorted(values, "right"))


@pytest.mark.parametrize("position", [0, 1, 500, 999])
def test_settling_places_two_neighbours(rng, position):
    values = rng.permutation(1000).astype(float)
    settle(values, position)
    assert values[position] == position
    assert not position or values[position - 1] == position - 1


@sizes
def test_sums_are_float64_and_show_a_gap(rng, rows):
    a, b = rng.normal(size=(2, rows)).astype("f4")
    weight, miss = rng.random(rows), b.astype(float) - a
    got = sum_rows((losses.absolute, losses.squared), a, b, weight)
    np.testing.assert_allclose(got, [weight @ abs(miss), weight @ miss**2], rtol=1e-12)
    assert extent(a) == (a.min(), a.max())
    a[-1] = np.nan
    assert np.isnan([*sum_rows((losses.absolute, losses.squared), a, b, weight), *extent(a)]).all()


@sizes
@pytest.mark.parametrize("weighted", [False, True])
def test_moments_equal_the_covariance(rng, both_forms, rows, weighted):
    truth, pred = rng.normal(1e6, size=(2, rows))
    weight = rng.random(rows) if weighted else np.ones(rows)
    block, miss, offset = rng.integers(128, size=rows, dtype="u1"), pred - truth, truth - 1e6
    values = np.array([miss, abs(miss), miss**2, abs(miss / truth), truth, 0 * truth])
    values = np.vstack([values, offset, offset**2, offset**3])

    def extras(part):
        return (weight[part], weight[part] ** 2) if weighted else (None, None)

    formulas = losses.error, losses.absolute, losses.squared, losses.relative, losses.size
    formulas += losses.zero_truth, losses.offset, losses.offset_squared
    formulas += (lambda xp, truth, pred, centre: (truth - centre) ** 3,)  # never compiled
    terms = [Term("", formula, pred, 1e6) for formula in formulas]
    group = block if weighted else None
    got, totals = describe(
        terms, truth, np.array([0, rows]), extras, group, both_forms == "compiled"
    )
    got = got.mapped(lambda array: array[..., 0])
    np.testing.assert_allclose([got.low, got.high], [values.min(1), values.max(1)], rtol=1e-15)
    for moments, weight_sum in [(got.by_weight, weight), (got.by_weight_square, weight**2)][
        : 1 + weighted
    ]:
        mean = np.average(values, 1, weight_sum)
        centred = values - mean[:, None]
        np.testing.assert_allclose(moments.weight_sum, weight_sum.sum())
        np.testing.assert_allclose(moments.mean, mean)
        np.testing.assert_allclose(moments.products, centred * weight_sum @ centred.T, 1e-6, 1e-15)
        np.testing.assert_allclose(moments.cubes, centred**3 @ weight_sum, 1e-5, 1e-15)
    if weighted:
        want = [np.bincount(block, weight * value) for value in values]
        np.testing.assert_allclose(totals, want)


@pytest.mark.parametrize("weighted", [False, True])
def test_sums_over_many_blocks_have_the_same_bits_in_both_forms(rng, monkeypatch, weighted):
    a, b = rng.normal(size=(2, CHUNK + 40_003))
    weight, answers = rng.random(len(a)) if weighted else None, []
    spans = Span((a > 0) + 2 * (b > 1), 0, 4), Span(b > 0, 0, 4)
    monkeypatch.setattr("fourfold.kernels.arrays.LARGE_FROM", CHUNK)
    for compiled in False, True:
        monkeypatch.setattr(account, "affords", lambda _, compiled=compiled: compiled)
        sums = sum_rows((losses.error, losses.squared, losses.relative), a, b, weight)
        tables = count_pairs(*spans, weight).tolist(), count_margins(*spans, weight).tolist()
        answers.append((sums, tables, count_equal(a > 0, b > 0, weight)))
    assert answers[0] == answers[1]
