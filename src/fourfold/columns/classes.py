"""Which class is the positive one, and which class a column is named after."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from itertools import takewhile
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded, Label, plain_label
from fourfold.columns.containers import Column, distinct
from fourfold.columns.label_codes import encode, positions
from fourfold.columns.usual_names import PREDS, SCORES, kind_of
from fourfold.errors import InputError, option, quoted
from fourfold.kernels.arrays import Array
from fourfold.kernels.counting import all_whole

PADDING = -100
"""What PyTorch and Hugging Face put in the truth where there is no label."""

_PAIRS = (
    *(("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("n", "y")),
    *(("negative", "positive"), ("neg", "pos"), ("0", "255"), ("label_0", "label_1")),
)
_NUMBERED_LABEL = re.compile(r"label_(\d+)", re.I)
"""How Hugging Face's pipelines call the classes of a model that has no names for them."""
_NEGATION = re.compile(
    r"(?<![^\W_])(?:(?i:no[nt]?|neg(?:ative)?)(?![^\W_])|[Nn]o[nt]?(?=[A-Z][a-z])|(?i:non)(?=\w{3}))"
)
_AFFIRMATIONS = {"yes", "pos", "positive"}
_WITHIN_WORDS = re.compile(r"['\u2019]|(?<=[^\W\d])\.(?=[^\W\d])")
_BETWEEN_WORDS = re.compile(
    r"(?!(?<=\d)\S\d|(?<!\w)[-.]\d|(?<=\w)-$)[!\"(),\-./:;?@\[\\\]_`{}*\u00a1\u00ab\u00bb\u00bf"
    r"\u2010-\u2027\u3001\u3002\uff01\uff0c\uff1f]"
)
_CHANCE = {"p", "prob", "proba", "probability", "class"}
_SCORE = {*_CHANCE, "pred", "score"}
_NEGATIONS = {"no", "non", "not"}


def tidy(label: Any) -> Any:
    """A label without surrounding spaces, in one Unicode form. Empty text is a missing value."""
    if isinstance(label, str):
        return unicodedata.normalize("NFC", label.strip()) or None
    return label


def normalized(label: Any, kinds: Collection[str]) -> Any:
    """Text without "case" or "punctuation", as asked. Signs stay: -1.5 is not 15, nor C# C."""
    if not isinstance(label, str):
        return label
    text = label.casefold() if "case" in kinds else label
    if "punctuation" in kinds:
        text = " ".join(_BETWEEN_WORDS.sub(" ", _WITHIN_WORDS.sub("", text)).split()) or text
    return text


def tidied(column: Column, normalize: Collection[str] = ()) -> Column:
    """With each text label trimmed, so that an empty one shows as a gap."""

    def one(label: Any) -> Any:
        if isinstance(label, (tuple, frozenset)):
            return type(label)(one(plain_label(item)) for item in label)
        return normalized(tidy(label), normalize) if normalize else tidy(label)

    if not isinstance(column, Coded) or isinstance(column.labels, range):
        return column
    return column.renamed(map(one, column.labels))


def coded(column: Column) -> Coded:
    """Any column as labels."""
    if isinstance(column, Coded):
        return column
    return encode(column, "") if len(column) and all_whole(column) else distinct(column)


def labels_of(column: Column, most: int) -> frozenset[Label]:
    """The labels of a column; any `most + 1` of them if there are more."""
    labels = set(coded(column[: 4 * most + 64]).used()) - {None}
    if len(labels) <= most and len(column) > 4 * most + 64:
        labels = set(coded(column).used()) - {None}
    return frozenset(list(labels)[: most + 1])


def alike(one: Column, other: Column) -> Array:
    """Per row, whether two columns spell the same label."""
    if not isinstance(one, Coded) and not isinstance(other, Coded):
        return np.asarray(one == other)
    ours, theirs = (c.renamed(map(spelling, c.labels)) for c in map(coded, (one, other)))
    return np.asarray(ours.codes == positions(theirs, ours.labels))


def spelling(label: Any) -> str:
    """One spelling for labels and column names that mean the same class."""
    text = str(tidy(label)).casefold()
    number = _NUMBERED_LABEL.fullmatch(text) or re.fullmatch(r"(-?\d+)\.0*", text)
    return number[1] if number else {"true": "1", "false": "0"}.get(text, text)


_SPELLED_PAIRS = {(spelling(low), spelling(high)) for low, high in _PAIRS}


def numbered_like(answers: Column, truth: Column) -> Column:
    """Answers such as `LABEL_0` as that number, if the truth holds numbers."""
    labels = answers.labels if isinstance(answers, Coded) else ()
    if not (any(labels) and all(x is None or _NUMBERED_LABEL.fullmatch(str(x)) for x in labels)):
        return answers
    texts = [x for x in truth.labels if isinstance(x, str)] if isinstance(truth, Coded) else []
    if not all(map(str.isdecimal, texts)):
        return answers
    number = str if texts else int
    return coded(answers).renamed(x and number(spelling(x)) for x in labels)


def _words(text: Any) -> list[str]:
    return re.findall(r"[^\W_]+", str(tidy(text)).casefold())


def usual_pair(label: Any) -> tuple[Any, Any] | None:
    """The negative and positive class that a label such as 1, False or "Yes" belongs with."""
    if not isinstance(label, str):
        pairs = [(False, True)] if isinstance(label, bool) else [(0, 1), (-1, 1), (0, 255)]
        return next((pair for pair in pairs if label in pair), None)
    for words in _PAIRS:
        if label.casefold() in words:
            case = str.upper if label.isupper() else str.title if label.istitle() else str.lower
            return case(words[0]), case(words[1])
    return None


def names_class(column: str, label: Any) -> bool:
    """Whether a score column, such as `p_malignant_a`, is named after a text class."""
    if not isinstance(label, str) or not re.search(r"[^\W\d_]", label):
        return False
    words, wanted = _words(column), _words(label)
    for start in range(len(words)):
        before, after = words[:start], words[start + len(wanted) :]
        if words[start : start + len(wanted)] != wanted or _NEGATIONS.intersection(before[-1:]):
            continue
        if len(label) == 1:  # in `score_a` and `model_b`, a letter is a model
            return _CHANCE.issuperset(before + after)
        # In `p_no_show`, "no" belongs to the next word.
        return wanted[-1] not in _NEGATIONS or all(w in _SCORE or len(w) < 3 for w in after[:1])
    return False


def is_positive(label: Any, positive: Any, columns: Sequence[str]) -> bool:
    """Whether the caller, the names of these score columns or custom make this class positive."""
    if positive is not None:
        return same_class(label, positive)
    if any(names_class(column, label) for column in columns):
        return True
    pair = usual_pair(label)
    if pair is None or spelling(label) != spelling(pair[1]):
        return False
    return not any(names_class(column, pair[0]) for column in columns)


def is_scored(label: Any, positive: Any, columns: Sequence[str]) -> bool:
    """Whether lone scores in these columns could be for this class.

    It needs no other class, so a batch that holds only one can be tallied. The report checks
    that exactly one class says yes: of `fraud` and `not_fraud` one does, of `cat` and `dog` both.
    """
    if positive is not None or not isinstance(label, str) or usual_pair(label):
        return is_positive(label, positive, columns)
    if all(kind_of(column) in (*PREDS, *SCORES) for column in columns):  # which name no class
        return not _NEGATION.search(label)
    return is_positive(label, None, columns)


def _negates(label: Any, other: Any) -> bool:
    """Whether two labels differ only by a no, and perhaps a yes and their numbers."""
    rest, negations = _NEGATION.subn(" ", str(label))
    differences = {*_words(rest)} ^ {*_words(other)}
    return negations > 0 and all(x in _AFFIRMATIONS or x.isdecimal() for x in differences)


def same_class(label: Any, asked: Any) -> bool:
    """Whether a caller means this label. Typed text such as "1" may mean a number."""
    if isinstance(label, str):
        return label == str(tidy(asked))
    return bool(label == asked) or spelling(label) == spelling(asked)


def evident_positive(classes: Sequence[Any], positive: Any, columns: Sequence[str]) -> Any:
    """The positive one of two classes, or None if nothing says which it is."""
    claimed = [label for label in classes if is_scored(label, positive, columns)]
    if len(claimed) != 1:
        return None
    if positive is not None or any(names_class(column, claimed[0]) for column in columns):
        return claimed[0]
    (other,) = [label for label in classes if label is not claimed[0]]
    usual = (spelling(other), spelling(claimed[0])) in _SPELLED_PAIRS
    return claimed[0] if usual or _negates(other, claimed[0]) else None


def check_lone_score(column: str, negative: Any, positive: Any) -> None:
    """Refuse a column like `proba_0`, which probably speaks of the negative class."""
    match = re.fullmatch(r"(.*?)(-1|0|false)", column.casefold())
    if not match or spelling(match[2]) != spelling(negative):
        return
    if not (words := _words(match[1])) or (
        _SCORE.intersection(words) and not match[1][-1].isdigit()
    ):
        raise InputError(
            f"The score {quoted(column)} is named after class {quoted(negative)}, which would "
            f"usually be the negative one. Pass {option('positive', negative)} if it is the "
            f"chance of that class, or {option('positive', positive)} if not. Columns for both "
            f"classes are one score, as in {option('score', 'proba_*')}."
        )


def _shared_start(names: Sequence[str]) -> str:
    same = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return "".join(letters[0] for letters in same)


def _cores(names: Sequence[str]) -> Iterable[list[str]]:
    """The names whole, then without each prefix or suffix that all of them share."""
    prefix, suffix = _shared_start(names), _shared_start([name[::-1] for name in names])
    starts, ends = ([0, *(m.end() for m in re.finditer(r"[\W_]", t))] for t in (prefix, suffix))
    for start in [*starts, len(prefix)]:
        for end in ends:
            yield [name[start : len(name) - end] for name in names]


def column_classes(columns: Sequence[Any], labels: Sequence[Any]) -> list[Any]:
    """The label that each column is named after. A column that names none keeps its bare name."""
    if not columns or set(labels) <= set(columns):
        return list(columns)
    exact = {str(label): label for label in labels}
    loose = {spelling(label): label for label in labels}
    if len(loose) < len(exact):  # letter case tells these classes apart
        loose = {}
    wanted, best, matched = set(labels), list(columns), 0
    for cores in _cores([str(column) for column in columns]):
        named = [exact.get(core, loose.get(spelling(core), core)) for core in cores]
        if len(set(named)) == len(named) and len(wanted.intersection(named)) > matched:
            best, matched = named, len(wanted.intersection(named))
    return best
