import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparring_chess.pgn import PgnGame, read_games

ANNOTATED_E5 = " {[%eval 0.1]\n[%clk\n1:30:00]} e5!? $1 (1... c5 2. Ke3 (2. c3)) "


def with_more_blank_lines(text):
    return text.replace(" e5 ", "\n\n  e5\n\n").replace("]\n", "]\n\n\n")


def without_tags(text):
    return "\n".join(line for line in text.splitlines() if not line.startswith("["))


WAYS_TO_SAVE = {
    "windows": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "mac": lambda text: text.replace("\n", "\r").encode(),
    "utf-16": lambda text: text.encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "utf-32": lambda text: text.encode("utf-32"),
    "cp1252": lambda text: text.replace("d5 1/2-1/2", "d5 {Zürich} ½-½").encode("cp1252"),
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


TAGS = '[Event "A"]\n[Result "1-0"]\n\n'
MAIN_LINE = "d2d4 g8f6 c2c4 e7e6 b1c3 f8b4"
NEXT_GAME = '\n\n[Event "B"]\n\n1. e4 {Best by test.} c5 *\n'


def read(tmp_path, text):
    """Each game's fault, or else its moves."""
    (tmp_path / "a.pgn").write_text(text, "utf-8")
    games = [game for _, game in read_games(tmp_path / "a.pgn")]
    return [game.fault or " ".join(move.uci() for move in game.moves) for game in games]


@pytest.mark.parametrize(
    "movetext",
    [
        "1. d4 Nf6 {As in a game that ended 0-1\n1. d4 d5 is older} 2. c4 e6 3. Nc3 Bb4 1-0",
        '1. d4 Nf6 {From\n\n[Event "Zurich"]\n\n1. d4 d5 *\n} 2. c4 e6 3. Nc3 Bb4 1-0',
        "{An introduction.}\n\n1. d4 Nf6 2. c4 e6 3. Nc3 Bb4 1-0",
        "1. d4 Nf6 ; a { or ( and 2. Nf3\n% 2. g3 {\n2. c4 e6 {a ; or )} 3. Nc3 Bb4 1-0",
        "1. d4 Nf6 2. c4 e6 3. Nc3 Bb4 {\n[%clk 0:01:00]} 1-0",
        "1. ♙d4 ♞f6 2. c4 e6 3. ♘c3 ♝b4 1\N{EN DASH}0",
        "1.d4 1…Nf6 2.\N{NO-BREAK SPACE}c4 2. ... e6 3 Nc3, Bb4 ½-½",
        "1. d4! Nf6?! 2. c4$1 e6= 3. Nc3 +/- Bb4 ± 1-0 White won on time",
        "1. d2-d4 Ng8-f6 2. c2c4 e7e6 3. b1c3 Bf8-b4 1 - 0",
        "1. d4 Nf6 (1... d5 2. Sf3 (2. c4)) 2. c4 e6 3. Nc3 Bb4 *",
        "d4 Nf6 c4 e6 Nc3 Bb4",
    ],
)
def test_a_game_gives_its_main_line_however_it_is_written(tmp_path, movetext):
    assert read(tmp_path, TAGS + movetext + NEXT_GAME) == [MAIN_LINE, "e2e4 c7c5"]


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("1. d4 Sf6 2. c4 e6 *", "'Sf6' is not a move with the English letters"),
        ("1. d4 Cf6 2. c4 e6 3. Cc3 Fb4 *", "'Cf6' is not a move"),
        ("1. d4 Pf6 *", "'Pf6' is not a move"),  # The Dutch knight, and no pawn.
        ("1. d4 Лf6 *", "'Лf6' is not a move"),
        ("1. d4 ♞ f6 *", "'N' is not a move"),
        ("2. c4 e6 3. Nc3 *", "move 2 stands where move 1 is due"),
        pytest.param(f"1. d4 ${'9' * 5000} *", "Exceeds the limit", id="long glyph"),
        ("1. d4 nf6 *", "'nf6' is not a move"),
        ("1. d4 d5 2. Dd3 Lf5 3. Dxf5 *", "'Dd3' is not a move"),  # Not "illegal san: 'd3'".
        ("1. e4 e5 2. Nf3 Nf6 3. Be2 Be7 4. o-o o-o *", "'o-o' is not a move"),
        ("1. d4 Nf6 2. c4 e9 *", "'e9' is not a move"),
        ("1. d4 Nf6 2. c4 {never closed e6 *", "a comment that starts with { is not closed"),
        ("1. d4 Nf6 {open 2. c4 e6 {shut} 3. Nc3 *", "a comment that starts with { is not closed"),
        ("1. d4 Nf6 (1... d5 2. c4 e6 *", "the brackets ( and ) of its variations do not match"),
        ("1. d4 Nf6 2. c4) e6 *", "the brackets ( and ) of its variations do not match"),
        ("1. d4 Nf6 better is d5} *", "'better' is not a move"),
        ("1. d4 Nf6 3. Nc3 d5 *", "move 3 stands where move 2 is due"),
        ("1. d4 Nf6 1-0 1. e4 e5 0-1", "it has moves outside its main line"),
        ("[FEN “4k3/8/8/8/8/8/4P3/4K3 w - - 0 1”]\n1. e4 *", "its tag FEN is not written as"),
        ("[WhiteElo 2500]\n1. e4 *", "its tag WhiteElo is not written as"),
        ('[Site "A"] 1. d4 d5\n2. c4 *', "'1. d4 d5' stands on the line of a tag"),
        ('[Event "Forfeit"]\n[FEN "4k3/8/8/8/8/8/4P3/4K3 w - - 0 1"]', "it has no moves"),
    ],
)
def test_what_is_not_understood_costs_its_own_game_and_no_other(tmp_path, text, fault):
    broken, sound = read(tmp_path, text + NEXT_GAME)
    assert broken.startswith(fault)
    assert sound == "e2e4 c7c5"


def test_castling_en_passant_and_promotion_are_understood(tmp_path):
    start = '[FEN "r3k3/3p3P/8/4P3/8/8/8/4K2R b Kq - 0 1"]\n\n'
    moves = "30... d5 31. exd6 e.p. O\N{EN DASH}O\N{EN DASH}O 32. 0-0 Rxd6 33. h8=Q+ *"
    assert read(tmp_path, start + moves) == ["d7d5 e5d6 e8c8 e1g1 d8d6 h7h8q"]


def test_a_blank_line_parts_games_that_have_neither_tags_nor_results(tmp_path):
    assert read(tmp_path, "1. e4 e5\n\n1. d4 d5\n") == ["e2e4 e7e5", "d2d4 d7d5"]


def test_the_games_after_an_unclosed_comment_keep_their_lines(pgn):
    pgn.write_text(pgn.read_text().replace("2. Bc4", "{2. Bc4"))
    found = [(line, bool(game.fault)) for line, game in read_games(pgn)]
    assert found == [(1, True), (8, False), (15, False)]


WORDS = ["1.", "d4", "Nf6", "2.", "c4", "e6", "3.", "Nc3", "Bb4", "*"]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.sampled_from([2, 7, 8]), st.characters(categories=["L"], min_codepoint=ord("S")))
def test_no_foreign_letter_for_a_piece_makes_it_a_pawn(index, letter):
    words = list(WORDS)
    words[index] = letter + words[index][1:]
    assert PgnGame.parse(" ".join(words)).fault
