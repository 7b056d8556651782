import pytest
import samples

from fourfold import InputError, evaluate, metric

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


def test_a_metric_from_the_callers_script_comes_back_from_the_workers(spark):
    @metric(best="low")
    def overshoot(truth, pred):
        return (pred - truth).clip(0)

    rows = spark.range(0, 8, 1, 2).selectExpr("id + 0.5d as label", "id + 0.5d + id % 2 as pred")
    assert evaluate(data=rows, metrics=[overshoot])["overshoot"].value == 0.5


def test_bad_rows_are_refused_as_on_one_machine(spark):
    rows = spark.createDataFrame([(0, 0.1), (1, None)], "label int, score double")
    with pytest.raises(InputError, match="score has no value"):
        evaluate(data=rows)
    with pytest.raises(InputError, match="empty"):
        evaluate(data=rows.limit(0))


def test_what_comes_before_a_shuffle_runs_once(spark):
    calls = spark.sparkContext.accumulator(0)

    def model(id):
        calls.add(1)
        return id % 2

    predict = sql.functions.udf(model, "long", useArrow=False)
    rows = spark.range(20).select(
        sql.functions.expr("id % 2 as label"), predict("id").alias("pred")
    )
    assert evaluate(data=rows.repartition(3))["accuracy"].value == 1
    assert calls.value == 20


@pytest.mark.parametrize("as_pandas", [False, True])
def test_a_frame_with_text_scores_and_records(spark, as_pandas):
    rows = [((0,), "0.1"), ((1,), "0.9"), ((1,), "0.05")]
    frame = spark.createDataFrame(rows, "doc struct<y: int>, score string")
    if as_pandas:  # PySpark does not yet take every version of pandas.
        pytest.importorskip("pyspark.pandas", exc_type=ImportError)
        frame = frame.pandas_api()
    assert evaluate("doc.y", score="score", data=frame)["roc_auc"].value == 0.5


def test_stacked_runs_are_paired_across_partitions(spark, stacked):
    frame, arguments, expected = stacked
    samples.assert_same(evaluate(data=spark.createDataFrame(frame), **arguments), expected)


def test_the_rows_of_a_group_come_in_one_batch(spark, check_groups):
    check_groups(lambda frame: spark.createDataFrame(frame).repartition(7))


def test_interval_columns_can_be_explored(spark):
    gaps = "make_ym_interval(1, id % 2) as term", "array(make_interval(1, id % 2)) as gaps"
    rows = spark.range(0, 200, 1, 1).selectExpr("id % 2 as label", "int(id % 3 > 0) as pred", *gaps)
    assert evaluate(data=rows, explore=True).results.rows == 200
