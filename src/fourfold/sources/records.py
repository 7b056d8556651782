"""Where the records and fields of delimited text begin and end.

Arrow parses the fields, but it lets an unclosed quote swallow rows and cannot name a line.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fourfold.sources.stream import BadText, last_line_end

_INSIDE = rb'(?:[^"]++|"")*+'
_UNCLOSED = 'a quote (") opens here and never closes. Close it, or remove it.'


class Dialect:
    """Fields between separators. A quote opens a field only at its start, spaces aside."""

    def __init__(self, separator: str) -> None:
        self.separator = separator
        self._mark = separator.encode()
        mark = re.escape(self._mark)
        plain = rb"[^%b\r\n]" % mark
        field = rb'(?: *+"%b")?+%b*+' % (_INSIDE, plain)
        self._record = re.compile(rb"(%b(?:%b%b)*+)(?:\r\n?|\n|\Z)" % (field, mark, field))
        self._field = re.compile(rb'(?: *+"(%b)")?+(%b*+)%b' % (_INSIDE, plain, mark))
        self._quoted = re.compile(rb'(?<!%b) *+("%b(?:"|\Z))' % (plain, _INSIDE))
        self._borders = np.zeros(256, bool)
        self._borders[list(self._mark + b'\r\n"')] = True

    def records(self, data: bytes) -> Iterator[re.Match[bytes]]:
        """Each record, whose first group is its text without the line break."""
        return (record for record in self._record.finditer(data) if record[0])

    def fields(self, record: bytes) -> list[bytes]:
        if b'"' not in record:
            return record.split(self._mark)
        found = self._field.findall(record + self._mark)
        return [inside.replace(b'""', b'"') + after for inside, after in found]

    def cut(self, data: bytes, last: bool) -> tuple[bytes, bytes]:
        """Split off the whole records, with their quotes checked and in the form Arrow reads."""
        quotes, tidy = self._quotes(data)
        if last and len(quotes) % 2:
            opening = len(quotes) - 1
            while opening and quotes[opening - 1] + 1 == quotes[opening]:
                opening -= 2
            raise BadText(int(quotes[opening]), _UNCLOSED)
        end = len(data) if last else last_line_end(data, len(data))
        while (before := int(quotes.searchsorted(end))) % 2:
            end = last_line_end(data, int(quotes[before - 1]))
        return data[:end] if tidy else self._quoted.sub(rb"\1", data[:end]), data[end:]

    def _quotes(self, data: bytes) -> tuple[NDArray[Any], bool]:
        """The offsets of the quotes that open and close, in turn, and whether those are all."""
        if b'"' not in data:
            return np.empty(0, int), True
        octets = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(octets == ord('"'))
        # As programs write CSV, every quote borders on a separator, a line break or its double.
        before = octets.take(quotes[::2] - 1, mode="clip")
        after = octets.take(quotes[1::2] + 1, mode="clip")
        if self._borders.take(before).all() and self._borders.take(after).all():
            return quotes, True

        offsets = []
        for field in self._quoted.finditer(data):
            start, end = field.span(1)
            offsets.append(start)
            if field[1].count(b'"') % 2:
                break
            offsets.append(end - 1)
            spans_lines = b"\n" in field[1] or b"\r" in field[1]
            if spans_lines and data[end : end + 80].lstrip(b" ")[:1] not in self._mark + b"\r\n":
                # What seemed to close this field opens another, some rows further down.
                raise BadText(start, _UNCLOSED)
        return np.array(offsets, int), False
