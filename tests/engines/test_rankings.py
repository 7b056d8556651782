"""Queries that lie across partitions are brought together."""

import numpy as np
import pandas as pd
import pytest
from engines.test_time import figures, spread  # noqa: F401

from fourfold import InputError, evaluate


def rows():
    random = np.random.default_rng(0)
    query, relevance = (
        np.arange(900) // 15,
        random.integers(3, size=900) * (random.random(900) < 0.4),
    )
    frame = pd.DataFrame(
        {"qid": query.astype(str), "item": np.arange(900) % 15, "label": relevance}
    )
    frame["a"], frame["b"] = random.normal(relevance, [[3], [1]]).round()
    return frame.assign(topic=query % 3, size=query % 7).sample(frac=1, random_state=0)


def test_a_long_table(spread):  # noqa: F811
    frame = rows()
    frame.loc[frame.qid == "7", "b"], frame.loc[frame.qid == "8", "label"] = np.nan, np.nan
    given = {"score": ["a", "b"], "by": "topic", "missing": "wrong", "mistakes": 2, "explore": True}
    ours, expected = evaluate(data=spread(frame), **given), evaluate(data=frame, **given)
    np.testing.assert_allclose(figures(ours), figures(expected), 1e-8)
    assert (ours.results.rows, ours.results.setup) == (59, expected.results.setup)
    assert [m.score for m in ours.results.mistakes] == [m.score for m in expected.results.mistakes]


def test_lists_of_ids(spread):  # noqa: F811
    frame = pd.DataFrame({"relevant": [[n % 5] for n in range(300)], "ranked": [[0, 1, 2]] * 300})
    with pytest.importorskip("dask").config.set({"dataframe.convert-string": False}):
        ours = evaluate(data=spread(frame))
    np.testing.assert_allclose(figures(ours), figures(evaluate(data=frame)))


def test_runs_and_judgments_that_are_not_columns_are_refused(spread):  # noqa: F811
    for given in {"truth_file": rows()}, {"model": "topic"}, {"weight": np.ones(900)}:
        with pytest.raises(InputError, match="outer join on query and item"):
            evaluate(score="a", data=spread(rows()), **given)
