"""Totals among the cases are refused, and cases that look like them are not."""

import random

import numpy as np
import pandas as pd
import pytest
from sources.support import FORMS, SCORED, read

from fourfold.errors import InputError
from fourfold.sources import readers, streams

GROUPS = "N,1.5,2\nN,2.5,2.25\n{}S,3.5,3\nS,1.5,1.25\n{}"
LONG = "".join(f"x{n},{n % 7}.5,{n % 5}\n" for n in range(1000))


@pytest.mark.parametrize(
    ("rows", "line"),
    [
        (GROUPS.format("N Total,4,4.25\n", "S Total,5,4.25\n"), 4),
        (GROUPS.format("Subtotal,4,4.25\n", ""), 4),
        (GROUPS.format("N Ergebnis,4,4.25\n", ""), 4),
        (GROUPS.format("", "Total,9,8.5\n\nSource: ledger,,\n"), 6),
        (GROUPS.format("", "Average,2.25,2.13\n"), 6),
        ("All,9,8.5\n" + GROUPS.format("", ""), 2),
        ("Total,3497,2000\n" + LONG, 2),
        (LONG + "Total,3497,2000\nMean,3.5,2\n", 1002),
        ("N Total,4,4.25\n" + GROUPS.format("S Total,5,4.25\n", ""), 2),
        (GROUPS.format("Totals (all regions and stores),4,4.25\n", ""), 4),
        (LONG[: LONG.index("x12,")] + "Mean value,3.1,1.8\n", 14),
    ],
    ids=range(11),
)
def test_refuses_a_total_wherever_it_stands(write, monkeypatch, rows, line):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 4096)
    with pytest.raises(InputError, match=f"line {line:,}: .* is a total"):
        read(write("region,truth,pred\n" + rows))


@pytest.mark.parametrize(
    "values",
    [
        [0, 1],
        range(1, 6),
        [n / 8 for n in range(9999)],
        [300 + n / 8192 for n in range(9999)],
        [1e9 / n**3 for n in range(1, 999)],
        [1.5, 2, 1e308, "inf"],
    ],
    ids=["binary", "ratings", "amounts", "kelvin", "heavy-tail", "extreme"],
)
@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("heading", ["Total", "total loss", "average", ""])
def test_cases_headed_like_totals_are_kept(write, values, heading):
    pick = random.Random(0).choice
    rows = [f"{pick([heading, 'a', 'b'])},{pick(values)},{pick(values)}\n" for _ in range(2000)]
    assert len(read(write("kind,truth,pred\n" + "".join(rows)))[0]) == 2000


def test_a_label_called_average_is_not_a_total(write):
    path = write("truth,score\ngood,0.9\npoor,0.1\naverage,0.5\n")
    assert read(path, SCORED)[0] == ["good", "poor", "average"]


@pytest.mark.parametrize("start", ["N,", "7,", ",,"])
def test_the_heading_may_follow_a_group_or_an_index(write, start):
    rows = GROUPS.format("Total,4,4.25\n", "").splitlines()
    text = "," * start.count(",") + "shop,truth,pred\n" + "".join(f"{start}{r}\n" for r in rows)
    with pytest.raises(InputError, match=r"line 4: this row \('Total'\) is a total"):
        read(write(text))


@pytest.mark.parametrize("scale", [(1, 2, 3), (0, 0.5, 1), (25, 50, 75)])
@pytest.mark.parametrize("seed", range(5))
def test_the_middle_of_three_ratings_is_not_a_mean(write, scale, seed):
    bands = list(zip(["poor", "average", "good"], scale, strict=True)) * 20
    random.Random(seed).shuffle(bands)
    rows = "".join(f"{band},{rating},{rating}\n" for band, rating in bands)
    assert len(read(write("band,truth,pred\n" + rows))[0]) == 60


@pytest.mark.parametrize(
    "text",
    [
        "band,truth,pred\npoor,1,1\naverage,2,2\ngood,3,3\n",
        "kind,truth,pred\n" + "glass,150.5,140\n" * 110 + "total loss,21000.5,19000\nglass,9,9\n",
        "band,truth,pred\npoor,1,1\npoor,1,1\naverage,2,2\ngood,3,3\n",
        "pred,truth\n1,1\n2,2\n,3\n2,2\n",
        "review,truth,pred\nDull,1.5,1\nFine,2,3\nSome good scenes,3.5,4\nBad,1,1.5\n",
        "truth,pred\ngood,good\npoor,poor\ngood,poor\naverage,\n",
    ],
    ids=["mid-scale", "huge claim", "adds up", "blank that adds up", "some", "blank average"],
)
def test_cases_that_resemble_totals_are_kept(write, text):
    assert len(read(write(text))[0]) == text.count("\n") - 1


SHOPS = pd.DataFrame({"truth": [10.5, 20.5, 30.5, 14.25], "pred": [11, 19, 32, 13.5]})
SHOPS["shop"] = list("ABCD")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    "last", [[75.75, 75.5, "Total"], [18.94, 18.88, "Average"], [75.75, 75.5, "Yhteensä"]]
)
def test_a_total_is_refused_in_every_form_until_the_remedy_is_followed(tmp_path, form, last):
    rows = SHOPS.copy()
    rows.loc[4] = last
    with pytest.raises(InputError, match=r"the last row.* is a total") as refusal:
        read(FORMS[form](rows, tmp_path))
    assert len(read(FORMS[form](rows[:4], tmp_path))[0]) == 4
    if "another name" in str(refusal.value):
        rows.loc[4, "shop"] = "E"
    if "further up" in str(refusal.value):
        rows = rows.iloc[[0, 4, 1, 2, 3]]
    assert len(read(FORMS[form](rows, tmp_path))[0]) == 5


@pytest.mark.parametrize("form", ["csv", "parquet", "jsonl", "pandas", "polars"])
@pytest.mark.parametrize(("how", "word"), [("sum", "?"), ("mean", "Mean"), ("mean", "All")])
@pytest.mark.parametrize("classes", [False, True])
def test_a_total_of_many_parts_is_refused(tmp_path, monkeypatch, form, how, word, classes):
    monkeypatch.setattr(streams, "BLOCK_BYTES", 1 << 15)
    monkeypatch.setattr(readers, "BATCH_ROWS", 2048)
    numbers = np.random.default_rng(0).normal(size=(12_000, 2)).round(3)
    rows = pd.DataFrame(1.0 * (numbers > 0) if classes else numbers, columns=["truth", "pred"])
    rows.loc[len(rows)] = rows.agg(how).round(4)
    with pytest.raises(InputError, match=r"12,00[012]: the last row.* is a total"):
        read(FORMS[form](rows.assign(id=["a"] * 12_000 + [word]), tmp_path))


def test_the_margin_of_a_pandas_frame_is_told_by_its_index(tmp_path):
    rows = SHOPS.set_index("shop").rename_axis(None)
    rows.loc["mean"] = rows.mean()
    rows.to_parquet(tmp_path / "p.parquet")
    for data in rows, tmp_path / "p.parquet":
        with pytest.raises(InputError, match=r"\('mean'\) is a total"):
            read(data)


def test_each_of_several_files_may_hold_a_total(write):
    write("id,truth,pred\na,1.5,2\nb,2,2.5\nTotal,3.5,4.5\n", "a.csv")
    write("id,truth,pred\nc,1.5,2\nd,2,2.5\n", "b.csv")
    with pytest.raises(InputError, match=r"a\.csv, line 4: the last row"):
        read("*.csv")


@pytest.mark.parametrize(
    ("low", "high", "decimals"), [(1, 5, 0), (0, 100, 0), (0, 10, 1), (0, 1, 2)]
)
def test_ordinary_groups_with_the_names_of_totals_are_kept(low, high, decimals):
    for seed in range(150):
        rng = np.random.default_rng(seed)
        truth = rng.uniform(low, high, 200)
        pred = truth + rng.normal(0, (high - low) / 10, 200)
        data = {"truth": truth.round(decimals), "pred": pred.round(decimals)}
        data["group"] = rng.choice(["All", "Men", "Women", "Total"], 200)
        assert len(read(data)[0]) == 200


@pytest.mark.parametrize(
    "values",
    [[1, 2, 3], [0, 1, 2, 3], [1, 0, 0, 1], [1, -1, 1, -1, 1, 1], [0.1, 0.2, 0.3], [0] * 5],
)
def test_a_few_numbers_that_happen_to_add_up_are_kept(values):
    assert read({"truth": values, "pred": values}) == [values, values]


def test_a_word_alone_refuses_nothing(write):
    path = write(
        "review,truth,pred\nFine,4,4\nGood,5,4\nDull,2,1\nTotal waste of time,1,2\nTotal,3,3"
    )
    assert len(read(path)[0]) == 5
