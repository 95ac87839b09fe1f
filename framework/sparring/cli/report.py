"""`sparring report`: write an HTML page about some runs, or about a sweep."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sparring.errors import InputError
from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "report",
        help="write an HTML page about one or more runs",
        description=(
            "Write one page, which works offline, with the runs' curves, ratings, games and "
            "configs."
        ),
    )
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="run folders to overlay, or one sweep"
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("report.html"),
        metavar="FILE",
        help="where to write the page (default: report.html)",
    )
    parser.add_argument(
        "--force", action="store_true", help="replace FILE even if it is not an earlier report"
    )
    parser.set_defaults(handler=report)


def report(arguments: argparse.Namespace) -> None:
    from sparring.importing import require

    for library in ("matplotlib", "jinja2"):
        require(library, "sparring report", "sparring[report]")

    check_page_output(arguments.output, arguments.force)
    write_page(arguments.output, _render(arguments.runs))


def write_page(output: Path, page: str) -> None:
    """Write a page, and say where it is."""
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(page, "utf-8")
    print(f"Wrote {output}. Open it in a browser: {output.absolute().as_uri()}")


def check_page_output(output: Path, force: bool) -> None:
    """Without `force`, only an earlier report or an empty file may be replaced."""
    from sparring.report.page import GENERATOR

    if output.is_dir():
        raise InputError(
            f"--output {output} is a folder. Give a file, such as {output / 'report.html'}."
        )
    if force or not output.is_file():
        return
    with output.open("rb") as file:
        start = file.read(512)
    if start and GENERATOR.encode() not in start:
        raise InputError(f"{output} exists and is not a report. Give another --output, or --force.")


def _render(folders: Sequence[Path]) -> str:
    from sparring.report.page import render_page
    from sparring.report.runs import read_runs
    from sparring.sweep.folder import RECORD, read_record
    from sparring.sweep.page import render_sweep
    from sparring.sweep.results import read_results

    sweeps = [folder for folder in folders if (folder / RECORD).is_file()]
    if not sweeps:
        return render_page(read_runs(folders))
    sweep = sweeps[0]
    if len(folders) > 1:
        raise InputError(
            f"{sweep} is a sweep, which has a page of its own. Give it alone, or give its trials."
        )
    return render_sweep(read_results(sweep, read_record(sweep)))
