import io
import sys
import threading

import pytest
from sources.support import PAIR

from fourfold.sources import open_source, readers


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture
def long_read(write, small_parts, monkeypatch):
    monkeypatch.setattr(readers, "PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    return open_source(write("truth,pred\n" + "a,b\n" * 3000))


def test_an_abandoned_read_erases_its_bar_and_ends_its_threads(long_read, monkeypatch):
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    threads = threading.active_count()

    def interrupted(batches):
        next(iter(batches))
        assert "Reading p.csv" in terminal.getvalue()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        long_read.fold(PAIR, interrupted, None)
    assert "\x1b[?25h" in terminal.getvalue()
    assert terminal.getvalue().endswith("\x1b[2K")
    assert threading.active_count() == threads


def test_there_is_no_bar_in_a_log(long_read, capsys):
    long_read.fold(PAIR, list, None)
    assert capsys.readouterr().err == ""
