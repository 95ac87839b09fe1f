import io
import logging
import os
import re
import sys

import pytest

VALUES = {
    "Environment/Cumulative Reward": 0.5,
    "Self-play/ELO": 1234,
    "Environment/Lesson Number/[wall]": 2,
}


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_pipe_gets_one_plain_line_for_each_summary(reporter, capsys):
    stats = reporter("progress")
    for steps in (5, 10, 15, 1000):
        stats.tick("a", steps, VALUES)
    first, last = capsys.readouterr().out.splitlines()
    figures = r" +[\d,]+ steps/s  \d:\d\d:\d\d left  reward    0.500  elo 1234  \[wall\] lesson 2"
    assert re.fullmatch("a  step    10/1,000" + figures, first)
    assert re.fullmatch("a  step 1,000/1,000" + figures, last)


def test_the_measured_figures_are_told_from_the_training_elo(reporter, capsys):
    readings = {"Self-play/ELO": 1234, "Self-play/Rating": 56, "Self-play/Exploitability": 0.5}
    reporter("progress").tick("a", 10, readings)
    assert capsys.readouterr().out.endswith("left  elo 1234  rating   +56  exploitability 0.500\n")


def test_a_trainer_without_rewards_shows_its_loss(reporter, capsys):
    reporter("progress").tick("a", 10, {"Losses/Loss": 0.25, "Policy/Learning Rate": 1})
    assert capsys.readouterr().out.endswith("left  loss   0.2500\n")


def test_in_a_terminal_the_table_is_drawn_again_below_a_log_message(reporter, monkeypatch):
    screen = Terminal()
    handler = logging.StreamHandler(screen)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stdout", screen)
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(logging.getLogger("sparring"), "handlers", [handler])
    stats = reporter("progress")
    stats.tick("a", 5, VALUES)
    logging.getLogger("sparring").warning("[/careful]")
    stats.close()

    # The escape sequence erases the line of the table that the message takes.
    before, after = screen.getvalue().split("\x1b[2K[/careful]\n")
    assert all("elo 1234  [wall] lesson 2" in part for part in (before, after))
    assert handler.stream is screen
    assert sys.stdout is screen


@pytest.mark.skipif(os.name != "posix", reason="needs a terminal")
@pytest.mark.parametrize("term", ["xterm", "dumb"])
def test_a_terminal_that_has_closed_is_sent_nothing_more(term, reporter, monkeypatch):
    screen, terminal = os.openpty()
    with open(terminal, "w") as stream, monkeypatch.context() as patch:  # noqa: PTH123
        patch.setenv("TERM", term)
        patch.setattr(sys, "stdout", stream)
        stats = reporter("progress")
        os.close(screen)
        stats.tick("a", 10, VALUES)
        stats.close()
        assert os.path.samestat(os.fstat(terminal), os.stat(os.devnull))  # noqa: PTH116
