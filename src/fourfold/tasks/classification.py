"""What the tasks with classes share, and what those with one class per row do."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, ClassVar, NamedTuple

import numpy as np

from fourfold.columns import classes as naming
from fourfold.columns.coded import Coded, Label, sorted_labels
from fourfold.columns.containers import Column
from fourfold.columns.label_codes import as_labels, check_comparable, encode, example
from fourfold.errors import InputError, listed, option
from fourfold.formulas.declaration import Need
from fourfold.formulas.label_metrics import per_class
from fourfold.formulas.rowwise import Logits
from fourfold.formulas.terms import tally_sums
from fourfold.kernels.arrays import Array
from fourfold.kernels.score_rows import MOST_CLASSES, best_columns
from fourfold.rows import mistakes
from fourfold.rows.batch import MARKERS, TARGET, TRUTH, Offered, Outputs, Role, by_name
from fourfold.rows.checked import Checked
from fourfold.rows.scores import log_odds, score_columns
from fourfold.rows.tallying import cells_per_model
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition, decides_apart
from fourfold.slices.row_kinds import DecisionKinds, RowKinds, ScoreKinds
from fourfold.stats import pictures
from fourfold.stats.calibration import calibration, miscalibrated
from fourfold.stats.confusion import class_measures, confusion
from fourfold.stats.costs import COST, cost_metric
from fourfold.stats.evaluation import ClassifierEvaluation
from fourfold.stats.results import Results
from fourfold.stats.setting import Output, Setting
from fourfold.stats.shifts import Trait, of_classes
from fourfold.tallies.cells import Cells
from fourfold.tallies.kept_scores import KeptScores
from fourfold.tallies.runs import expit
from fourfold.tallies.scored_rows import ScoredRows
from fourfold.tallies.setup import Layout, ModelColumns, Options
from fourfold.tallies.state import State, Tallies
from fourfold.tasks.task import DataFindings, Task, find_metric
from fourfold.verdicts import findings, suspicions
from fourfold.wording import flagged_at, some

DEFAULT_THRESHOLD = 0.5
QUOTE_RANKING = "Quote ROC AUC: without a threshold, only the order of the scores can be judged."


def flags(score: Array, model: ModelColumns, options: Options) -> Array:
    """A threshold is a probability, also where the scores are log odds."""
    threshold = options.threshold_of(model.name)
    if model.logits:
        return score >= 0 if threshold is None else expit(score) >= threshold
    return score >= (DEFAULT_THRESHOLD if threshold is None else threshold)


def threshold_of(model: ModelColumns, state: State) -> float | None:
    """The score at which a model's predictions are made, if they are made that way."""
    if not model.decides_by_score(state.options):
        return None
    asked = state.options.threshold_of(model.name)
    if model.logits and asked is not None and not 0 <= asked <= 1:
        raise InputError(
            f"{option('threshold', asked)} is no probability. With {option('logits')}, give the "
            "probability from which a row is flagged, such as 0.5 for a logit of 0."
        )
    return DEFAULT_THRESHOLD if asked is None and model.name not in state.unbounded else asked


def offers_of(model: ModelColumns, state: State, decides: bool, *more: Need) -> frozenset[Need]:
    """`decides` says whether its scores give predictions."""
    offers: dict[Need, bool] = {
        "labels": decides or not model.decides_by_score(state.options),
        "ranking": model.score is not None,
        "probabilities": model.score is not None and model.name not in state.unbounded,
    }
    return frozenset([*more, *(need for need, met in offers.items() if met)])


class Classification(Task[ClassifierEvaluation]):
    """Predictions of classes, as labels or as scores."""

    evaluation = ClassifierEvaluation

    def kept(self, logits: Logits) -> Array:
        """Logits in the form in which they are ranked."""
        return logits.scores

    def has_vocabulary(self, layout: Layout) -> bool:
        """Whether rows choose among so many classes that their scores are kept only if asked."""
        return self.is_single_label and len(layout.classes) > MOST_CLASSES

    def _tallies(
        self,
        rows: Checked,
        options: Options,
        cells: Sequence[Cells],
        outcomes: Sequence[Cells | None],
    ) -> Tallies:
        """With what the scores add to the counts."""
        target, scores, layout = rows.optional(TARGET), rows.per_model("score"), rows.layout
        if target is None or layout is None or all(score is None for score in scores):
            return Tallies(cells, outcomes, (None,) * len(scores), None)
        metrics, ranks = self.chosen(options, layout).values(), None
        searches = layout.cost or options.min_precision or options.min_recall
        ranked = any(metric.tally == "ranking" for metric in metrics)
        tested = options.tests_slices(layout) and not self.has_vocabulary(layout)
        ranked = ranked or bool(searches) or tested
        logits = {
            at: Logits(target, score, keep=ranked)
            for at, score in enumerate(scores)
            if score is not None and layout.models[at].logits
        }
        sums = tally_sums(
            metrics, target, scores, rows.segmented, compiled=rows.compiled, logits=logits
        )
        if ranked:
            kept = tuple(self.kept(logits[i]) if i in logits else s for i, s in enumerate(scores))
            ranks = KeptScores.of(ScoredRows(target, kept, rows.extras), rows.segmented.offsets)
        return Tallies(cells, outcomes, sums, ranks)

    def _setting(self, state: State, outputs: Sequence[Output], **classes: Any) -> Setting:
        if all(model.score is None for model in state.columns.models):
            for name in ("threshold", "min_precision", "min_recall"):
                if getattr(state.options, name) is not None:
                    raise InputError(
                        f"{option(name)} needs scores. Pass {option('score')} as well."
                    )
        options = state.options
        if (options.min_precision or options.min_recall) and state.whole.ranks is None:
            raise InputError(
                f"With this choice of {option('metrics')} no scores were kept, so no threshold can "
                f"be found. Give {option('min_precision')} or {option('min_recall')} beforehand."
            )
        setting = super()._setting(state, outputs, **classes)
        if setting.layout.cost is None:
            return setting
        return replace(setting, metrics={**setting.metrics, COST.name: cost_metric(setting)})

    def proofs(self, evaluation: ClassifierEvaluation, headline: str) -> Sequence[Sequence[str]]:
        """Decisions that were given must beat chance too."""
        guards = (name for name in self.guarded(evaluation) if name in evaluation.estimates)
        of_labels = [name for name in guards if "labels" in evaluation.setting.metrics[name].needs]
        return [[headline], of_labels[: evaluation.decides]]

    def extras(self, layout: Layout) -> Sequence[str]:
        return ["iou_macro"] * layout.masks

    def traits(self, evaluation: ClassifierEvaluation) -> Iterable[Trait]:
        return of_classes(evaluation)

    def slice_tests(
        self, slices: Partition, evaluation: ClassifierEvaluation
    ) -> Iterator[SliceTests]:
        if evaluation.ranked:
            yield from slices.scores(evaluation)
        if decides_apart(evaluation):
            yield from self._decision_tests(slices, evaluation)

    def _decision_tests(
        self, slices: Partition, evaluation: ClassifierEvaluation
    ) -> Iterable[SliceTests]:
        return slices.decisions(evaluation)

    def completed(self, results: Results, evaluations: Sequence[ClassifierEvaluation]) -> Results:
        listed_per_class = per_class(evaluations[0].setting.metrics)
        by_class = [row for evaluation in evaluations for row in class_measures(evaluation)]
        results = replace(
            results,
            measures=[*results.measures, *by_class],
            about={
                **results.about,
                **{m.name: m.description for m, _ in listed_per_class if by_class},
            },
            class_metric=listed_per_class[-1][0].name,
            confusion=confusion(evaluations),
            calibration=[row for evaluation in evaluations for row in calibration(evaluation)],
            costs=[evaluation.billed.record for evaluation in evaluations if evaluation.billed],
        )
        kept = evaluations[0].rows.summary.ranks
        scored = [m for m in evaluations if m.ranked and kept and not kept.abandoned]
        return self._with_scores(results, scored)

    def _with_scores(
        self, results: Results, evaluations: Sequence[ClassifierEvaluation]
    ) -> Results:
        return replace(results, curves=[c for m in evaluations for c in pictures.class_curves(m)])

    def assumptions(self, setting: Setting, state: State) -> Iterator[str]:
        pairs = list(zip(setting.layout.models, setting.outputs, strict=True))
        for model, output in pairs:
            if output.threshold is not None:
                yield flagged_at(output.threshold)
                yield from ["The given predictions are not used."] * bool(model.pred)
        raw = [
            (m.score, out.offers)
            for m, out in pairs
            if m.score and "probabilities" not in out.offers
        ]
        if state.unbounded and (names := some([n for n, offers in raw if "ranking" in offers])):
            yield f"Values of {names} lie outside 0 to 1, so they are not judged as probabilities."
        if names := some([name for name, offers in raw if "ranking" not in offers]):
            yield (
                f"The rows of {names} are not probabilities with a sum of 1, so only the order "
                f"within a row is judged. If they are logits, pass them as {option('logits')}."
            )
        if any("labels" not in offers for _, offers in raw):
            yield f"Pass {option('threshold')} for more than ranking metrics."


class Classes(NamedTuple):
    """What all rows say of the classes."""

    seen: Sequence[Label]
    """In the truth."""
    reported: Sequence[Label]
    columns: Sequence[Label]
    """Of a score matrix."""

    @property
    def two(self) -> bool:
        pair = len(self.reported) == 2 and set(self.seen) <= set(self.reported)
        return pair and len(self.columns) <= 2


def _labels(column: Column, name: str) -> Coded:
    coded = encode(as_labels(column, name), name)
    if isinstance(coded.labels, range) or all(type(x) in (str, int, bool) for x in coded.labels):
        return coded
    return coded.renamed(int(x) if isinstance(x, Real) and x % 1 == 0 else x for x in coded.labels)


def _numbered(name: Label) -> Label:
    return int(name) if isinstance(name, str) and re.fullmatch(r"-?\d+", name) else name


def _listed_classes(asked: Sequence[Label], seen: Sequence[Label]) -> list[Label]:
    """The caller's classes, typed as the truth is."""
    if isinstance(seen[0], str):
        classes: list[Label] = [str(label) for label in asked]
    else:
        spelled = {naming.spelling(label): label for label in seen}
        classes = [spelled.get(naming.spelling(label), _numbered(label)) for label in asked]
    if set(seen).isdisjoint(classes):
        raise InputError(
            f"{option('labels')} lists {listed(asked)}, but the truth holds {listed(seen)}. "
            "List classes as the truth spells them."
        )
    return classes


def given_answers(state: State) -> Iterator[tuple[str, Cells]]:
    """The column and the cells of each model whose predictions were not made from scores."""
    for model, cells in zip(state.columns.models, state.whole.cells, strict=True):
        if cells and not model.decides_by_score(state.options):
            yield str(model.pred), cells


def with_logit_classes(state: State) -> State:
    """Logits declare their classes, so one that is only predicted is a class, and not a slip."""
    layout, options = state.columns, state.options
    true, predicted = set[Label](), set[Label]()
    for model, cells in zip(layout.models, state.whole.cells, strict=True):
        if cells and model.logits and not model.pred and len(layout.classes) > 2:
            true = set(cells.axes["truth"].labels)
            predicted.update(cells.axes["pred"].labels)
    if predicted <= {None}:
        return state
    columns = naming.column_classes(layout.classes, list(true))
    extra = {columns[at] for at in predicted if isinstance(at, int)} - true - set(options.ignore)
    if not extra or options.labels or layout.order or len(set(map(type, true | extra))) > 1:
        return state
    options = replace(options, labels=tuple(sorted_labels(true | extra)))
    return replace(state, options=options, layout=replace(layout, named=True))


class SingleLabel(Classification):
    """Each row belongs to one class."""

    is_single_label = True
    may_be_binary: ClassVar[bool] = True
    always_two_classes: ClassVar[bool] = False
    data_findings: DataFindings[ClassifierEvaluation] = (
        findings.imbalanced,
        findings.few_in_class,
        findings.few_clusters,
        suspicions.listed_tags,
        suspicions.unlabelled,
    )
    findings = (
        findings.no_better_than_one_answer,
        findings.no_better_order,
        findings.never_predicted,
        findings.unanswered,
        findings.unknown_labels,
        findings.inverted,
        suspicions.mixed_up_answers,
        suspicions.mixed_up_columns,
        suspicions.perfect,
        miscalibrated,
    )

    def check(self, batch: Offered) -> Outputs:
        roles = [TRUTH, *batch.playing("pred")]
        labels = {role: _labels(batch.columns[role], batch.given[role].name) for role in roles}
        check_comparable(**by_name(batch.given, {r: example(c) for r, c in labels.items()}))
        scored = score_columns(batch, labels[TRUTH], self.may_be_binary)
        return scored._replace(columns={**scored.columns, **labels})

    def check_classes(self, classes: Collection[Label], layout: Layout) -> None:
        lone = layout.lone_scores
        if len(classes) > 2 and (lone or self.always_two_classes):
            cause = f"One column of scores ({lone[0]})" if lone else option("task", self.name)
            remedy = f"pass {option('task', 'multiclass')}"
            if lone:
                remedy = (
                    f"pass the answers as {option('pred')}, or a score for each class, as in "
                    f"{option('score', 'proba_*')} or {option('score', 'a,b,c')}"
                )
            if len(classes) == 3 and (marks := [x for x in MARKERS if x in classes]):
                remedy += f". If {marks[0]} marks no label, pass {option('ignore', marks[0])}"
            raise InputError(
                f"{cause} needs two classes, but {layout.truth} holds "
                f"{listed(sorted_labels(classes))}. For more, {remedy}."
            )

    def labels_in(self, state: State) -> dict[Role, set[Label]]:
        seen = {}
        for model, cells in zip(state.columns.models, state.whole.cells, strict=True):
            assert cells
            seen[TRUTH] = set(cells.axes["truth"].labels)
            if not model.decides_by_score(state.options):
                seen[Role("pred", model.name)] = set(cells.axes["pred"].labels)
        return seen

    def row_kinds(self, evaluation: ClassifierEvaluation) -> Iterator[RowKinds]:
        comparable = (
            evaluation.setting.positive is not None or "probabilities" in evaluation.output.offers
        )
        if scored := evaluation.ranked and comparable:
            yield ScoreKinds(evaluation, self.kept)
        if evaluation.labelled and (decides_apart(evaluation) or not scored):
            yield DecisionKinds(evaluation)

    def _answers(self, rows: Checked, model: ModelColumns, options: Options) -> Coded:
        """Given labels; or from scores, the best column or a bit for each that is flagged."""
        if not model.decides_by_score(options):
            return rows.labels(Role("pred", model.name))
        score = rows.numbers(Role("score", model.name))
        if score.ndim == 1:
            return Coded(flags(score, model, options).view(np.uint8), (0, 2))
        if score.shape[1] == 2 and self.may_be_binary:
            flagged = flags(log_odds(score) if model.logits else score, model, options)
            return Coded(flagged @ np.array([1, 2], np.uint8), range(4))
        return Coded(best_columns(score), range(score.shape[1]))

    def kept(self, logits: Logits) -> Array:
        """Two classes keep their log odds, so that saturation makes no ties."""
        if (score := logits.scores).ndim == 1:
            return score
        if score.shape[1] == 2 and self.may_be_binary:
            return log_odds(score)
        return np.asarray(logits.softmax.proba)

    def names(self, options: Options, layout: Layout) -> Sequence[str]:
        names = super().names(options, layout)
        if options.metrics or not self.has_vocabulary(layout):
            return names
        usual = (n for n in names if (m := find_metric(n, options)) and m.tally != "ranking")
        return ["perplexity", *usual, *options.required]

    def _needs_no_answers(self, options: Options, layout: Layout) -> bool:
        """Pairs of true and predicted tokens grow without end, so they are kept only if needed."""
        return (
            self.has_vocabulary(layout)
            and not (layout.cost or any(model.pred for model in layout.models))
            and all(metric.tally == "means" for metric in self.chosen(options, layout).values())
        )

    def tally(self, rows: Checked, options: Options) -> Tallies:
        if rows.layout and self._needs_no_answers(options, rows.layout):
            axes = {"truth": rows.labels(TRUTH), "pred": Coded(np.zeros(rows.rows, "u1"), [None])}
            sizes = Cells.build(axes, rows.extras._replace(cluster=None), rows.segmented.slices)
            cells: Sequence[Cells] = [sizes] * len(rows.models)
        else:
            answers = [self._answers(rows, model, options) for model in rows.models]
            cells = cells_per_model(rows, rows.labels(TRUTH), answers)
        return self._tallies(rows, options, cells, (None,) * len(cells))

    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> mistakes.RowErrors:
        truth, answers = rows.labels(TRUTH), self._answers(rows, model, options)
        if (score := rows.optional(Role("score", model.name))) is None:
            return mistakes.wrong_answers(truth, answers)
        target, by_score = rows.numbers(TARGET), model.decides_by_score(options)
        two = score.ndim == 1 or (score.shape[1] == 2 and self.may_be_binary)
        if not by_score:
            errors = mistakes.wrong_answers(truth, answers)
        elif two:
            raw = model.name in rows.unbounded and options.threshold_of(model.name) is None
            errors = mistakes.wrong_flags(truth, answers, target, decides=not raw)
        else:
            errors = mistakes.wrong_columns(truth, answers, target)
        if two:
            score = self.kept(Logits(target, score)) if model.logits else score
            return mistakes.by_lone_score(errors, score, target)
        classes = None if by_score or not rows.layout else rows.layout.classes
        return mistakes.by_score_of_answer(errors, score, model.logits, answers, classes)

    def _both_classes(self, only: Label, columns: Sequence[Label], state: State) -> list[Label]:
        """For a truth that happens to hold one class, if anything says what the other is."""
        if len(columns) == 2:
            return sorted_labels(columns)
        predicted = (x for _, cells in given_answers(state) for x in cells.axes["pred"].labels)
        asked, answers = state.options.positive, set(predicted) - {only, None}
        labels = (only,) if isinstance(only, bool) else (*answers, only)
        for pair in filter(None, map(naming.usual_pair, labels)):
            if only in pair and (asked is None or any(naming.same_class(x, asked) for x in pair)):
                return list(pair)
        if asked is not None and naming.spelling(asked) != naming.spelling(only):
            return [only, str(asked) if isinstance(only, str) else _numbered(asked)]
        # A label that is only predicted is a class only where the caller says that there are two.
        two = self.always_two_classes or asked is not None
        return sorted_labels([only, *answers]) if two and len(answers) == 1 else [only]

    def classes(self, state: State) -> Classes:
        layout, asked, cells = state.columns, state.options.labels, state.whole.cells[0]
        assert cells
        seen = sorted_labels(cells.axes["truth"].labels)
        if set(seen) <= set(layout.order):
            seen = list(filter(set(seen).__contains__, layout.order))
        classes = seen if asked is None else _listed_classes(asked, seen)
        columns = naming.column_classes(layout.classes, list(dict.fromkeys([*classes, *seen])))
        if not isinstance(seen[0], str) and str in set(map(type, columns)):
            columns = list(map(_numbered, columns))
        if len(classes) == 1 and self.may_be_binary:
            classes = self._both_classes(classes[0], columns, state)
        # Classes that are absent leave no doubt, unless those present could be numbered from 1.
        from_zero = 0 in (*seen, *state.options.ignore) or any(
            model.logits for model in layout.models
        )
        numbered = from_zero and asked is None and columns == list(range(len(columns)))
        if columns and not (layout.named or numbered) and len(columns) != len(classes):
            raise InputError(
                f"The score has {len(columns)} columns, but {layout.truth} has {len(classes)} "
                f"classes ({listed(classes)}). Pass {option('labels')} with one class for each "
                "column."
            )
        settled = Classes(seen, classes, columns)
        if not settled.two and (self.always_two_classes or layout.lone_scores):
            raise InputError(
                f"{'A lone score' if layout.lone_scores else 'A binary report'} needs two classes, "
                f"but {layout.truth} holds {listed(seen)}. Pass {option('labels')} with both."
            )
        return settled

    def settle(self, state: State) -> tuple[Task[ClassifierEvaluation], Setting]:
        state = with_logit_classes(state)
        return self, self.with_classes(state, self.classes(state))

    @abstractmethod
    def with_classes(self, state: State, classes: Classes) -> Setting:
        """The setting, once the classes are known."""

    def advice(self, evaluation: ClassifierEvaluation) -> str | None:
        two = evaluation.setting.positive is not None
        if evaluation.labelled is None:
            return QUOTE_RANKING
        if findings.is_imbalanced(evaluation):
            which = (
                "precision, recall, F1 or ROC AUC"
                if evaluation.ranked
                else "precision, recall or F1"
            )
            which = which if two else f"macro {which}"
            return f"The classes are imbalanced, so quote {which}, never accuracy alone."
        beside = "precision and recall" if two else "the weakest classes"
        return f"Quote accuracy beside its baseline, with {beside}."
