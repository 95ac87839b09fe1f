import os
import re

import numpy as np
import pytest

from sparring.errors import InputError
from sparring_sudoku import encode, read_puzzles, reading


def rows(line, between="", hole="0"):
    return [
        between.join(hole if cell == "0" else cell for cell in line[at : at + 9])
        for at in range(0, 81, 9)
    ]


def drawn(line):
    cut = [f"| {row[:5]} | {row[6:11]} | {row[12:]} |" for row in rows(line, " ", ".")]
    return "\n".join([*cut[:3], "+-------+-------+", *cut[3:6], "+-------+-------+", *cut[6:], ""])


FORMS = {  # A header, and how each puzzle is written.
    "zeros": ("", lambda quiz, _: quiz),
    "dots and remarks": ("# Mine\n", lambda quiz, _: quiz.replace("0", ".") + "  hard 2.5\n"),
    "kaggle 1m": ("quizzes,solutions\n", lambda quiz, solution: f"{quiz},{solution}"),
    "kaggle 3m": (
        "id,puzzle,solution,clues,difficulty\n",
        lambda q, s: f"7,{q.replace('0', '.')},{s},24,1.5",
    ),
    "spreadsheet": (
        "My puzzles 2024;\n;\nSolution;Quiz\n",
        lambda quiz, solution: f'"{solution}";="{quiz}"',
    ),
    "titled grids": ("", lambda quiz, _: "\n".join(["Grid 01", *rows(quiz)])),
    "bare grids": ("", lambda quiz, _: "\n".join(rows(quiz))),
    "drawn grids": ("", lambda quiz, _: drawn(quiz)),
    "grids in cells": ("", lambda quiz, _: "\n".join([*rows(quiz, ","), ",,,,,,,,"])),
    "grids with empty cells": (
        "",
        lambda quiz, _: "\n".join(["Grid 1,,,,,,,,", *rows(quiz, ",", "")]),
    ),
    "81 columns": ("", lambda quiz, _: ";".join(quiz)),
}


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BLOCK", 400)  # So that most lines take the fast way.

    def read(text, encoding="utf-8", newline="\n"):
        (tmp_path / "p.txt").write_text(text, encoding=encoding, newline=newline)
        return read_puzzles(tmp_path / "p.txt")

    return read


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")]
)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_puzzles(read, pairs, lines, form, encoding, newline):
    header, write = FORMS[form]
    found = read(header + "\n".join(map(write, *lines)), encoding, newline)
    assert np.array_equal(found.quizzes, pairs[0])
    assert np.array_equal(found.solutions, pairs[1] if header.lower().count("solution") else None)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda q, s: f"{q[:80]},{s}", "81 cells, but this has 80"),
        (lambda q, s: f"{q[:80]}x,{s}", "'x' is not a digit"),
        (lambda q, s: f"{q},", "a puzzle and its solution, as line 2 does, but this has 1"),
        (lambda q, s: f"4.30E+78,{s}", "format the column as text"),
        (lambda q, s: "4.30E+78,8.64E+80", "format the column as text"),
        (lambda q, s: "oops", "no puzzle"),
        (
            lambda q, s: f"{'5' + '0' * 8 + '5' + '0' * 71},{s}",
            "puzzle has the same digit twice in column 1",
        ),
        (
            lambda q, s: f"{'0' * 70 + '5' + '0' * 9 + '5'},{s}",
            "puzzle has the same digit twice in box 9",
        ),
        (lambda q, s: f"{s[1] + '0' * 80},{s}", "differs from the clue in row 1, column 1"),
        (lambda q, s: f"{q},{q}", "solution has a hole"),
    ],
)
def test_a_faulty_puzzle_is_named_by_line(read, lines, spoil, message):
    text = ["quizzes,solutions", *map(",".join, zip(*lines, strict=True))]
    text[9] = spoil(lines[0][8], lines[1][8])
    with pytest.raises(InputError, match=rf"p\.txt:10: .*{message}"):
        read("\n".join(text))


@pytest.mark.parametrize("form", ["{:,}", "{:.5E}"])
def test_solutions_that_a_spreadsheet_made_numbers_are_not_dropped_in_silence(read, lines, form):
    with pytest.raises(InputError, match=r"p\.txt:1: .*format the column as text"):
        read(f'{lines[0][0]},"{form.format(int(lines[1][0]))}"\n')


def test_a_pipe_loses_no_puzzle(pairs, lines):
    reader, writer = os.pipe()
    os.write(writer, "\n".join(lines[0]).encode())
    os.close(writer)
    assert np.array_equal(read_puzzles(f"/dev/fd/{reader}").quizzes, pairs[0])
    os.close(reader)


def test_a_markdown_fence_is_passed_over(read, lines):
    assert read(f"```csv\n{lines[0][0]}\n{lines[0][1]}\n```\n").lines.tolist() == [2, 3]


def test_a_grid_that_lacks_a_row_does_not_borrow_from_the_next(read, lines):
    with pytest.raises(InputError, match=r"p\.txt:2: .*starts here has 8"):
        read("\n".join(["Grid 01", *rows(lines[0][0])[:8], "", *rows(lines[0][1])]))


@pytest.mark.parametrize("text", ["", "quizzes,solutions\n"])
def test_a_file_without_puzzles_is_refused(read, text):
    with pytest.raises(InputError, match="holds no puzzle"):
        read(text)


@pytest.mark.parametrize(
    "form", [np.int64, lambda digits: digits.reshape(-1, 9, 9), lambda d: encode(d) * 1.0]
)
def test_an_npz_holds_digits_or_planes(tmp_path, pairs, form):
    np.savez(tmp_path / "p.npz", quizzes=form(pairs[0]), solutions=form(pairs[1]))
    found = read_puzzles(tmp_path / "p.npz")
    assert np.array_equal([found.quizzes, found.solutions], pairs)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"quizzes": np.array([None])}, "plain arrays"),
        ({"x": np.zeros(1)}, "without the array `quizzes`"),
        ({"quizzes": np.zeros((2, 80))}, "[2, 80]"),
        ({"quizzes": np.eye(2, 81) * [[1], [257]]}, "quizzes[1]: a cell is not a digit"),
        (
            {"quizzes": np.zeros((2, 81)), "solutions": np.zeros((1, 81))},
            "2 quizzes and 1 solutions",
        ),
    ],
)
def test_a_faulty_npz_is_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "p.npz", **arrays)
    with pytest.raises(InputError, match=re.escape(message)):
        read_puzzles(tmp_path / "p.npz")


def test_regular_rows_are_not_read_one_by_one(read, lines, monkeypatch):
    taken = []
    take_line = reading._TextReader.take_line
    monkeypatch.setattr(
        reading._TextReader, "take_line", lambda self, text: taken.append(take_line(self, text))
    )
    found = read("quizzes,solutions\n" + f"{lines[0][0]},{lines[1][0]}\n" * 100)
    assert found.lines.tolist() == list(range(2, 102))
    assert len(taken) == 4  # The first block.
