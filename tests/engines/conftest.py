"""Real Dask and Spark clusters on 127.0.0.1. Their tests skip unless the engine is installed."""

import os
import sys

import numpy as np
import pandas as pd
import pytest
import samples

from fourfold import evaluate
from fourfold.sources import open_source
from fourfold.sources.source import Wanted, end_to_end


@pytest.fixture(params=["binary", "multiclass", "regression"])
def case(request):
    """A frame sorted by its truth, so that partitions see different classes, and arguments."""
    make, arguments = samples.SETUPS[request.param]
    data = make(3000)
    if request.param == "multiclass":
        for model in ("pa", "pb"):
            data |= {f"{model}_c{k}": column for k, column in enumerate(data.pop(model).T)}
        arguments = arguments | {"score": ["pa_*", "pb_*"]}
    frame = pd.DataFrame(data).sort_values("y", ignore_index=True)
    return frame, arguments | {"truth": "y", "by": "site", "weight": "w"}


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    sql = pytest.importorskip("pyspark.sql")
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
    }
    session = sql.SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def stacked():
    """Two runs on the same cases in one frame, arguments, and the report that they should give."""
    cases = pd.DataFrame(samples.binary(300)).rename_axis("id").reset_index()
    runs = [cases.assign(arm=arm, p=cases[score]) for arm, score in (("old", "a"), ("new", "b"))]
    frame = pd.concat([runs[0], runs[1][::-1]], ignore_index=True)[["id", "arm", "y", "p", "site"]]
    expected = evaluate("y", score={"old": "a", "new": "b"}, by="site", data=cases, cluster=False)
    return frame, {"truth": "y", "score": "p", "by": "site", "model": "arm", "on": "id"}, expected


@pytest.fixture
def check_groups():
    """Checks that an engine's frame, made from a pandas one, brings each group into one batch."""
    row = np.arange(600)
    frame = pd.DataFrame({"suite": row % 2, "query": row % 15, "score": row / 600})

    def check(spread):
        def work(batches):
            return [pd.DataFrame({n: np.asarray(c) for n, c in b.columns.items()}) for b in batches]

        source = open_source(spread(frame)).grouped(["suite", "query"])
        parts = source.fold(Wanted(numbers=("score",), ids=("suite", "query")), work, end_to_end)
        sizes = [size for part in parts for size in part.groupby(["suite", "query"]).size()]
        assert sizes == [20] * 30

    return check
