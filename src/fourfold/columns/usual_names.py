"""What people and their tools call each column. A name only suggests; the data must confirm."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Literal

Kind = Literal[
    "truth", "either", "maybe truth", "pred", "other pred", "probability", "score", "confidence",
    "logits", "grade", "weight", "case", "subject", "other id", "maybe case", "model", "run",
    "draw", "split", "split flag", "category",
]  # fmt: skip

_TABLE: dict[Kind, str] = {
    "truth": "y_true truth true_label actual target obs y_test y_val y_valid ground_truth gold "
    "gold_label true_class actual_label actual_class true_value actual_value y_actual gt "
    "ground_truth_label",
    # Data sets call the truth so, and Hugging Face's pipelines and old PyCaret their answer.
    "either": "label",
    "maybe truth": "y true observed expected reference outcome class answer label_ids "
    "correct_answer gold_answer expected_answer expected_output",
    "pred": "y_pred pred predicted prediction",
    "other pred": "preds predictions y_preds y_hat y_predicted predict pred_label pred_class "
    "predicted_label predicted_class prediction_label predicted_value forecast estimate "
    "y_predict y_pred_label y_pred_class yhat1 predicted_answer filtered_resps",
    "probability": "proba probability y_prob y_proba y_score y_pred_proba y_pred_prob prob "
    "probabilities pred_prob pred_proba predict_proba predicted_prob predicted_proba "
    "predicted_probability prediction_prob prediction_probability pred_score",
    "score": "score",
    "confidence": "prediction_score confidence conf confidence_score pred_confidence max_prob "
    "max_proba max_probability",
    "logits": "logit",
    "grade": "exact_match correct is_correct passed grade acc",
    "weight": "weight sample_weight",
    # Ids of what one row is about, and of whom several rows may be about.
    "case": "id uid uuid unique_id row_id case_id sample_id example_id instance_id item_id "
    "record_id doc_id question_id task_id problem_id prompt_id image_id idx",
    "subject": "patient_id subject_id person_id participant_id user_id customer_id client_id "
    "patient subject person participant user customer speaker",
    "other id": "qid query_id visit_id",
    # These only count or name rows. They show the same cases only if the truths bear that out.
    "maybe case": "row index file filename path",
    # What tells apart the rows of one id: different models, or draws from the same one.
    "model": "model model_name model_id arm llm classifier config",
    "run": "system method variant version model_version "
    "checkpoint algorithm experiment run_name run run_id",
    "draw": "sample sample_index sample_idx repeat repetition rep replicate seed fold resample "
    "completion_id generation_id rollout_id "
    "trial attempt turn epoch draw visit ds date time timestamp day week month year cutoff "
    "horizon datetime lead lead_time eye side view rater annotator query",
    "split": "split subset partition data_split",
    "split flag": "train is_train in_train is_training is_test is_val is_validation is_holdout "
    "_PartInd_",
    # Features that are often coded as ids.
    "category": "category type kind status state level segment batch gender sex race "
    "country region language topic intent tag token",
}
IDS: tuple[Kind, ...] = ("subject", "other id", "case")
"""Those that make clusters if they repeat, from the one most likely to hold the others."""
PREDS: tuple[Kind, ...] = ("pred", "other pred")
SCORES: tuple[Kind, ...] = ("probability", "score", "logits", "confidence")

_AN_ID = re.compile(r"(.*)(?:[_. ](?i:id)|(?<=[a-z])I[dD])")
_AN_INDEX = re.compile(r"(.*(index|idx)|indexed.*|row[_. ]?n\w*)", re.I)
_UNNAMED = re.compile(r"unnamed\W*_?\d[\d.]*", re.I)
_A_QUESTION = re.compile(
    r"^(id|uid|idx)$|(^|_)(q|question|task|problem|prompt|query|doc|test|case|item|example|instance"
    r"|challenge|puzzle|exercise)_?(id|idx)$"
)
_A_QUALITY = re.compile(
    r"\w+(ness|ity|[ae]nc[ey]|acy|ful|less)|acc|precision|recall|f1|match|bleu|meteor|rouge\w*"
    r"|safety|honesty|style|tone|grammar|bias|hallucination|relevant|coherent|fluent|concise|correct"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_CHANCE = r"(?:p|y|probs?|proba|probability|score|pred|predicted|prediction|logits?|class)"
_BEFORE_CLASS = re.compile(rf"\.?{_CHANCE}[_. ]|p(?=-?\d+$)", re.I)
_IN_BRACKETS = re.compile(r"((?:p|pr|prob\w*|confidence) ?\((?:[^=]*=)?)(.+)\)", re.I)
_AFTER_CLASS = re.compile(r"([_. ](?:prob|proba|probability|score|logit))?$", re.I)


def letters(name: str) -> str:
    """A name without its letter case and separators."""
    return re.sub(r"[\W_]", "", name.casefold())


_KNOWN = {
    letters(name): (kind, rank)
    for kind, names in _TABLE.items()
    for rank, name in enumerate(names.split())
}


def spellings(*kinds: Kind) -> list[str]:
    return [name + end for kind in kinds for name in _TABLE[kind].split() for end in ("", "s")]


@lru_cache(1 << 12)
def _entry(column: str) -> tuple[Kind | None, int]:
    """A column's kind, and its rank among the names of that kind."""
    name = letters(column)
    singular = _KNOWN.get(name.removesuffix("s"))
    if name in _KNOWN:
        return _KNOWN[name]
    if singular and singular[0] != "subject":  # `patients` counts them
        return singular
    if match := _AN_ID.fullmatch(column):
        # `store_id` identifies a store, while `class_id` and `fold_id` are codes for those.
        noun = kind_of("".join(_WORD.findall(match[1])[-1:]))
        return "other id" if noun in (None, "subject", "maybe case") else "category", 0
    if is_unnamed(column):
        return "maybe case", len(_KNOWN)  # after any that has a name
    return "maybe case" if _AN_INDEX.fullmatch(column) else None, 0


def kind_of(column: str) -> Kind | None:
    """Letter case, separators and a plural make no difference: `trueLabels` is `true_label`."""
    return _entry(column)[0]


def called(columns: Iterable[str], *kinds: Kind) -> list[str]:
    """The columns that have usual names of these kinds, the most telling first."""
    usual = [column for column in columns if kind_of(column) in kinds]
    return sorted(usual, key=lambda column: (kinds.index(kind_of(column)), _entry(column)[1]))


def is_unnamed(column: str) -> bool:
    """Whether a column is an index with no name: `unnamed_0`, or `Unnamed: 0` after pandas."""
    return bool(_UNNAMED.fullmatch(column))


def names_question(column: str) -> bool:
    """Whether an id is that of a question, which may have been answered several times."""
    return bool(_A_QUESTION.search("_".join(_WORD.findall(column)).casefold()))


def name_criteria(columns: Iterable[str]) -> bool:
    """Whether each names another quality, as `fluency` does. `old_f1` and `new_f1` name one."""
    words = (map(str.casefold, re.findall(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*", name)) for name in columns)
    qualities = [next(filter(_A_QUALITY.fullmatch, reversed([*each])), None) for each in words]
    return None not in qualities and len(set(qualities)) > 1


def class_readings(column: str) -> Iterator[tuple[str, str]]:
    """Each way to read a name as a pattern and a class: `proba_cat` is `proba_*` for `cat`."""
    start, ending = 0, _AFTER_CLASS.search(column)
    yield "*", column
    if inside := _IN_BRACKETS.fullmatch(column):
        yield f"{inside[1]}*)", inside[2]
    if ending and ending[0]:
        yield f"*{ending[0]}", column[: ending.start()]
    while word := _BEFORE_CLASS.match(column, start):
        start = word.end()
        if column[:start].casefold() not in ("y_", "class_"):  # which hold a one-hot truth
            yield f"{column[:start]}*", column[start:]
