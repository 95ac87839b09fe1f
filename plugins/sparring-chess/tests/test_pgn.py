import pytest

from sparring_chess.pgn import read_games

ANNOTATED_E5 = " {[%eval 0.1]\n[%clk\n1:30:00]} e5!? $1 (1... c5 2. Ke3 (2. c3)) "


def with_more_blank_lines(text):
    return text.replace(" e5 ", "\n\n  e5\n\n").replace("]\n", "]\n\n\n")


def without_tags(text):
    return "\n".join(line for line in text.splitlines() if not line.startswith("["))


WAYS_TO_SAVE = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "cp1252": lambda text: text.replace("One", "Zürich").encode("cp1252"),
    "no blank lines": lambda text: text.replace("\n\n", "\n").encode(),
    "more blank lines": lambda text: with_more_blank_lines(text).encode(),
    "annotated": lambda text: text.replace(" e5 ", ANNOTATED_E5).encode(),
    "no tags": lambda text: without_tags(text).encode(),
}


@pytest.mark.parametrize("save", WAYS_TO_SAVE.values(), ids=WAYS_TO_SAVE)
def test_a_file_reads_alike_however_it_was_saved(pgn, save):
    pgn.write_bytes(save(pgn.read_text()))
    found = [(len(game.moves), game.tags["Result"], game.fault) for _, game in read_games(pgn)]
    assert found == [(7, "1-0", ""), (4, "0-1", ""), (2, "1/2-1/2", "")]
