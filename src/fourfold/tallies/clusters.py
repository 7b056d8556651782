"""Which rows belong together."""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from fourfold.columns.coded import Coded
from fourfold.columns.containers import Column, distinct
from fourfold.columns.row_checks import gaps
from fourfold.kernels.arrays import Array
from fourfold.kernels.grouping import block_of
from fourfold.kernels.summing import extent


def _id(label: Any) -> int:
    """The same on every machine, and for 7, 7.0 and "7", which files cannot tell apart."""
    text = str(label).removesuffix(".0")
    if text.removeprefix("-").isdecimal() and len(text) < 19:
        return int(text)
    return zlib.crc32(text.encode("utf-8", "surrogatepass"))


def cluster_keys(column: Column, numbered_items: bool = False) -> Array:
    """A number for the cluster of each row, the same on every machine."""
    if not isinstance(column, Coded):
        if column.dtype.kind in "iu" and max(map(abs, extent(column))) < 10**17:
            return block_of(column)
        column = distinct(column)
    blocks = block_of(np.array([_id(label) for label in column.labels], np.int64))[column.codes]
    if (alone := gaps(column)) is not None:  # a row without an id shares it with none
        blocks[alone] = block_of(np.flatnonzero(alone))
    return blocks
