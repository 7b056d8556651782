"""What all findings share."""

from collections.abc import Iterator

Said = Iterator[tuple[str, str]]
"""Each finding's code and message."""

SURE = 0.001
"""A finding that chance could raise needs this p-value, so that healthy models get none."""
