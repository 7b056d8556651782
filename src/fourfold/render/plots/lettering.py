"""Keep the text of a plot literal, in fonts that have its characters."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

# Unicode reserves these, and XML refuses them.
_ILLEGAL = {0xFFFE: "\\ufffe", 0xFFFF: "\\uffff"}


def _has(path: str, character: str) -> bool:
    with suppress(OSError, RuntimeError):
        return bool(FT2Font(path).get_char_index(ord(character)))
    return False


@cache
def _family_with(character: str) -> str | None:
    """An installed font that can draw a character, sans-serif if there is a choice."""
    fonts = [
        font
        for font in font_manager.fontManager.ttflist
        # The last resort "has" every character, as a box.
        if font.style == "normal" and font.weight == 400 and "Last Resort" not in font.name
    ]
    fonts.sort(key=lambda font: ("Sans" not in font.name, "Mono" in font.name, font.name))
    return next((font.name for font in fonts if _has(font.fname, character)), None)


def _families(families: Iterable[str], text: str) -> list[str]:
    """The given font families, and as many more as the text needs."""
    chosen = list(families)
    for character in dict.fromkeys(c for c in text if not c.isascii()):
        fonts = (font_manager.FontProperties(family=[family]) for family in chosen)
        if not any(_has(font_manager.findfont(font), character) for font in fonts):
            chosen.extend(filter(None, [_family_with(character)]))
    return chosen


def literal(artist: Artist) -> None:
    """Stop dollar signs from being read as mathematics, in everything that an artist holds."""
    for text in artist.findobj(Text):
        text.set_parse_math(False)
        text.set_usetex(False)
        if not text.get_text().isascii():
            text.set_text(text.get_text().translate(_ILLEGAL))
            text.set_fontfamily(_families(text.get_fontfamily(), text.get_text()))
