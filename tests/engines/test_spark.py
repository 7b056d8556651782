
import pytest
import samples

from fourfold import InputError, evaluate

sql = pytest.importorskip("pyspark.sql")


def test_partitions_give_the_single_machine_report(spark, case):
    frame, arguments = case
    spread = spark.createDataFrame(frame).repartitionByRange(5, "y")
    samples.assert_same(evaluate(data=spread, **arguments), evaluate(data=frame, **arguments))


def test_many_partitions_merge_on_the_workers(spark):
    rows = spark.range(0, 12, 1, 14).selectExpr("id % 2 as label", "int(id % 6 > 0) as `a.b`")
    assert evaluate(pred="a.b", data=rows)["accuracy"].value == pytest.approx(4 / 6)


def test_a_probability_vector_of_mllib_is_a_score(spark):
    from pyspark.ml.linalg import Vectors

    rows = [
        (float(y), Vectors.dense(1 - p, p)) for y, p in [(0, 0.1), (0, 0.4), (1, 0.35), (1, 0.8)]
    ]
    assert (
        evaluate(data=spark.createDataFrame(rows, ["label", "probability"]))["roc_auc"].value
        == 0.75
    )


def test_bad_rows_are_refused_as_on_one_machine(spark):
    rows = spark.createDataFrame([(0, 0.1), (1, None)], "label int, score double")
    with pytest.raises(InputError, match="score has no value"):
        evaluate(data=rows)
    with pytest.raises(InputError, match="empty"):
        evaluate(data=rows.limit(0))
