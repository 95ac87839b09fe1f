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
    parser.add_argument(
        "runs", nargs="+", type=Path, metavar="RUN", help="run folders to overlay, or one sweep"
    )
    text = "where to write the page (default: report.html)"
    parser.add_argument(
        "--output", type=Path, default=Path("report.html"), metavar="FILE", help=text
    )
    parser.add_argument(
        "--force", action="store_true", help="replace FILE even if it is not an earlier report"
    )
    parser.set_defaults(handler=report)


def report(arguments: argparse.Namespace) -> None:
    from sparring.envs.base.construction import require

    for library in ("matplotlib", "jinja2"):
        require(library, "sparring report", "sparring[report]")

    from sparring.report.page import GENERATOR, render_page
    from sparring.report.runs import read_runs
    from sparring.sweep.folder import RECORD, read_record
    from sparring.sweep.page import render_sweep
    from sparring.sweep.results import read_results

    output = arguments.output
    if output.is_dir():
        raise InputError(
            f"--output {output} is a folder. Give a file, such as {output / 'report.html'}."
        )
    if output.is_file() and not arguments.force:
        with output.open("rb") as file:
            if (start := file.read(512)) and GENERATOR.encode() not in start:
                raise InputError(
                    f"{output} exists and is not a report. Give another --output, or --force."
                )
    if not (sweeps := [folder for folder in arguments.runs if (folder / RECORD).is_file()]):
        page = render_page(read_runs(arguments.runs))
    elif len(arguments.runs) == 1:
        page = render_sweep(read_results(sweeps[0], read_record(sweeps[0])))
    else:
        raise InputError(
            f"{sweeps[0]} is a sweep, which has a page of its own. Give it alone, or give its trials."
        )
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_text(page, "utf-8")
    print(f"Wrote {output}. Open it in a browser: {output.absolute().as_uri()}")
