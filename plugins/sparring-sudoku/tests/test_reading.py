import os
import re

import numpy as np
import pytest

from sparring.errors import InputError
from sparring_sudoku import encode, read_puzzles, reading, text_reader


def rows(line, between="", hole="0"):
    """Cut a grid of 81 characters into its nine rows."""
    cells = [hole if cell == "0" else cell for cell in line]
    return [between.join(cells[start : start + 9]) for start in range(0, 81, 9)]


def drawn(line):
    """Draw a grid with bars between its stacks and rules between its bands."""
    barred = [f"| {row[:5]} | {row[6:11]} | {row[12:]} |" for row in rows(line, " ", ".")]
    rule = "+-------+-------+"
    return "\n".join([*barred[:3], rule, *barred[3:6], rule, *barred[6:], ""])


# For each form, its header and how it writes a puzzle and its solution.
FORMS = {
    "zeros": ("", lambda quiz, _: quiz),
    "dots and remarks": ("# Mine\n", lambda quiz, _: quiz.replace("0", ".") + "  hard 2.5\n"),
    "kaggle 1m": ("quizzes,solutions\n", lambda quiz, solution: f"{quiz},{solution}"),
    "kaggle 3m": (
        "id,puzzle,solution,clues,difficulty\n",
        lambda quiz, solution: f"7,{quiz.replace('0', '.')},{solution},24,1.5",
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
TWICE_IN_COLUMN = "5" + "0" * 8 + "5" + "0" * 71
TWICE_IN_BOX = "0" * 70 + "5" + "0" * 9 + "5"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Write a text to a file and read it, in blocks so small that most lines take the fast way."""
    monkeypatch.setattr(text_reader, "BLOCK_CHARACTERS", 400)
    monkeypatch.setattr(reading, "PUZZLES_PER_CHECK", 4)

    def read(text, encoding="utf-8", newline="\n"):
        (tmp_path / "p.txt").write_text(text, encoding=encoding, newline=newline)
        return read_puzzles(tmp_path / "p.txt")

    return read


@pytest.mark.parametrize(
    ("encoding", "newline"),
    [
        ("utf-8", "\n"),
        ("utf-8-sig", "\r\n"),
        ("utf-16", "\r"),
        ("utf-16-be", "\n"),
        ("utf-32", "\n"),
    ],
)
@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_puzzles(
    read, quizzes, solutions, quiz_lines, solution_lines, form, encoding, newline
):
    header, write = FORMS[form]
    body = "\n".join(map(write, quiz_lines, solution_lines))
    found = read(header + body, encoding, newline)
    assert np.array_equal(found.quizzes, quizzes)
    assert np.array_equal(found.solutions, solutions if "solution" in header.lower() else None)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda quiz, solution: f"{quiz[:80]},{solution}", "81 cells, but this has 80"),
        (lambda quiz, solution: f"{quiz[:80]}x,{solution}", "'x' is not a digit"),
        (lambda quiz, _: f"{quiz},", "a puzzle and its solution, as line 2 does, but this has 1"),
        (lambda _, solution: f"4.30E+78,{solution}", "format the column as text"),
        (lambda *_: "4.30E+78,8.64E+80", "format the column as text"),
        (lambda *_: "oops", "no puzzle"),
        (
            lambda _, solution: f"{TWICE_IN_COLUMN},{solution}",
            "puzzle has the same digit twice in column 1",
        ),
        (
            lambda _, solution: f"{TWICE_IN_BOX},{solution}",
            "puzzle has the same digit twice in box 9",
        ),
        (
            lambda _, solution: f"{solution[1] + '0' * 80},{solution}",
            "differs from the clue in row 1, column 1",
        ),
        (lambda quiz, _: f"{quiz},{quiz}", "solution has a hole"),
    ],
)
def test_a_faulty_puzzle_is_named_by_line(read, quiz_lines, solution_lines, spoil, message):
    lines = [",".join(pair) for pair in zip(quiz_lines, solution_lines, strict=True)]
    lines[8] = spoil(quiz_lines[8], solution_lines[8])
    with pytest.raises(InputError, match=rf"p\.txt:10: .*{message}"):
        read("\n".join(["quizzes,solutions", *lines]))


@pytest.mark.parametrize("form", ["{:,}", "{:.5E}", "{}.0"])
def test_solutions_that_a_spreadsheet_made_numbers_are_not_dropped_in_silence(
    read, quiz_lines, solution_lines, form
):
    number = form.format(int(solution_lines[0]))
    with pytest.raises(InputError, match=r"p\.txt:1: .*format the column as text"):
        read(f'{quiz_lines[0]},"{number}"\n')


def test_a_pipe_loses_no_puzzle(quizzes, quiz_lines):
    reader, writer = os.pipe()
    os.write(writer, "\n".join(quiz_lines).encode())
    os.close(writer)
    assert np.array_equal(read_puzzles(f"/dev/fd/{reader}").quizzes, quizzes)
    os.close(reader)


def test_a_markdown_fence_is_passed_over(read, quiz_lines):
    found = read(f"```csv\n{quiz_lines[0]}\n{quiz_lines[1]}\n```\n")
    assert found.lines.tolist() == [2, 3]


def test_a_grid_that_lacks_a_row_does_not_borrow_from_the_next(read, quiz_lines):
    with pytest.raises(InputError, match=r"p\.txt:2: .*starts here has 8"):
        read("\n".join(["Grid 01", *rows(quiz_lines[0])[:8], "", *rows(quiz_lines[1])]))


@pytest.mark.parametrize("text", ["", "quizzes,solutions\n"])
def test_a_file_without_puzzles_is_refused(read, text):
    with pytest.raises(InputError, match="holds no puzzle"):
        read(text)


@pytest.mark.parametrize(
    "form",
    [np.int64, lambda digits: digits.reshape(-1, 9, 9), lambda digits: encode(digits) * 1.0],
    ids=["lines", "squares", "planes"],
)
def test_an_npz_holds_digits_or_planes(tmp_path, quizzes, solutions, form):
    np.savez(tmp_path / "p.npz", quizzes=form(quizzes), solutions=form(solutions))
    found = read_puzzles(tmp_path / "p.npz")
    assert np.array_equal(found.quizzes, quizzes)
    assert np.array_equal(found.solutions, solutions)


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


def test_regular_rows_are_not_read_one_by_one(read, quiz_lines, solution_lines, monkeypatch):
    read_singly = []
    read_line = text_reader.TextReader._read_line

    def spy(reader, text):
        read_singly.append(text)
        read_line(reader, text)

    monkeypatch.setattr(text_reader.TextReader, "_read_line", spy)
    found = read("quizzes,solutions\n" + f"{quiz_lines[0]},{solution_lines[0]}\n" * 100)
    assert found.lines.tolist() == list(range(2, 102))
    assert len(read_singly) == 4  # The first block.
