from sparring.cli import main


def test_solve_prints_a_line_for_each_puzzle_without_the_training_file(
    train, file, solution_lines, capsys
):
    run = train(hyperparameters={"puzzles": file})
    file.unlink()

    solution = solution_lines[0]
    impossible = "12345678" + "." * 9 + "9" + "." * 63
    asked = file.with_name("asked.txt")
    asked.write_text(f"{impossible}\n..{solution[2:]}\n")
    capsys.readouterr()
    assert main(["sudoku", "solve", str(run.path), str(asked)]) == 0
    assert capsys.readouterr() == (f"{impossible}\n{solution}\n", "Solved 1 of 2.\n")


def test_generate_follows_its_seed(capsys):
    def generated(*flags):
        assert main(["sudoku", "generate", "--count", "2", *flags]) == 0
        return capsys.readouterr().out.split()

    puzzles = generated()
    _header, *rows = generated("--solutions")
    assert puzzles == [row[:81] for row in rows]
    assert puzzles != generated("--seed", "1")
