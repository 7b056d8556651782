"""What all findings share."""

from collections.abc import Iterator

Said = Iterator[tuple[str, str]]
"""Each finding's code and message."""
