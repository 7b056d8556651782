"""What every task must say about itself."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from fourfold.columns.coded import Label
from fourfold.errors import InputError, option
from fourfold.findings import Finding
from fourfold.formulas.catalogue import find
from fourfold.formulas.declaration import Metric, Need
from fourfold.rows.batch import Offered, Origin, Outputs, Role
from fourfold.rows.checked import Checked
from fourfold.rows.mistakes import RowErrors, worst_rows
from fourfold.slices.faults import SliceTests
from fourfold.slices.partition import Partition
from fourfold.slices.row_kinds import RowKinds
from fourfold.slices.tables import SliceTable
from fourfold.slices.weak_slices import ErrorName
from fourfold.stats.evaluation import ModelEvaluation
from fourfold.stats.intervals import ConfidenceLevel
from fourfold.stats.results import Results
from fourfold.stats.setting import Output, Setting, design_for
from fourfold.stats.shifts import Trait
from fourfold.tallies.setup import Layout, ModelColumns, Options, TaskName
from fourfold.tallies.state import State, Tallies
from fourfold.tallies.worst_rows import WorstRows
from fourfold.verdicts.findings import few_clusters, few_rows

S = TypeVar("S", bound=ModelEvaluation)
DataFindings = Sequence[Callable[[Sequence[S]], Iterable[Finding]]]

_OPTIONAL = ("positive", "labels", "threshold", "min_precision", "min_recall", "score", "cost")


def find_metric(name: str, options: Options) -> Metric | None:
    """None for one of a caller's own, if a saved state names it and its code is not at hand."""
    declared = options.declared.get(name) or options.stored.get(name)
    return declared if isinstance(declared, Metric) else find(name)


class Task(ABC, Generic[S]):
    """A kind of prediction, from checking its columns to what its report remarks on.

    A task sets the attributes that have no default, and writes `check`, `tally` and `errors`,
    which see one batch. The other methods see the tallies of all rows.
    """

    name: ClassVar[TaskName]
    evaluation: type[S]
    """One model on all rows or on some slices."""
    offers: ClassVar[tuple[Need, ...]]
    """All that its models can offer."""
    metrics: ClassVar[Sequence[str]]
    """What a report holds by default. Each applies to the models that offer what it needs."""
    guards: ClassVar[Sequence[str]]
    """What `no-regression` looks at. The first that every model has is the headline metric."""
    options: ClassVar[Collection[str]] = ()
    """Those that it takes, of the options that not every task does."""
    unit: ClassVar[str] = "row"
    """What sentences call one tallied row: a query or a sentence, say."""
    cluster_unit: ClassVar[str] = "cluster"
    """What they call the rows that share an id: a series or a question, say."""
    group_unit: ClassVar[str] = ""
    """What they call rows that must come in one batch, if not `unit`."""
    baseline: ClassVar[str] = "guessing"
    """What they call doing without a model. Metrics that have no baseline make no such claim."""
    summary_metrics: ClassVar[Sequence[str]] = ()
    """The few metrics besides the headline that say most."""
    error_name: ClassVar[ErrorName] = "errors"
    slice_metrics: ClassVar[Sequence[str]] = ()
    """What slices show in place of the summary metrics. They join a report that has slices."""
    has_truth: ClassVar[bool] = True
    is_single_label: ClassVar[bool] = False
    """Whether a prediction is one label, so that a blank one can count as a wrong one."""
    has_sentences: ClassVar[bool] = False
    """Whether rows are tokens, which come in their sentences' order."""
    findings: Sequence[Callable[[S], Iterable[Finding]]] = ()
    """Each looks at one model."""
    data_findings: DataFindings[S] = (few_rows, few_clusters)
    """Each looks at the rows themselves, through all models."""

    def check_options(self, options: Options, **columns: object) -> None:
        """Refuse what a report would otherwise ignore."""
        for name in _OPTIONAL:
            given = columns.get(name, getattr(options, name, None))
            if given is not None and name not in self.options:
                kind = f"{'an' if self.name[0] in 'aeiou' else 'a'} {self.name}"
                raise InputError(
                    f"{option(name)} does not apply to {kind} report. Leave it out, or "
                    f"pass {option('task')} if the task is another."
                )

    def extras(self, layout: Layout) -> Sequence[str]:
        """Further metrics that such columns call for, and that say much of them."""
        return ()

    def names(self, options: Options, layout: Layout) -> Sequence[str]:
        """The metrics that a report is to hold."""
        usual = [*self.metrics, *self.extras(layout), *(self.slice_metrics if layout.by else ())]
        return [*(options.metrics or usual), *options.required]

    def only_for_slices(self, options: Options, layout: Layout) -> set[str]:
        """The metrics that describe slices, and by which no model is called better."""
        asked = (*self.metrics, *(options.metrics or ()), *options.required)
        return set(self.slice_metrics).difference(asked)

    def chosen(
        self, options: Options, layout: Layout, offers: Collection[Need] = ()
    ) -> dict[str, Metric]:
        """Those that can apply, each in the form that does. Until `offers` are known, any can."""
        metrics = (find_metric(name, options) for name in self.names(options, layout))
        forms = (metric and metric.form(offers or self.offers) for metric in metrics)
        return {metric.name: metric for metric in forms if metric}

    @abstractmethod
    def check(self, batch: Offered) -> Outputs:
        """The truth and the models' columns, in the form in which they are tallied."""

    def check_classes(self, classes: Collection[Label], layout: Layout) -> None:
        """Refuse the true labels of all batches so far, if they cannot be this task's."""
        return

    def labels_in(self, state: State) -> dict[Role, set[Label]]:
        """The labels that the truth and the predictions have held."""
        return {}

    @abstractmethod
    def tally(self, rows: Checked, options: Options) -> Tallies:
        """Of each slice of some rows."""

    @abstractmethod
    def errors(self, rows: Checked, model: ModelColumns, options: Options) -> RowErrors:
        """How wrong a model is on each row."""

    def worst(self, rows: Checked, options: Options, origin: Origin) -> WorstRows:
        errors = [self.errors(rows, model, options) for model in rows.models]
        return worst_rows(errors, origin, options.mistakes)

    def settle(self, state: State) -> tuple[Task[Any], Setting]:
        """Run the checks that need all rows, and say what they show, the task included."""
        outputs = [Output(frozenset(self.offers))] * len(state.columns.models)
        return self, self._setting(state, outputs)

    def _setting(self, state: State, outputs: Sequence[Output], **classes: Any) -> Setting:
        options, layout = state.options, state.columns
        metrics = self.chosen(options, layout, {need for out in outputs for need in out.offers})
        level = ConfidenceLevel(options.confidence)
        return Setting(
            options, layout, level, metrics, outputs, design=design_for(state), **classes
        )

    def guarded(self, evaluation: S) -> Sequence[str]:
        """The guards that suit these rows."""
        return self.guards

    def proofs(self, evaluation: S, headline: str) -> Sequence[Sequence[str]]:
        """To be of any use, a model must beat a baseline on one metric of each group."""
        return [[headline]]

    def slice_tests(self, slices: Partition, evaluation: S) -> Iterable[SliceTests]:
        """The ways in which a model could be at fault on a slice, each with its test."""
        return ()

    def row_kinds(self, evaluation: S) -> Iterable[RowKinds]:
        """What a search counts to find the slices that are worth those tests."""
        return ()

    def slice_findings(self, tables: Sequence[SliceTable], evaluation: S) -> Iterable[Finding]:
        """What slices show that is no fault of the model."""
        return ()

    def traits(self, evaluation: S) -> Iterable[Trait]:
        """What can differ between the rows of two runs, and explain a change."""
        return ()

    def completed(self, results: Results, evaluations: Sequence[S]) -> Results:
        """With the tables and pictures that only this task has."""
        return results

    def title(self, setting: Setting) -> str:
        """What a report calls the task."""
        return self.name.capitalize()

    def assumptions(self, setting: Setting, state: State) -> Iterable[str]:
        """Sentences on how the columns were understood."""
        return ()

    def in_practice(self, evaluation: S) -> str | None:
        """A sentence on what a model does in the reader's own terms."""
        return None

    def advice(self, evaluation: S) -> str | None:
        """A sentence on which metric to quote, if there is more to say than the headline."""
        return None
