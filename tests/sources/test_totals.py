"""Totals among the cases are refused, and cases that look like them are not."""

import random

import pytest
from sources.support import SCORED, read

from fourfold.errors import InputError
from fourfold.sources import streams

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
        (LONG[: LONG.index("x12,")] + "Average,3.1,1.8\n", 14),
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
        "truth,pred\ngood,good\npoor,poor\ngood,poor\naverage,\n",
    ],
    ids=["mid-scale", "one huge claim", "adds up", "blank that adds up", "blank beside average"],
)
def test_cases_that_resemble_totals_are_kept(write, text):
    assert len(read(write(text))[0]) == text.count("\n") - 1
