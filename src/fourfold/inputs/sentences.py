"""Whether labels are the tags of tokens, and which sentence each token is in."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from secrets import randbits
from typing import cast

import numpy as np

from fourfold.columns.classes import PADDING, coded, labels_of, tidied
from fourfold.columns.coded import Coded, Label
from fourfold.columns.containers import Column
from fourfold.columns.entity_tags import look_like_tags
from fourfold.columns.id_keys import id_keys
from fourfold.columns.row_checks import refuse_gaps, rows_named
from fourfold.columns.tags import holds_lists, lists_in, read_lists, rows_of_lists
from fourfold.columns.usual_names import letters
from fourfold.errors import InputError, option
from fourfold.inputs.batches import Context, Loaded, Roles
from fourfold.inputs.guessing import first_rows
from fourfold.kernels.arrays import Array
from fourfold.rows.batch import CLUSTER, GROUP, TRUTH, Given, Role
from fourfold.rows.groups import Grouping
from fourfold.sources.distributed import DistributedSource
from fourfold.sources.source import Source
from fourfold.tallies.clusters import hashed
from fourfold.tallies.setup import Options
from fourfold.tasks.entities import RUNNING_TEXT, STRETCH
from fourfold.wording import joined, shown

_SENTENCES = ("sentence", "sent", "utterance", "sequence", "seq", "example", "text")
_DOCUMENTS = ("doc", "document")
_ENDINGS = ("id", "idx", "index", "no", "num", "number", "")
_FIRST_SENTENCES, _MOST_TAGS = 500, 2000


class TagsFound(InputError):
    """The rows are to be read again, as sentences."""


def _id_column(columns: Sequence[str], nouns: Sequence[str]) -> list[str]:
    """The one with the likeliest name, if any. A bare `text` or `example` is seldom an id."""
    names = {letters(name): name for name in columns}
    usual = [noun + end for end in _ENDINGS for noun in (nouns if end else nouns[:2])]
    return [names[name] for name in usual if name in names][:1]


def ids_repeat(source: Source | None) -> bool:
    """Whether a table names sentences that have several rows."""
    names = _id_column(source.columns, _SENTENCES[:2]) if source else []
    head = first_rows(source, names).values() if source and names else ()
    return any(len(coded(ids).used()) <= len(ids) / 2 for ids in head)


def holds_tags(truth: Column | None, in_sentences: bool) -> bool:
    """Whether a batch's true labels are tags."""
    if not isinstance(truth, Coded):
        return False
    if holds_lists(truth):  # sets have no order
        rows = [row for row in lists_in(truth[:_FIRST_SENTENCES]) if isinstance(row, tuple)]
        return look_like_tags({tag for row in rows[:_FIRST_SENTENCES] for tag in row}, True)
    few = len(truth.labels) <= _MOST_TAGS and look_like_tags(truth.labels, in_sentences)
    return few and look_like_tags(labels_of(truth, _MOST_TAGS), in_sentences)


def names_tags(roles: Roles, options: Options) -> bool:
    """Whether `labels` or the first of the caller's lists show tags, before any row is read."""
    lists = roles.given.get(TRUTH, Given("")).value
    if isinstance(lists, list) and (rows := rows_of_lists(lists[:_FIRST_SENTENCES])):
        with suppress(InputError):
            if isinstance(rows[0], list) and isinstance(next(iter(rows[0]), None), str):
                return holds_tags(read_lists(rows, ""), True)
    return look_like_tags(options.labels or (), False)


def _runs(keys: Array) -> int:
    """How many runs of equal keys there are, or 0 unless most of them are longer than a row."""
    sizes = np.diff(np.flatnonzero(np.r_[True, keys[1:] != keys[:-1], True]))
    return len(sizes) * bool(np.median(sizes) > 1)


def _with_sentence_ids(source: Source | None, roles: Roles) -> Roles:
    """For rows that are tokens. Failing a column with a usual name, the cluster is the sentence."""
    given, cluster = dict(roles.given), roles.given.get(CLUSTER)
    names = _id_column(roles.available, _SENTENCES)
    if source and roles.case_id and not (names or cluster):
        head = first_rows(source, [roles.case_id])
        names = [name for name, ids in head.items() if _runs(id_keys(ids, name)) > 1]
    if names or not cluster:
        documents = _id_column(roles.available, _DOCUMENTS)  # ids may restart in each
        names = list(dict.fromkeys(documents + names))
    if cluster and (not names or cluster.columns == tuple(names)):
        given[GROUP] = given.pop(CLUSTER)
    elif names:
        given[GROUP] = Given(joined(names), tuple(names))
    else:
        return roles
    last = given[GROUP].columns[-1:]
    given = {role: g for role, g in given.items() if role.part != "id" or g.columns != last}
    note = f"Rows with the same {shown(given[GROUP].name)} are one sentence, in their order."
    case_id = next(iter(last), roles.case_id)
    return replace(roles, given=given, case_id=case_id, notes=(*roles.notes, note))


def _unhashed(role: Role, given: Given) -> Given:
    """Lists of tags as they stand. Finding those that are equal takes longer than the report."""
    lists = given.value
    if role.part in ("truth", "pred") and isinstance(lists, list) and {*map(type, lists)} == {list}:
        first = next(filter(None, lists), [None])[0]
        if isinstance(first, str):
            labels = cast("list[Label]", [*map(tuple, lists[:2]), *lists[2:]])
            return given._replace(value=Coded(np.arange(len(lists)), labels))
    return given


def as_sentences(source: Source | None, roles: Roles) -> tuple[Source | None, Roles]:
    """So that the tokens of each sentence come in one batch, and in their order."""
    truth = roles.given[TRUTH]
    roles = replace(roles, given={role: _unhashed(role, g) for role, g in roles.given.items()})
    if isinstance(truth.value, Coded):  # these roles have been here before
        by_token = False
    elif source and truth.columns:
        by_token = bool(first_rows(source, truth.columns))
    else:
        by_token = getattr(truth.value, "ndim", 1) == 1 and rows_of_lists(truth.value) is None
    roles = _with_sentence_ids(source, roles) if by_token and GROUP not in roles.given else roles
    if not (source and by_token):
        return source, roles
    if not source.distributed:
        return source.grouped(()), roles
    if GROUP in roles.given and isinstance(source, DistributedSource):
        return source.in_order(), roles
    raise InputError(
        "On Dask or Spark, a table of tokens needs a column for each model, and the id of each "
        f"token's sentence. Call that sentence_id, or pass it as {option('cluster')}."
    )


def _keys(ids: Column, files: Sequence[int]) -> Array:
    """A number for each sentence. A file whose ids start at 0 or 1 has sentences of its own."""
    keys, start = np.zeros(len(ids), np.uint64), 0
    parts = [ids] if len(ids.shape) == 1 else [ids[:, at] for at in range(ids.shape[1])]
    for part in parts:
        keys = hashed(keys + id_keys(part, "").view(np.uint64))
    for rows in files:
        if rows and str(parts[0][start : start + 1].tolist()[0]) in ("0", "1"):
            keys[start:] += np.uint64(randbits(64))
        start += rows
    return np.asarray(keys >> np.uint64(8))


def _are_in_order(keys: Array) -> bool:
    """Whether tokens come sentence by sentence, or else position by position."""
    sentences = Grouping.of(keys)
    if np.count_nonzero(keys[1:] != keys[:-1]) < max(1, len(sentences)):
        return True
    rows, offsets = np.arange(len(keys)), sentences.offsets
    position = np.empty_like(rows)
    position[sentences.arranged(rows)] = rows - offsets[:-1].repeat(np.diff(offsets))
    return bool((np.diff(position) >= 0).all())


def in_sentences(batch: Loaded, files: Sequence[int], context: Context) -> Loaded:
    """With the sentence of each token, and without padding. `files` gives the rows of each."""
    given, origin, notes = dict(batch.shaping.given), batch.origin, tuple[str, ...]()
    if (item := batch.item) is not None:
        keys, given[GROUP] = item + context.first_item, Given("sentence")
        if origin and (tokens := origin):
            origin = origin._replace(
                read=batch.items,
                positions=item,
                id=lambda row: tokens.id(int(item.searchsorted(row))),
                lines=lambda row: tokens.lines(int(item.searchsorted(row))),
            )
    elif GROUP in batch.columns:
        with rows_named(batch.where):
            refuse_gaps(ids := tidied(batch.columns[GROUP]), context.name(GROUP))
        if not _are_in_order(keys := _keys(ids, files)):
            raise InputError(
                f"Some ids in {context.name(GROUP)} come again after other sentences. Sort the "
                "tokens by sentence and position, number the sentences throughout, or call the "
                "column of their documents doc_id. If these are several runs, pass the column that "
                f"names them as {option('model')}."
            )
    else:
        keys, given[GROUP] = np.full(batch.rows, randbits(56)), RUNNING_TEXT
        notes = (
            f"Nothing marks sentences, so the rows are read as one running text, and every "
            f"{STRETCH} tokens count as a sentence for intervals. Pass their ids as "
            f"{option('cluster')}.",
        )
    shaping = batch.shaping._replace(given=given, notes=notes)
    batch = batch._replace(columns={**batch.columns, GROUP: keys}, shaping=shaping, origin=origin)
    truth = batch.columns[TRUTH]
    if isinstance(truth, Coded) or PADDING in context.options.ignore:
        return batch
    return batch.only(np.flatnonzero(truth != PADDING))
