"""A whole ranking report beside pytrec_eval's bare numbers, which it must equal.

python -m benchmarks.rankings [FILTER]
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytrec_eval

from benchmarks.harness import Case, markdown, measure
from fourfold import evaluate

METRICS = {"ndcg@10": "ndcg_cut_10", "mrr": "recip_rank", "map": "map", "recall@100": "recall_100"}
THEIR_PROGRAM = f"""
import json, sys, pytrec_eval
names = {list(METRICS.values())}
run, qrels = pytrec_eval.parse_run(open(sys.argv[1])), pytrec_eval.parse_qrel(open(sys.argv[2]))
values = pytrec_eval.RelevanceEvaluator(qrels, set(names)).evaluate(run).values()
print(json.dumps([sum(value[name] for value in values) / len(values) for name in names]))
"""


def rows(queries, items, relevant, text=False):
    """Unsorted scores of four decimals, so that some are tied, and three grades of relevance."""
    random, shape = np.random.default_rng(0), (queries, items)
    relevance = random.integers(1, 4, shape) * (random.random(shape) < relevant / items)
    ids = random.permuted(random.integers(8000, size=shape) + 8000 * np.arange(items), axis=1)
    frame = pd.DataFrame({"query": np.arange(queries).repeat(items), "item": ids.ravel()})
    if text:
        frame = frame.astype(str).radd(["q", "doc"])
    score = (20 + random.normal(relevance, 2)).round(4)
    return frame.assign(relevance=relevance.ravel(), score=score.ravel())


def judgments(frame):
    """The relevant items, and each query's first, so that none is left out."""
    return frame[(frame.relevance > 0) | ~frame["query"].duplicated()]


def nested(frame, column):
    lists = {}
    for query, item, value in zip(
        *(frame[n].tolist() for n in ("query", "item", column)), strict=True
    ):
        lists.setdefault(str(query), {})[str(item)] = value
    return lists


def ours(frame, *_):
    report = evaluate(data=frame, query="query", on="item", metrics=list(METRICS))
    return [report[name].value for name in METRICS]


def theirs(_, evaluator, run):
    """Only `evaluate` counts for much: the dicts are ready, and the means take 1%."""
    values = evaluator.evaluate(run).values()
    return [sum(value[name] for value in values) / len(values) for name in METRICS.values()]


def in_memory(name, queries, items, relevant, target=None, text=False, shuffled=False):
    def inputs():
        frame = rows(queries, items, relevant, text)
        qrels = nested(judgments(frame), "relevance")
        evaluator = pytrec_eval.RelevanceEvaluator(qrels, set(METRICS.values()))
        run = nested(frame, "score")
        return frame.sample(frac=1, random_state=0) if shuffled else frame, evaluator, run

    peers = {"pytrec_eval": theirs}
    return Case(name, queries * items, ours, None, inputs, peers, target=None, peer_target=target)


def from_files(folder):
    run, qrels = Path(folder, "run.txt"), Path(folder, "qrels.txt")

    def write():
        frame = rows(7000, 1000, 5, True).sort_values(["query", "score"], ascending=[True, False])
        frame = frame.assign(zero="Q0", rank=frame.groupby("query").cumcount() + 1, tag="bm25")
        options = {"sep": " ", "header": False, "index": False}
        frame[["query", "zero", "item", "rank", "score", "tag"]].to_csv(run, **options)
        judgments(frame)[["query", "zero", "item", "relevance"]].to_csv(qrels, **options)
        return ()

    def printed(*words):
        return json.loads(subprocess.check_output([sys.executable, *words]))

    def command():
        flags = ["--truth-file", qrels, "--metric", ",".join(METRICS), "--format", "json"]
        return [row["value"] for row in printed("-m", "fourfold", "report", run, *flags)["metrics"]]

    peers = {"pytrec_eval": lambda: printed("-c", THEIR_PROGRAM, run, qrels)}
    name = "TREC files, whole process"
    return Case(name, 7_000_000, command, None, write, peers, target=None, peer_target=4)


def main(pattern=""):
    with tempfile.TemporaryDirectory() as folder:
        cases = [
            in_memory("7,000 queries of 1,000 items, from a frame", 7000, 1000, 5, 20),
            in_memory("The same with ids as text", 7000, 1000, 5, 20, text=True),
            in_memory("The same with shuffled rows", 7000, 1000, 5, shuffled=True),
            in_memory("The same with half of the items relevant", 7000, 1000, 500),
            in_memory("A million users with ten items each", 1_000_000, 10, 2),
            from_files(folder),
        ]
        results = [measure(case) for case in cases if re.search(pattern, case.name)]
    print(markdown(results))
    return int(any(result.disagree for result in results))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
