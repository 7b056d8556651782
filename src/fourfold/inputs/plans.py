"""What the columns turn out to be: a name suggests, and the data confirm.

`Signs` gathers what all rows show, and `decide` turns it into a `Plan`.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from operator import or_
from typing import TypeVar

import numpy as np

from fourfold.columns.classes import alike, evident_positive, is_positive, spelling, usual_pair
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column
from fourfold.columns.indicators import is_sparse
from fourfold.columns.usual_names import class_readings, kind_of
from fourfold.errors import InputError, listed, option, quoted
from fourfold.facts import Fact, fact
from fourfold.inputs import detect
from fourfold.inputs.batches import Loaded, Roles
from fourfold.inputs.detect import Clues
from fourfold.inputs.lone_scores import Meaning, ScoreClues
from fourfold.inputs.repeats import FILE, Repeats, Sightings, is_doubtful_id, repeats_in
from fourfold.rows.batch import CLUSTER, TRUTH, Conversion, Given, Role
from fourfold.tallies.setup import Layout, Options, TaskName
from fourfold.tasks import TASKS

K = TypeVar("K")
T = TypeVar("T")
M = TypeVar("M", ScoreClues, Sightings)

_CONVINCING = 30  # rows, from which a stream's one answer so far says what its score is
_SUSPICIOUS = 8  # rows on which no score is under 0.5


class DoubtfulTruthError(InputError):
    """The column that was taken for the truth looks like the model's own answer."""


def _merged(ours: Mapping[K, M], theirs: Mapping[K, M]) -> dict[K, M]:
    return {**ours, **{k: or_(ours[k], own) if k in ours else own for k, own in theirs.items()}}


def truth_in_doubt(roles: Roles) -> bool:
    truth = roles.given.get(TRUTH)
    return bool(truth and truth.guessed and kind_of(truth.name) == "either")


def _differ(one: Column, other: Column) -> bool:
    if one.shape != other.shape or len(one.shape) > 1:
        return True
    return not all(alike(one[rows], other[rows]).all() for rows in (slice(256), slice(None)))


@dataclass(frozen=True)
class Signs:
    """What the rows so far have shown. Later rows only add to it."""

    clues: Clues = field(default_factory=Clues)
    lone: Mapping[str, ScoreClues] = field(default_factory=dict)
    """For each model whose score is one column."""
    differing: frozenset[tuple[Role, Role]] = frozenset()
    ids: Mapping[str, Sightings] = field(default_factory=dict)

    def __or__(self, later: Signs) -> Signs:
        lone, ids = _merged(self.lone, later.lone), _merged(self.ids, later.ids)
        return Signs(self.clues | later.clues, lone, self.differing | later.differing, ids)

    @property
    def in_doubt(self) -> bool:
        """Whether more rows could still show a score to be a confidence or a grade."""
        return any(
            own.bands and (own.graded or own.could_be_confidence) for own in self.lone.values()
        )

    def with_batch(self, roles: Roles, batch: Loaded, options: Options) -> Signs:
        """Only what a decision could still depend on is looked at."""
        if options.missing == "drop":  # rows that are sure to be dropped should decide nothing
            batch = batch.complete("truth", "pred")
        if not batch.rows:
            return self
        columns = batch.columns
        lone = {r.owner: c for r, c in columns.items() if r.part == "score" and len(c.shape) == 1}
        beside = any(
            Role("pred", m) in columns or roles.given[Role("score", m)].guessed for m in lone
        )
        most = max([2 * beside, *(max(2, len(names)) for names in roles.spare.values())])
        clues = self.clues.with_batch(batch, options, most)
        scores = {m: self._with_scores(m, c, clues, roles, batch, options) for m, c in lone.items()}
        pairs = (pair for pair in _to_compare(roles) if pair not in self.differing)
        differing = {(a, b) for a, b in pairs if _differ(columns[a], columns[b])}
        return Signs(clues, scores, self.differing | differing, self._with_ids(batch))

    def _with_scores(
        self, model: str, score: Column, clues: Clues, roles: Roles, batch: Loaded, options: Options
    ) -> ScoreClues:
        pred, own = Role("pred", model), roles.given[Role("score", model)]
        before = self.lone.get(model, ScoreClues(graded=pred in batch.columns))
        answering = pred if pred in batch.columns else TRUTH
        if (
            (
                answering == TRUTH
                and not (truth_in_doubt(roles) or kind_of(own.name) == "confidence")
            )
            or isinstance(score, Coded)
            or own.logits
            or not detect.takes_lone_score(options.task)
            or detect.has_many_classes(clues, options.task)
            or any(clues.fractional(r) or clues.has(r, "matrix") for r in (answering, TRUTH))
        ):
            return before
        truth = batch.columns[TRUTH]
        needs_cut = answering == TRUTH or bool(roles.given[answering].trial)
        needs_cut |= kind_of(own.name) == "confidence"
        needs_cut |= own.guessed and _positive(clues.classes, own, options) is None
        return before.with_rows(score, batch.columns[answering], truth, needs_cut)

    def _with_ids(self, batch: Loaded) -> Mapping[str, Sightings]:
        ids = {r.owner: c for r, c in batch.columns.items() if r.part == "id" and not batch.items}
        truth = batch.columns.get(TRUTH)
        beside = {} if truth is None or is_sparse(truth) else {"": truth}
        beside |= {} if batch.files is None else {FILE: batch.files}
        return {
            name: self.ids.get(name, Sightings()).with_rows(keys, beside)
            for name, keys in ids.items()
            if isinstance(keys, np.ndarray)
        }


def _to_compare(roles: Roles) -> list[tuple[Role, Role]]:
    """Each other column that could be the truth, with what it may only be a copy of."""
    preds = [role for role in roles.given if role.part == "pred"]
    rivals = [role for role in roles.given if role.part == "rival"]
    trials = [(pred, TRUTH) for pred in preds if roles.given[pred].trial == "answer"]
    return [*trials, *((rival, other) for rival in rivals for other in (TRUTH, *preds[:1]))]


def _positive(classes: frozenset[Label], score: Given, options: Options) -> Label:
    """The class that a lone score speaks of, if anything says."""
    if options.positive is not None:
        return options.positive
    pair = next(filter(None, map(usual_pair, classes)), ()) if len(classes) < 2 else classes
    found: Label = evident_positive(list(pair), None, [score.name]) if len(pair) == 2 else None
    return found


@dataclass
class Plan:
    """How the rows are to be read."""

    task: TaskName
    moves: dict[Role, Role | None] = field(default_factory=dict)
    """The new role of each column that was read in another, or None for none."""
    more: dict[Role, Given] = field(default_factory=dict)
    """Columns that the first reading leaves out."""
    conversions: dict[str, Conversion] = field(default_factory=dict)
    tags: bool = False
    notes: list[Fact] = field(default_factory=list)

    def reading(self, roles: Roles) -> Roles:
        """All that is to be read."""
        return replace(roles, given={**roles.given, **self.more})

    def moved(self, by_role: Mapping[Role, T]) -> dict[Role, T]:
        found = ((self.moves.get(role, role), own) for role, own in by_role.items())
        return {role: own for role, own in found if role}

    def applied(self, roles: Roles) -> Roles:
        """The roles that the columns turn out to have."""
        given = self.moved(self.reading(roles).given)
        for model, conversion in self.conversions.items():
            role = Role("score", model)
            given[role] = given[role]._replace(
                conversion=conversion, headings=conversion.pair or None
            )
        if self.tags:
            given[TRUTH] = given[TRUTH]._replace(tags=True)
        return replace(roles, given=given, notes=(*roles.notes, *self.notes))


def _class_columns(
    classes: frozenset[Label], spare: Mapping[str, str], options: Options
) -> Given | None:
    """The one set of columns that is named after the classes, as `cat` or as `proba_cat`."""
    wanted, groups = {spelling(label) for label in classes}, dict[str, dict[str, str]]()
    for column in spare:
        for pattern, name in class_readings(column):
            if pattern != "*" or spelling(name) in wanted:
                groups.setdefault(pattern, {})[spelling(name)] = column
    found = {
        key: list(own.values()) for key, own in groups.items() if wanted and wanted <= set(own)
    }
    found = {key: own for key, own in found.items() if "logit" not in key.lower()} or found
    if not found and len(classes) == 2:  # the positive class's column may be the only one
        sought = [x for x in classes if isinstance(x, str) or is_positive(x, options.positive, ())]
        alone = (
            own
            for key, own in groups.items()
            if key != "p*" and "p" in key.lower() and len(own) == 1
        )
        named = (own[spelling(x)] for own in alone for x in sought if spelling(x) in own)
        found = {name: [name] for name in named if not name.lower().startswith("pred")}
    if len(sets := {frozenset(own): own for own in found.values()}) > 1:
        first, second, *_ = sets.values()
        raise InputError(
            f"Both {listed(first, 3)} and {listed(second, 3)} are named after the classes. "
            f"Say which are the scores, as in {option('score', ','.join(first))}."
        )
    for pattern, names in found.items():
        name = ",".join(names) if pattern == "*" or len(names) == 1 else pattern
        columns, headings = tuple(spare[n] for n in names), tuple(names) if names[1:] else None
        return Given(
            name, columns, None, headings, "logits" if "logit" in pattern.lower() else "score"
        )
    return None


class _Planner:
    def __init__(
        self, signs: Signs, roles: Roles, options: Options, earlier: Layout | None, streaming: bool
    ) -> None:
        self.signs, self.clues, self.roles, self.options = signs, signs.clues, roles, options
        self.earlier, self.streaming = earlier, streaming
        task = detect.task_of(self.clues, roles, options)
        self.plan = Plan(task, tags=detect.has_tags(self.clues, task))
        self.unused = list(roles.unused)
        self.many = detect.has_many_classes(self.clues, task)

    def _leave_out(self, role: Role, why: str = "") -> None:
        self.plan.moves[role] = None
        name = self.roles.given[role].name
        if why:
            self.plan.notes.append(fact(f"left-out:{why}", column=name))
        else:
            self.unused.append(name)

    def _refuse_rival(self, name: str) -> None:
        raise InputError(
            f"Any of {listed([name, self.roles.given[TRUTH].name])} could be the truth, and they "
            f"differ. Say which with {option('truth')}."
        )

    def rivals(self) -> None:
        """Another column with a name for the truth must be a copy of it, or the model's answer."""
        pairs = _to_compare(self.roles)
        for role in (role for role in self.roles.given if role.part == "rival"):
            either = kind_of(role.owner) == "either"
            own = (pair for pair in pairs if pair[0] == role and (either or pair[1] == TRUTH))
            if self.signs.differing.issuperset(own):
                self._refuse_rival(role.owner)
            self.plan.moves[role] = None

    def _meaning(self, model: str, score: Given) -> Meaning:
        """A stream keeps to its first reading, and is refused if that proves wrong."""
        clues = self.signs.lone[model]
        found = clues.meaning(score.name, self.options.positive)
        sure = clues.rows >= _CONVINCING
        if not self.streaming:
            return found
        if self.earlier is None:
            return found if sure or len(clues.bands) > 1 else "chance"
        codes = {n.code for n in self.earlier.notes if n.numbers.get("column") == score.name}
        before: Meaning = "grade" if "left-out:grade" in codes else "chance"
        before = "confidence" if codes & {"confidence", "left-out:confidence"} else before
        contradicted = found != "chance" or not clues.could_be_confidence
        if sure and found != before and contradicted and (before != "grade" or not clues.graded):
            raise InputError(
                f"The first batch showed {score.name} to be a {before}, but the rows since show a "
                f"{found}. Start with a larger batch, or pass the positive class's chance."
            )
        return before

    def _conversion(self, model: str, score: Given, meaning: Meaning) -> None:
        answers = self.signs.lone[model].bands
        blank = None in answers and self.options.missing == "wrong"
        classes = self.clues.classes | set(answers) - {None}
        positive = _positive(frozenset(classes), score, self.options)
        if meaning == "confidence":
            pair = () if positive is not None else tuple(sorted(classes, key=str))
            pair = self.earlier.classes if self.earlier else pair
            lone = self.signs.lone[model]
            certainty = lone.certainty if lone.could_be_confidence else None
            odd = len(pair) == 1 or len({type(label) for label in pair}) > 1
            if blank or len(classes) > 2 or odd or certainty is None:
                return self._leave_out(Role("score", model), "confidence")
            self.plan.conversions[model] = Conversion(certainty, pair)
            self.plan.notes.append(fact("confidence", column=score.name))
        elif (
            score.guessed
            and not self.streaming
            and positive is None
            and len(answers) == len(classes) == 2
            and self.signs.lone[model].cut_gives_answers(score.name, None)
        ):
            pair = tuple(sorted(answers, key=answers.__getitem__))
            self.plan.conversions[model] = Conversion(None, pair)
            self.plan.notes.append(fact("chance-of", column=score.name, label=pair[1]))
        return None

    def _on_trial(self, pred: Role, score: Given | None, meaning: Meaning) -> bool:
        """Whether a column that may hold the answers does."""
        lone = self.signs.lone.get(pred.owner)
        if before := self.earlier and [m for m in self.earlier.models if m.name == pred.owner]:
            return before[0].pred is not None
        if self.roles.given[pred].trial == "witness":
            return self.many or meaning != "chance"
        differs = (pred, TRUTH) in self.signs.differing
        if lone is None or score is None or not lone.bands:
            return differs
        if meaning != "chance" or lone.cut_gives_answers(score.name, self.options.positive):
            comparable = self.clues.has(pred, "text") == self.clues.has(TRUTH, "text")
            return (differs and comparable) or meaning != "chance"
        if differs and self.roles.given[TRUTH].guessed:
            self._refuse_rival(self.roles.given[pred].name)
        return False

    def model(self, model: str, as_scores: bool) -> None:
        pred, role, task = Role("pred", model), Role("score", model), self.plan.task
        score, answers = self.roles.given.get(role), self.roles.given.get(pred)
        lone = model in self.signs.lone
        meaning = self._meaning(model, score) if score and answers and lone else "chance"
        if answers and answers.trial and not self._on_trial(pred, score, meaning):
            self._leave_out(pred)
            answers, as_scores, meaning = None, False, "chance"
        if as_scores:
            self.plan.moves[pred] = role
        if score is None:
            return
        before = [own for own in (self.earlier.models if self.earlier else ()) if own.name == model]
        if score.guessed and not detect.takes_scores(task):
            self._leave_out(role, "regression")
        elif lone and self.many and (answers or score.guessed) and not as_scores:
            self._leave_out(role, "classes")
        elif meaning == "grade":
            self._leave_out(role, "grade")
        elif score.guessed and (
            as_scores
            or (lone and not detect.takes_lone_score(task))
            or (before and before[0].score is None)
        ):
            self._leave_out(role)
        elif lone and answers:
            self._conversion(model, score, meaning)
        elif (
            lone
            and kind_of(score.name) == "confidence"
            and self.signs.lone[model].could_be_confidence
        ):
            self.plan.notes.append(fact("lone-confidence", column=score.name))

    def doubt(self) -> None:
        """Refuse a `label` and a `score` that look like an answer and the confidence in it."""
        roles = self.roles
        if not truth_in_doubt(roles) or any(role.part == "pred" for role in roles.given):
            return
        for model, lone in self.signs.lone.items():
            score = roles.given[Role("score", model)]
            sure = lone.rows >= _SUSPICIOUS and len(lone.bands) == 2 and lone.whole.low >= 0.5
            if (self.many and not self.plan.more) or (sure and lone.could_be_confidence):
                name = roles.given[TRUTH].name
                raise DoubtfulTruthError(
                    f"{quoted(name)} and {quoted(score.name)} look like a model's answer and its "
                    f"confidence in it. The columns are {listed(roles.available, 30)}. Name the "
                    f"truth with {option('truth')}"
                    + (
                        f", and if that is {name}, the answers with {option('pred')}."
                        if self.many
                        else f", even if it is {name}."
                    )
                )

    def answerless(self) -> None:
        """Refuse a guessed score that has been left out beside many classes, if it was all."""
        kept = self.plan.moved(self.plan.reading(self.roles).given)
        if self.many and self.signs.lone and not any(r.part in ("pred", "score") for r in kept):
            score = self.roles.given[Role("score", next(iter(self.signs.lone)))]
            raise InputError(
                f"{quoted(score.name)} is one column, which cannot decide among more than two "
                f"classes. The columns are {listed(self.roles.available, 30)}. Name the model's "
                f"answers with {option('pred')}, or a score for each class with {option('score')}."
            )

    def class_columns(self) -> None:
        if not TASKS[self.plan.task].has_answers:
            return
        scored = {r.owner for r in self.plan.moved(self.roles.given) if r.part == "score"}
        for model, spare in self.roles.spare.items():
            if model not in scored and (
                found := _class_columns(self.clues.classes, spare, self.options)
            ):
                self.plan.more[Role("spare", model)] = found
                self.plan.moves[Role("spare", model)] = Role("score", model)
                self.unused = [name for name in self.unused if name not in found.columns]

    def clusters(self) -> None:
        """Ids that repeat are clusters. In a stream the first batch says whether they do."""
        self.plan.moves |= {role: None for role in self.roles.given if role.part == "id"}
        if not self.roles.finds_clusters or CLUSTER in self.roles.given:
            return
        ids = {n: seen for n, seen in self.signs.ids.items() if not is_doubtful_id(n, self.roles)}
        found, before = repeats_in(ids), self.earlier
        if before:
            name = before.cluster if before.cluster_guessed else None
            found = Repeats(name, True, False) if name in self.roles.available and name else None
        if found is None:
            return
        self.plan.notes.append(
            fact(f"repeats:{'clusters' if found.clusters else 'few'}", column=found.column)
        )
        if found.clusters and found.numbered:
            self.plan.moves[Role("id", found.column)] = CLUSTER
        elif found.clusters:  # only hashes of these were read
            self.plan.more[CLUSTER] = Given(found.column, (found.column,), guessed=True)


def decide(
    signs: Signs, roles: Roles, options: Options, earlier: Layout | None, streaming: bool
) -> Plan:
    """`earlier` is the layout of a stream's batches so far, whose reading stands."""
    planner = _Planner(signs, roles, options, earlier, streaming)
    plan = planner.plan
    planner.rivals()
    as_scores = detect.scores_among_predictions(signs.clues, roles, plan.task, options, earlier)
    for model in roles.models:
        planner.model(model, model in as_scores)
    planner.class_columns()
    planner.doubt()
    planner.answerless()
    planner.clusters()
    if planner.unused:
        plan.notes.append(fact("unused", columns=tuple(dict.fromkeys(planner.unused))))
    return plan
