"""How the rows are to be read, given the evidence of all of them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple, TypeVar

from fourfold.columns.classes import evident_positive, usual_pair
from fourfold.columns.usual_names import kind_of
from fourfold.errors import option, quoted
from fourfold.inputs.arguments import refuse
from fourfold.inputs.batches import Roles, Stream
from fourfold.inputs.conventions import convention_of
from fourfold.inputs.evidence import Evidence, takes_lone_score
from fourfold.inputs.guessing import class_columns, guessed
from fourfold.inputs.ids import FILE, cluster_column
from fourfold.inputs.lone_scores import LoneScore
from fourfold.inputs.pooling import refuse_split
from fourfold.rows.batch import CLUSTER, TIME, TRUTH, Conversion, Given, Role
from fourfold.tallies.setup import Options, TaskName
from fourfold.tasks import TASKS
from fourfold.wording import shown, some

T = TypeVar("T")

_CONFIDENCE = "the confidence in each answer"


class Plan(NamedTuple):
    task: TaskName
    roles: Roles
    """The columns' roles, once the evidence has corrected the first guesses."""
    moves: Mapping[Role, Role | None]
    """The new role of each column that is read in another, or None for none."""
    more: Mapping[Role, Given]
    """Columns that the first reading leaves out."""


def reassigned(by_role: Mapping[Role, T], moves: Mapping[Role, Role | None]) -> dict[Role, T]:
    return {new: value for role, value in by_role.items() if (new := moves.get(role, role))}


class _Planner:
    """Each method settles one thing. In a stream, the reading of earlier batches stands."""

    def __init__(self, evidence: Evidence, roles: Roles, options: Options, stream: Stream | None):
        self.evidence, self.roles, self.options, self.stream = evidence, roles, options, stream
        self.earlier = stream.layout if stream else None
        self.before = {model.name: model for model in self.earlier.models} if self.earlier else {}
        self.task = evidence.task(roles, options)
        self.many_classes = evidence.has_many_classes(self.task)
        self.given, self.more = dict(roles.given), dict[Role, Given]()
        watched = (role for role in (*self.given, FILE) if role.part in ("id", "split"))
        self.moves: dict[Role, Role | None] = dict.fromkeys(watched)
        self.notes, self.unused = list(roles.notes), list(roles.unused)

    def _leave_out(self, role: Role, why: str = "") -> None:
        self.moves[role], name = None, self.given[role].name
        if why:
            self.notes.append(f"The column {shown(name)} is left out: {why}.")
        else:
            self.unused.append(name)

    def model(self, model: str) -> None:
        """What a model's predictions and score turn out to be."""
        pred, role = Role("pred", model), Role("score", model)
        score = self.given.get(role)
        lone = self.evidence.scores.get(model) if score else None
        if "score" not in TASKS[self.task].options:
            if score and score.guessed:
                self._leave_out(role, "a regression has no scores")
        elif pred in self.given and (score is None or score.guessed) and self._are_scores(pred):
            self.moves[pred] = role
            if score:
                self._leave_out(role)
        elif score and lone and self.many_classes and (pred in self.given or score.guessed):
            self._leave_out(role, "beside more than two classes, it can only be a confidence")
        elif score and lone and score.guessed and not takes_lone_score(self.task):
            self._leave_out(role)
        elif lone and pred in self.given:
            self._score_beside_answers(pred, role, lone)
        elif lone and lone.certainty and kind_of(lone.column) == "confidence":
            self.notes.append(
                f"The column {shown(lone.column)} is never low, so it may be the confidence in "
                f"each answer: if so, name those with {option('pred')}."
            )

    def _are_scores(self, pred: Role) -> bool:
        were_scores = pred.owner in self.before and self.before[pred.owner].pred is None
        return were_scores or self.evidence.are_scores(pred, self.task, self.options)

    def _score_beside_answers(self, pred: Role, role: Role, lone: LoneScore) -> None:
        score, positive = self.given[role], self.options.positive
        if before := self.before.get(pred.owner):
            meaning = lone.confirm(before.score_meaning, positive)
        else:
            meaning = lone.meaning(positive, more_to_come=self.stream is not None)
        self.given[pred] = self.given[pred]._replace(score_meaning=meaning)
        classes = sorted({*self.evidence.classes, *lone.answers}, key=str)
        both = usual_pair(classes[0]) or () if len(classes) == 1 else classes
        if positive is None and len(both) == 2:
            positive = evident_positive(both, None, [score.name])
        if meaning == "grade":
            self._leave_out(role, "it is 1 just where the answer is right, so it is a grade")
        elif meaning == "confidence":
            pair = self.earlier.classes if self.earlier else (*classes,) if positive is None else ()
            odd = len(classes) > 2 or len(pair) == 1 or len(set(map(type, pair))) > 1
            if (
                odd
                or not lone.certainty
                or (None in lone.bands and self.options.missing == "wrong")
            ):
                self._leave_out(role, f"it is {_CONFIDENCE}, and these give no chance of one class")
            else:
                what = f"{_CONFIDENCE}, and is converted to the chance of a class"
                self._convert(role, Conversion(lone.certainty, pair), what)
        elif not score.guessed and self.given[pred].guessed and not self.before:
            self._leave_out(pred)  # they were read only to see what the named score is
        elif score.guessed and positive is None and not self.stream:
            yes = lone.flagged(None)
            if yes is not None and len(classes) == 2:
                what = f"the chance of {shown(yes)}, the answer where it is high"
                self._convert(role, Conversion(None, (classes[classes[0] == yes], yes)), what)

    def _convert(self, role: Role, conversion: Conversion, what: str) -> None:
        score = self.given[role]
        self.given[role] = score._replace(conversion=conversion, headings=conversion.pair or None)
        self.notes.append(f"The column {shown(score.name)} is {what}.")

    def _may_be_feature(self, role: Role) -> bool:
        """Whether only a name makes a column the score: a vague one, or one beside a tool's own."""
        lone, tool = self.evidence.scores.get(role.owner), convention_of(self.roles.available)
        if lone is None or role in self.moves or tool.outputs_in([lone.column]):
            return False
        if role.owner in self.before:
            return self.before[role.owner].score != lone.column
        borne_out = lone.bands and (lone.certainty or lone.gives_answers(self.options.positive))
        return not borne_out and (kind_of(lone.column) == "score" or bool(tool.outputs))

    def class_scores(self, model: str) -> None:
        """A column for each class, or a tool's answers alone, win over a possible feature."""
        role, spare = Role("score", model), Role("spare", model)
        has_score = role in reassigned(self.given, self.moves)
        if has_score and not self._may_be_feature(role):
            return
        classes, positive = self.evidence.classes, self.options.positive
        columns = class_columns(classes, self.roles.spare[model], positive)
        answers = self.given.get(Role("pred", model), Given("")).columns
        if has_score and not answers and not (columns and re.search("pred|prob", columns.name)):
            return  # features, too, may be called 0 and 1, or p0 and p1
        if has_score and (columns or convention_of(self.roles.available).outputs_in(answers)):
            self._leave_out(role)
        if columns:
            self.more[spare], self.moves[spare] = columns, role
            self.unused = [name for name in self.unused if name not in columns.columns]

    def refuse_answerless(self, model: str, lone: LoneScore) -> None:
        """Refuse a model of which only a score beside many classes was found."""
        left = reassigned(self.given | self.more, self.moves)
        if self.many_classes and left.keys().isdisjoint(
            [Role("pred", model), Role("score", model)]
        ):
            remedy = f"Name the model's answers with {option('pred')}, or a score for each class"
            remedy += f" with {option('score')}."
            if self.roles.truth_may_be_answer:
                remedy += f" If {left[TRUTH].name} holds the answers, pass {option('truth')}."
            problem = f"{quoted(lone.column)} is one column, and there are more than two classes"
            refuse(problem, self.roles.available, remedy)

    def times(self) -> None:
        """Only a regression takes its dates for times unasked."""
        if self.roles.dates and self.task != "regression":
            self.moves[TIME] = None
        elif self.roles.dates and TIME not in self.given:
            self.more[TIME] = guessed(self.roles.dates)

    def clusters(self) -> None:
        of_classes = TASKS[self.task].is_single_label
        if name := cluster_column(self.evidence.ids, self.roles, self.stream, of_classes):
            if name in self.evidence.ids and self.evidence.ids[name].are_integers:
                self.moves[Role("id", name)] = CLUSTER
            else:  # at most their hashes have been read
                self.more[CLUSTER] = guessed(name)


def decide(evidence: Evidence, roles: Roles, options: Options, stream: Stream | None) -> Plan:
    for role in roles.given:
        is_split = evidence.has(role, "train") and evidence.has(role, "test")
        if is_split and role.owner not in evidence.classes:
            refuse_split(role.owner)
    planner = _Planner(evidence, roles, options, stream)
    for model in roles.models:
        planner.model(model)
    for model in roles.spare if TASKS[planner.task].is_single_label else ():
        planner.class_scores(model)
    for model, lone in evidence.scores.items():
        planner.refuse_answerless(model, lone)
    planner.clusters()
    planner.times()
    given = reassigned(planner.given | planner.more, planner.moves)
    if planner.task == "multilabel" and (evidence.has_lists or evidence.has(TRUTH, "text")):
        given[TRUTH] = given[TRUTH]._replace(tags=True)
    unused = [f"Not used: {some(list(dict.fromkeys(planner.unused)))}."] if planner.unused else []
    roles = replace(roles, given=given, notes=(*planner.notes, *unused))
    return Plan(planner.task, roles, planner.moves, planner.more)
