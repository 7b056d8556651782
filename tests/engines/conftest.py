"""Real Dask and Spark clusters on 127.0.0.1. Their tests skip unless the engine is installed."""

import os
import sys

import pandas as pd
import pytest
import samples

from fourfold import evaluate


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
    expected = evaluate("y", score={"old": "a", "new": "b"}, by="site", data=cases)
    return frame, {"truth": "y", "score": "p", "by": "site", "model": "arm", "on": "id"}, expected
