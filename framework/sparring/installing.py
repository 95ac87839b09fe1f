"""The pip commands that messages suggest when something is not installed.

Sparring is in no package index, so a bare name could install a stranger's package. These commands
always lead back to where this Sparring came from.
"""

import importlib.metadata
import json
import shlex
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

# The plugins in Sparring's repository, by what they provide. Only used to suggest installing one.
PROVIDERS = {
    ("trainer", "a2c"): "sparring-baselines",
    ("trainer", "chess"): "sparring-chess",
    ("trainer", "dqn"): "sparring-baselines",
    ("trainer", "iql"): "sparring-baselines",
    ("trainer", "sudoku"): "sparring-sudoku",
    ("trainer", "td3"): "sparring-baselines",
    ("trainer", "tqc"): "sparring-baselines",
    ("collector", "ray"): "sparring-ray",
    ("sweep_launcher", "ray"): "sparring-ray",
    ("head", "dueling"): "sparring-baselines",
    ("environment", "unity"): "sparring-unity",
    ("exporter", "unity"): "sparring-unity",
    ("demonstration_reader", "demo"): "sparring-unity",
}


def pip_command(requirement: str) -> str:
    """The shell command that installs a requirement with this very Python.

    Its pip takes `sparring[extra]` to mean the Sparring that is already installed.
    """
    words = [sys.executable, "-m", "pip", "install", requirement]
    # cmd.exe takes single quotes for a part of the word.
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)


def plugin_advice(distribution: str) -> str:
    """A sentence on how to install one of the plugins in Sparring's repository."""
    folder = f"plugins/{distribution}"
    if requirement := _from_own_origin(folder):
        return "Run: " + pip_command(requirement)
    return "In a clone of Sparring's repository, run: " + pip_command(f"./{folder}")


def _from_own_origin(folder: str) -> str | None:
    """A requirement for a folder of the commit or the clone that Sparring was installed from."""
    from urllib.request import url2pathname  # Slow to import.

    # pip notes the origin in this file, as PEP 610 describes.
    noted = importlib.metadata.distribution("sparring").read_text("direct_url.json")
    origin = json.loads(noted or "{}")

    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}#subdirectory={folder}"
    if "dir_info" in origin:
        clone = Path(url2pathname(urlsplit(origin["url"]).path))
        if (clone / folder).is_dir():
            return str(clone / folder)
    return None
