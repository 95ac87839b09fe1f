"""`sparring report`."""

import argparse
from pathlib import Path

from sparring.errors import InputError
from sparring.hooks import Subparsers


def add_parser(commands: Subparsers) -> None:
    parser = commands.add_parser(
        "report",
        help="write an HTML page about one or more runs",
        description="Write one page, which works offline, with the runs' curves, ratings, games and configs.",
    )
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder; several are overlaid")
    text = "where to write the page (default: report.html)"
    parser.add_argument("--output", type=Path, default=Path("report.html"), metavar="FILE", help=text)
    parser.add_argument("--force", action="store_true", help="replace FILE even if it is not an earlier report")
    parser.set_defaults(handler=report)


def report(arguments: argparse.Namespace) -> None:
    from sparring.envs.making import require

    for library in ("matplotlib", "jinja2"):
        require(library, "sparring report", "sparring[report]")

    from sparring.report import GENERATOR, read_runs, render_page

    output = arguments.output
    if output.is_dir():
        raise InputError(f"--output {output} is a folder. Give a file, such as {output / 'report.html'}.")
    if output.is_file() and not arguments.force:
        with output.open("rb") as file:
            if (start := file.read(512)) and GENERATOR.encode() not in start:
                raise InputError(f"{output} exists and is not a report. Give another --output, or --force.")
    page = render_page(read_runs(arguments.runs))
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(page, "utf-8")
    print(f"Wrote {output}. Open it in a browser: {output.absolute().as_uri()}")
