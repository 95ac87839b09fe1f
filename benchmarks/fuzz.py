"""Feed Sparring's own readers with damaged files, guided by coverage. Needs atheris, and Linux.

A reader survives if every file is read or gets an `InputError`. Any other exception is a find, and
so is a Python warning, a hang, or a call for more memory than the cap. The file that caused a find
is kept, and `--replay` reads it again.

    python benchmarks/fuzz.py yaml container --seconds 60
"""

import argparse
import contextlib
import io
import json
import logging
import re
import resource
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path
from typing import Any

import atheris

# Coverage of our own code guides the search. atheris would list every module on stderr.
with (
    contextlib.redirect_stderr(io.StringIO()),
    atheris.instrument_imports(include=["sparring", "sparring_unity"]),
):
    from fuzzing import READERS, Reader

    from sparring.errors import InputError

MOST_BYTES = 8192
HANG_SECONDS = 30


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("readers", nargs="*", metavar="READER", help=", ".join(READERS))
    parser.add_argument("--seconds", type=int, default=600, help="for each reader (default: 600)")
    parser.add_argument("--memory", type=int, default=2048, help="the cap in MiB (default: 2048)")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--finds", type=Path, default=Path("results/fuzz"), metavar="DIR")
    parser.add_argument("--replay", type=Path, metavar="FILE", help="read one find again")
    parser.add_argument("--scratch", type=Path, help=argparse.SUPPRESS)  # Marks a child process.
    arguments = parser.parse_args()

    if unknown := set(arguments.readers) - set(READERS):
        parser.error(f"no reader {min(unknown)!r}. There are: {', '.join(READERS)}.")
    if arguments.replay and len(arguments.readers) != 1:
        parser.error("--replay takes the name of one reader.")
    return arguments


def read_strictly(reader: Reader, data: bytes, scratch: Path) -> None:
    """Let the reader read one input, and raise whatever it should not have raised."""
    path = scratch / reader.file_name
    path.write_bytes(reader.as_file(data))
    with warnings.catch_warnings(action="error"), contextlib.suppress(InputError):
        reader.read(path)


def fuzz_here(name: str, arguments: argparse.Namespace) -> None:
    """Fuzz one reader. libFuzzer ends the process."""
    reader = READERS[name]()
    scratch = arguments.scratch
    corpus = scratch / "corpus"
    corpus.mkdir()
    for index, seed in enumerate(reader.seeds(scratch)):
        (corpus / f"seed-{index}").write_bytes(seed)

    # libFuzzer's own cap sees only memory that is touched. This one refuses the request itself.
    cap = arguments.memory << 20
    resource.setrlimit(resource.RLIMIT_DATA, (cap, cap))
    flags = [
        f"-max_total_time={arguments.seconds}",
        f"-rss_limit_mb={arguments.memory}",
        f"-timeout={HANG_SECONDS}",
        f"-max_len={MOST_BYTES}",
        f"-seed={arguments.seed}",
        f"-artifact_prefix={arguments.finds / name}-",
        "-print_final_stats=1",
    ]
    atheris.Setup(
        [sys.argv[0], *flags, str(corpus)],
        lambda data: read_strictly(reader, data, scratch),
        custom_mutator=reader.mutate,
    )
    atheris.Fuzz()


def fuzz_in_child(name: str, arguments: argparse.Namespace) -> dict[str, Any]:
    """Fuzz one reader in a process of its own, and sum up libFuzzer's log."""
    arguments.finds.mkdir(parents=True, exist_ok=True)
    log_path = arguments.finds / f"{name}.log"
    command = [sys.executable, __file__, name]
    for option in ("seconds", "memory", "seed", "finds"):
        command.append(f"--{option}={getattr(arguments, option)}")

    with tempfile.TemporaryDirectory() as scratch, log_path.open("wb") as log:
        child = subprocess.run([*command, f"--scratch={scratch}"], stdout=log, stderr=log)

    text = log_path.read_text("utf-8", "replace")
    return {
        "reader": name,
        "survived": child.returncode == 0,
        "seconds": _last_number(r"runs in (\d+) second", text),
        "executions": _last_number(r"number_of_executed_units: (\d+)", text),
        "edges": _last_number(r"cov: (\d+)", text),
        "peak_mib": _last_number(r"peak_rss_mb: +(\d+)", text),
        "log": str(log_path),
    }


def _last_number(pattern: str, text: str) -> int | None:
    found = re.findall(pattern, text)
    return int(found[-1]) if found else None


def main() -> int:
    arguments = parse_arguments()
    names = arguments.readers or list(READERS)
    logging.getLogger("sparring").setLevel(logging.ERROR)

    if arguments.replay:
        with tempfile.TemporaryDirectory() as scratch:
            read_strictly(READERS[names[0]](), arguments.replay.read_bytes(), Path(scratch))
        return 0
    if arguments.scratch:
        fuzz_here(names[0], arguments)

    all_survived = True
    for name in names:
        figures = fuzz_in_child(name, arguments)
        print(json.dumps(figures), flush=True)
        all_survived &= figures["survived"]
    return 0 if all_survived else 1


if __name__ == "__main__":
    sys.exit(main())
