"""Rankings: trec_eval's numbers from every form of input, and what the report makes of them."""

import json
import string
from itertools import permutations

import numpy as np
import pandas as pd
import polars as pl
import pytest
from pytest import approx
from scipy import stats

from fourfold import Evaluator, InputError, compare, evaluate

THEIRS = {
    "ndcg@10": "ndcg_cut_10",
    "ndcg@5": "ndcg_cut_5",
    "ndcg": "ndcg",
    "mrr": "recip_rank",
    "map": "map",
    "map@5": "map_cut_5",
    "precision@10": "P_10",
    "recall@5": "recall_5",
    "recall@100": "recall_100",
    "hit@1": "success_1",
    "hit@5": "success_5",
}
ALL = [*THEIRS, "mrr@2"]


def by_definition(name, gains, judged):
    """One query's value, from the relevance of its items in order and that of all judged ones."""
    stem, _, depth = name.partition("@")
    depth = int(depth or 10**6)
    ranks = [rank for rank, gain in enumerate(gains[:depth], 1) if gain > 0]
    ideal = sorted((gain for gain in judged if gain > 0), reverse=True)
    if not ranks:
        return 0.0
    best = sum(gain / np.log2(rank + 1) for rank, gain in enumerate(ideal[:depth], 1))
    return {
        "ndcg": sum(gains[rank - 1] / np.log2(rank + 1) for rank in ranks) / best,
        "mrr": 1 / ranks[0],
        "map": sum(hits / rank for hits, rank in enumerate(ranks, 1)) / len(ideal),
        "precision": len(ranks) / depth,
        "recall": len(ranks) / len(ideal),
        "hit": 1.0,
    }[stem]


def expected(name, qrels, run):
    def value(query):
        scores = run.get(query, {})
        order = sorted(scores, key=lambda item: (scores[item], str(item)), reverse=True)
        gains = [qrels[query].get(item, 0) for item in order]
        return by_definition(name, gains, qrels[query].values())

    return np.array([value(query) for query in qrels if qrels[query]])


def awkward(seed, queries=40):
    """With ties, unjudged items, negative grades, and queries that either side lacks."""
    random = np.random.default_rng(seed)

    def lists(first, most, draw):
        sizes = {q: random.integers(1, most) for q in range(first, first + queries)}
        items = {q: random.choice(130, size, replace=False) for q, size in sizes.items()}
        return {f"q{q}": {str(item): draw() for item in items[q]} for q in items}

    qrels = lists(0, 60, lambda: int(random.choice([-1, 0, 0, 0, 1, 2, 3])))
    qrels["q5"] = dict.fromkeys(qrels["q5"], 0)
    return qrels, *(lists(n, 125, lambda: random.integers(-9, 9) / 4) for n in (3, 1))


def frame_of(lists, column):
    rows = [(query, *pair) for query, items in lists.items() for pair in items.items()]
    return pd.DataFrame(rows, columns=["query", "item", column])


def write_trec(folder, qrels, **runs):
    lines = (f"{q} 0 {item} {grade}\n" for q, item, grade in frame_of(qrels, "r").values)
    (folder / "qrels.txt").write_text("# judged in May\n" + "".join(lines))
    for name, run in runs.items():
        lines = (f"{q}\tQ0\t{item}\t1\t  {s}\t{name}\n" for q, item, s in frame_of(run, "s").values)
        (folder / f"{name}.run").write_text("# a comment\n" + "".join(lines))
    return folder / "qrels.txt", *(folder / f"{name}.run" for name in runs)


def table(queries=300, items=20, seed=0):
    """A long table in which the model b is the better, except in the topic `rare`."""
    random, rows = np.random.default_rng(seed), queries * items
    query = np.arange(queries).repeat(items)
    relevance = random.integers(1, 4, rows) * (random.random(rows) < 0.2)
    topic = np.array(["news", "shop", "maps", "rare"])[query % 4]
    data = {"query": query, "item": np.tile(np.arange(items), queries), "relevance": relevance}
    data["a"] = random.normal(0.5 * relevance)
    data["b"] = random.normal(1.5 * relevance * (topic != "rare"))
    return pd.DataFrame(data | {"topic": topic, "w": 1.0 + query % 3, "user": query // 5})


def nested(data, column):
    return {q: dict(zip(g.item, g[column], strict=True)) for q, g in data.groupby("query")}


def numbers(report):
    rows = sorted(report.results.metrics, key=lambda row: (row.metric, str(row.slice)))
    gaps = [[d.value, d.low, d.high] for d in report.results.differences]
    return np.concatenate([np.array([row[4:8] for row in rows], float).ravel(), np.ravel(gaps)])


def same(one, other):
    assert numbers(one) == approx(numbers(other), abs=1e-10, nan_ok=True)


def codes(report):
    return {(finding.code, finding.model) for finding in report.findings}


def setup(report):
    return " ".join(report.results.setup)


@pytest.mark.parametrize("seed", range(6))
def test_awkward_runs_equal_pytrec_eval_query_by_query(seed):
    pytrec_eval = pytest.importorskip("pytrec_eval")
    qrels, run, _ = awkward(seed)
    # Its C code writes outside its arrays if a query has only negative grades.
    qrels = {query: grades | {"none": 0} for query, grades in qrels.items()}
    theirs = pytrec_eval.RelevanceEvaluator(qrels, set(THEIRS.values())).evaluate(run)
    report = evaluate(qrels, score=run, metrics=list(THEIRS), by={"id": list(qrels)})
    for name, other in THEIRS.items():
        for query in qrels:
            value = theirs.get(query, {}).get(other, 0)
            assert report.get(name, slice={"id": query}) == approx(value, abs=1e-9), (name, query)


def test_every_form_gives_the_numbers_of_the_definitions(tmp_path):
    qrels, run, _ = awkward(0)
    report = evaluate(qrels, score=run, task="ranking", metrics=ALL)
    for name in ALL:
        assert report[name].value == approx(expected(name, qrels, run).mean())
    assert report.results.rows == 40
    barren = sum(max(grades.values()) < 1 for grades in qrels.values())
    for count in (
        "from the run: 3 judged queries",
        f"relevant: {barren} q",
        "judgments: 3 more queries",
    ):
        assert count in setup(report)
    assert "judges the order and not the retrieval" in setup(report)
    judgments, rows = frame_of(qrels, "relevance"), frame_of(run, "score").sample(frac=1)
    qrels_file, run_file = write_trec(tmp_path, qrels, run=run)
    ranked = {q: sorted(s, key=lambda item: (s[item], item), reverse=True) for q, s in run.items()}
    joined = judgments.merge(rows, how="outer")
    beir = judgments.set_axis(["query-id", "corpus-id", "score"], axis=1)
    ranks = frame_of({q: {x: at for at, x in enumerate(ids)} for q, ids in ranked.items()}, "rank")
    for given in (
        {"data": run_file, "truth_file": qrels_file},
        {"data": rows, "truth_file": beir},
        {"data": pl.from_pandas(rows.astype({"item": int})), "truth_file": qrels_file},
        {"data": ranks, "truth_file": qrels},
        {"data": joined, "missing": "wrong"},
        {"truth": qrels, "pred": ranked},
        {"truth": list(qrels.values()), "pred": [ranked.get(query) for query in qrels]},
    ):
        same(evaluate(**given, metrics=ALL), report)


@pytest.mark.parametrize("seed", range(4))
def test_without_ids_ties_and_the_baseline_are_means_over_all_orders(seed):
    random = np.random.default_rng(seed)
    gains, scores = (
        random.integers(0, 3, (5, 6)) * (random.random((5, 6)) < 0.7),
        random.integers(3, size=(5, 6)),
    )
    names = [*ALL, "ndcg@2", "map@3", "precision@2", "hit@2"]
    order, query = random.permutation(30), np.arange(5).repeat(6)
    truth, score, query = (column.ravel()[order] for column in (gains, scores, query))
    report = evaluate(truth, score=score, query=query, metrics=names)

    def mean(name, gains, scores):
        orders = (o for o in map(list, permutations(range(6))) if (np.diff(scores[o]) <= 0).all())
        return np.mean([by_definition(name, gains[o].tolist(), gains) for o in orders])

    for name in names[seed::4]:
        for part, by in ("value", scores), ("baseline", 0 * scores):
            exact = np.mean([mean(name, *query) for query in zip(gains, by, strict=True)])
            assert getattr(report[name], part) == approx(exact), (name, part)


def test_lists_of_ids_in_arguments_and_in_a_log(tmp_path):
    relevant, ranked = [["a"], {"b", "c"}, [], None, "d"], [["x", "a"], ["c"], ["a"], ["a"], []]
    report = evaluate(relevant, ranked, task="ranking")
    assert report["mrr"].value == approx((0.5 + 1 + 0 + 0) / 4)
    assert report["recall@10"].value == approx((1 + 0.5 + 0 + 0) / 4)
    log = [
        {"question": "why?", "relevant": ids and sorted(ids), "retrieved": found}
        for ids, found in zip(relevant, ranked, strict=True)
    ]
    (tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, log)))
    same(evaluate(data=tmp_path / "log.jsonl"), report)
    assert evaluate([7, 9], np.array([[3, 7], [9, 1]]), task="ranking")["mrr"].value == 0.75
    assert evaluate(relevant[:3], ranked[:3]).results.task == "multilabel"


def test_logs_are_paired_by_id_or_else_must_agree_row_for_row():
    log = pd.DataFrame({"id": [1, 2], "relevant": [["a"], ["b"]], "retrieved": [["a", "b"]] * 2})
    assert compare({"old": log, "new": log[::-1]})["mrr", "new"].value == 0.75
    bare = log.drop(columns="id")
    assert compare({"old": bare, "new": bare})["mrr", "new"].value == 0.75
    with pytest.raises(InputError, match="disagree"):
        compare({"old": bare, "new": bare[::-1]})
    with pytest.raises(InputError, match="a row for each item"):
        evaluate([[0, 1, 2]], score=[[5, 6, 7]], task="ranking")


def test_judgments_by_row_id_or_as_a_bare_list_of_items():
    data = table().assign(relevance=lambda d: d.relevance.clip(0, 1), id=range(6000))
    data = data[data.groupby("query").relevance.transform("max") > 0]
    run, report = data[["id", "query", "item", "a"]], evaluate(score="a", data=data, cluster=False)
    same(evaluate(score="a", data=run, truth_file=data[["id", "relevance"]], on="id"), report)
    held_out = data.loc[data.relevance > 0, ["query", "item"]]
    same(evaluate(score="a", data=run, truth_file=held_out), report)


def test_usual_names_make_a_ranking_and_the_task_turns_that_off():
    data = table().rename(columns={"a": "score"}).drop(columns=["b", "user"])
    data["relevance"] = data.relevance.clip(0, 1)
    named = evaluate("relevance", score="score", query="query", on="item", data=data)
    for name in "query", "query_id", "qid":
        renamed = data.rename(columns={"query": name, "relevance": "label"})
        same(evaluate(data=renamed), named)
        assert evaluate(data=renamed, task="binary").results.headline == "roc_auc"
    assert "judges the order" not in setup(named)
    for other in (
        renamed.rename(columns={"qid": "user_id"}),
        renamed.assign(qid=range(len(data))),
        renamed.assign(label=data["query"] % 2).drop(columns="item"),  # samples of one question
    ):
        assert evaluate(data=other).results.task == "binary"
    assert evaluate(data=renamed, metrics=["roc_auc"]).results.task == "binary"


def test_scattered_queries_are_found_past_the_first_rows():
    data = table(30_000, 3).sample(frac=1, random_state=0)
    assert evaluate("relevance", score="a", data=data).results.rows == 30_000


@pytest.mark.parametrize(
    ("scores", "rank"), [([0.0, -0.0, -1], 2), ([2**60 + 1, 2**60 + 1, 2**60], 2), ([1, 1, 1], 3)]
)
def test_only_equal_scores_are_tied_and_numbers_break_ties_as_text(scores, rank):
    rows = {"query": [1] * 3, "item": [10, 2, 9], "relevance": [1, 0, 0], "score": scores}
    assert evaluate(data=rows)["mrr"].value == approx(1 / rank)


def test_long_ids_that_differ_in_few_places_are_told_apart():
    letters = string.ascii_letters + string.digits
    items = [f"passage{a}-00{b}-0-{c}" for a in letters for b in letters for c in letters]
    rows = {"query": np.zeros(len(items), int), "item": items, "score": np.arange(len(items))}
    assert evaluate(data=rows, truth_file={0: {items[-2]: 1}})["mrr"].value == 0.5


def test_a_rank_stands_in_for_a_score():
    data = table()
    data["a_rank"] = data.groupby("query").a.rank(ascending=False)
    data["ts_rank"] = data.a.rank(pct=True)
    report = evaluate(score="a", data=data)
    for score in "a_rank", "ts_rank", data.a_rank, -data.a_rank:
        same(evaluate(score=score, data=data), report)


def test_runs_are_paired_by_query_in_every_form(tmp_path):
    qrels, old, new = awkward(1)
    report = evaluate(qrels, score={"old": old, "new": new})
    for gap in report.results.differences:
        ours, theirs = (expected(gap.metric, qrels, run) for run in (new, old))
        assert gap.value == approx((ours - theirs).mean())
        if gap.metric != "hit@10":  # which has McNemar's test
            assert gap.p_value == approx(stats.ttest_rel(ours, theirs).pvalue)
    qrels_file, *files = write_trec(tmp_path, qrels, old=old, new=new)
    frames = {"old": frame_of(old, "score"), "new": frame_of(new, "score")}
    stacked = pd.concat(frames, names=["system"]).reset_index(level=0)
    same(compare(files, truth_file=qrels_file), report)
    same(compare({"old": old, "new": new}, truth=qrels), report)
    same(evaluate(data=stacked, model="system", truth_file=qrels_file), report)


def test_runs_that_bring_their_own_relevance_share_one_ideal():
    def run(items, relevance):
        return {"query": [1] * 2, "item": items, "relevance": relevance, "score": [2, 1]}

    old, new = run(["a", "x"], [1, 0]), run(["b", "a"], [1, 1])
    report = compare({"old": old, "new": new})
    assert [report["recall@10", name].value for name in ("old", "new")] == [0.5, 1]
    with pytest.raises(InputError, match="disagree on what is relevant"):
        compare({"old": old, "new": run(["b", "a"], [1, 0])})
    with pytest.raises(InputError, match="Too few queries"):
        compare({"old": old, "new": new | {"query": [2, 2]}})
    apart = compare({"old": old, "new": new | {"query": [2, 2]}}, on=False)
    assert (apart["recall@10", "old"].value, apart.results.paired) == (1, False)
    data = table().drop(columns="item")
    runs = {name: data.assign(score=data[name]) for name in "ab"}
    same(compare(runs), evaluate(score=["a", "b"], data=data))
    with pytest.raises(InputError, match="Name the items' ids"):
        compare(runs | {"b": runs["b"][1:]})


@pytest.mark.parametrize("sides", [{"weight": "w"}, {"cluster": "user"}, {"count": "w"}])
def test_slices_weights_and_clusters_are_of_queries(sides):
    data = table().sample(frac=1, random_state=0)
    qrels, queries = nested(data, "relevance"), data.groupby("query").first()
    grades = {name: expected("ndcg@10", qrels, nested(data, name)) for name in "ab"}
    given = {"by": "topic", "cluster": False} | sides
    ours = evaluate(score=["a", "b"], data=data, metrics=["ndcg@10"], **given).results
    theirs = evaluate(grade=grades, data=queries, **given).results
    assert [size[:4] for size in ours.slices] == [size[:4] for size in theirs.slices]
    for one, other in zip(ours.metrics, theirs.metrics, strict=True):
        assert one[4:7] == approx(other[4:7])
    barren = queries.w[data.groupby("query").relevance.max() == 0]
    assert f"relevant: {barren.sum() if 'count' in sides else len(barren):.0f} q" in str(ours.setup)


def test_a_user_with_several_queries_is_a_cluster():
    assert evaluate(score="a", data=table()).results.clusters == 60


def test_explore_and_mistakes_are_of_queries():
    data = table().assign(price=np.random.default_rng(0).random(6000))
    report = evaluate(score=["a", "b"], data=data, explore=True, mistakes=3)
    assert [(str(s.slice[0].value), s.rows, s.weak) for s in report.results.slices] == [
        ("rare", 75, ("b",))
    ]
    assert "price" in setup(report).partition("It left out")[2]
    old, new = (expected("ndcg@10", nested(data, "relevance"), nested(data, n)) for n in "ab")
    worse = [row for row in report.results.mistakes if row.model == "b"]
    assert [row.id for row in worse] == np.argsort(new - old)[:3].tolist()
    assert [(row.before, row.score) for row in worse] == [
        approx((old[row.id], new[row.id])) for row in worse
    ]


def test_batches_merged_and_saved_equal_one_call(tmp_path):
    data = table().astype({"query": str})
    options = {"query": "query", "by": "topic", "weight": "w", "mistakes": 2}
    whole = evaluate(score=["a", "b"], data=data, **options)
    one, other = Evaluator("ranking", **options), Evaluator("ranking", **options)
    for state, start in (one, 0), (one, 2000), (other, 4000):
        state.update(score=["a", "b"], data=data[start : start + 2000])
    with pytest.raises(InputError, match="share 1 query"):
        one.update(score=["a", "b"], data=data[3990:4010])
    one.merge(other).save(tmp_path / "all.tally")
    loaded = Evaluator.load(tmp_path / "all.tally").report()
    same(loaded, whole)
    assert loaded.results.mistakes == whole.results.mistakes
    assert loaded.results.setup == whole.results.setup


def test_a_saved_state_is_compared_with_new_data(tmp_path):
    data = table().rename(columns={"a": "score"})
    Evaluator("ranking").update(data=data).save(tmp_path / "old.tally")
    report = compare({"old": tmp_path / "old.tally", "new": data.assign(score=-data.score)})
    assert report.results.differences[0].verdict == "worse"


def test_rules_name_metrics_at_a_depth():
    data = table()

    def passes(rule, *models):
        return evaluate(score=list(models), data=data, require=rule).passed

    for rule in "no-regression", "no-regression:ndcg@10", "no-regression:map@3":
        assert passes(rule, "a", "b") and not passes(rule, "b", "a")
    assert passes("no-regression:ndcg@10@b", "a", "b")
    assert passes("ndcg@10>=0.5", "b") and not passes("ndcg@5>=0.9", "b")


def test_a_useless_model_rarely_beats_the_baseline_and_a_weak_one_does():
    def beats(seed, signal):
        random = np.random.default_rng(seed)
        truth = random.random((60, 8)) < random.random((60, 1))
        score = random.normal(signal * truth).ravel()
        given = {"score": score, "query": np.arange(480) // 8, "metrics": ["ndcg@10"]}
        return evaluate(truth.ravel(), **given, require="beats-baseline").passed

    assert sum(beats(seed, 0) for seed in range(150)) <= 8
    assert sum(beats(seed, 0.5) for seed in range(30)) >= 21


def test_the_baseline_condemns_only_an_order_of_all_the_items():
    data = table().assign(relevance=lambda d: d.relevance + (d.item == 0))
    data["noise"] = np.random.default_rng(1).random(len(data))
    assert evaluate(score="b", data=data).results.answer.startswith("Use the model")
    assert evaluate(score="noise", data=data).results.answer.startswith("Do not rely")
    best = data.loc[data.groupby("query").relevance.idxmax()]
    for report in (
        evaluate(score="noise", data=best, truth_file=data),
        evaluate([["a"], ["b"]], [["a"], ["b"]], task="ranking"),
    ):
        assert report.results.answer.startswith("Expect the model's nDCG@10")
    assert "only 2 queries" in report.findings[0].message


def test_ties_are_remarked_on_only_where_they_matter():
    data = table()
    data = data.assign(coarse=data.a > 0, fine=data.a.round(3))
    assert not codes(evaluate(score=["a", "fine"], data=data, cluster=False))
    for rows in data, data.drop(columns="item"):
        report = evaluate(score=["a", "coarse"], data=rows)
        (finding,) = (f for f in report.findings if f.code == "ties-matter")
        for sign in -1, 1:
            bound = evaluate(score=data.coarse + sign * data.relevance / 10, data=data)
            assert f"{bound['ndcg@10'].value:.3f}" in finding.message


def test_a_run_whose_top_is_less_judged_is_called_undervalued():
    data = table()
    qrels, old = nested(data, "relevance"), nested(data, "a")
    new = {query: scores | {100 + at: 9.0 for at in range(4)} for query, scores in old.items()}
    report = evaluate(qrels, score={"old": old, "new": new})
    (finding,) = (f for f in report.findings if f.code == "less-judged")
    assert "60.0% of the top 10 of new" in finding.message
    assert "less-judged" not in str(
        codes(evaluate(qrels, score={"a": old, "b": nested(data, "b")}))
    )
    only_relevant = nested(data[data.relevance > 0], "relevance")
    assert "less-judged" not in str(codes(evaluate(only_relevant, score={"a": old, "b": new})))


def test_the_picture_shows_the_metric_by_depth():
    data = table()
    report = evaluate(score="a", data=data)
    line, baseline = report.plot("depth").lines
    assert list(line.get_xdata()) == [1, 3, 5, 10, 20]
    exact = evaluate(score="a", data=data, metrics=[f"ndcg@{k}" for k in line.get_xdata()])
    assert line.get_ydata() == approx([row.value for row in exact.results.metrics])
    assert baseline.get_ydata() == approx([row.baseline for row in exact.results.metrics])


def test_blanks_are_refused_dropped_or_taken_as_not_retrieved():
    data = table()
    holed = data.assign(a=data.a.mask(data.index % 7 == 0))
    with pytest.raises(InputError, match=r'a has no value in 858 .*missing="drop".*"wrong"'):
        evaluate(score="a", data=holed)
    dropped = evaluate(score="a", data=holed, missing="drop", by="topic")
    same(dropped, evaluate(score="a", data=holed.dropna(), by="topic"))
    assert dropped.results.dropped == 858
    with pytest.raises(InputError, match="not retrieved"):
        evaluate(score=["a", "b"], data=holed, missing="drop")
    unretrieved = evaluate(score="a", data=holed.dropna(), truth_file=data)
    same(evaluate(score="a", data=holed, missing="wrong"), unretrieved)


@pytest.mark.parametrize(
    ("change", "given", "message"),
    [
        ({"item": lambda d: d.item % 19}, {}, "item 0 is listed twice for the query 0"),
        ({}, {"by": "b"}, "b differs between the items of the query 0"),
        ({}, {"weight": "item"}, "one value of weight="),
        ({"relevance": np.inf}, {}, "too high a value"),
        ({"relevance": "exact"}, {}, "no number"),
        ({}, {"threshold": 0.5}, "does not apply to a ranking"),
        ({}, {"ignore": 0}, "does not apply to a ranking"),
        ({}, {"metrics": ["f1"]}, "needs predicted labels"),
        ({}, {"metrics": ["ndcg@0"]}, "whole and from 1"),
        ({}, {"task": "binary"}, "query= is for rankings"),
        ({}, {"truth_file": {"x": {1: 1}}}, "Too few queries"),
    ],
)
def test_refusals(change, given, message):
    with pytest.raises(InputError, match=message):
        evaluate(score="a", query="query", data=table(9).assign(**change), **given)


def test_stacked_runs_are_not_pooled():
    data = table().melt(["query", "item", "relevance"], ["a", "b"], "model", "score")
    for rows in data, data.drop(columns="item"):
        with pytest.raises(InputError, match="model="):
            evaluate(data=rows)
        same(
            evaluate(data=rows, model="model"),
            evaluate(score=["a", "b"], data=table(), cluster=False),
        )


@pytest.mark.parametrize("ranked", [[["a", "a"]], [{"a", "b"}], [["a", None]], ["a"]])
def test_a_ranked_list_is_ordered_and_whole_and_has_no_repeats(ranked):
    with pytest.raises(InputError, match=r"twice|best first|missing value"):
        evaluate([["a"]], ranked, task="ranking")
