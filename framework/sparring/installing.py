"""Commands that install what is missing. Sparring is in no package index, so a bare name would find a stranger's."""

import importlib.metadata
import json
import shlex
import sys
from pathlib import Path
from urllib.parse import urlsplit

# The plugins in Sparring's repository, by what they provide. Only used to suggest installing one.
PROVIDERS = {
    ("trainer", "a2c"): "sparring-baselines",
    ("trainer", "chess"): "sparring-chess",
    ("trainer", "dqn"): "sparring-baselines",
    ("trainer", "sudoku"): "sparring-sudoku",
    ("collector", "ray"): "sparring-ray",
    ("sweep_launcher", "ray"): "sparring-ray",
    ("head", "dueling"): "sparring-baselines",
    ("environment", "unity"): "sparring-unity",
    ("exporter", "unity"): "sparring-unity",
    ("demonstration_reader", "demo"): "sparring-unity",
}


def pip_command(requirement: str) -> str:
    """With this very Python, whose pip takes `sparring[extra]` to mean the Sparring that is installed."""
    return shlex.join([sys.executable, "-m", "pip", "install", requirement])


def plugin_advice(distribution: str) -> str:
    """How to install one of PROVIDERS' plugins, from where Sparring itself came (PEP 610)."""
    from urllib.request import url2pathname  # Slow to import.

    origin = json.loads(
        importlib.metadata.distribution("sparring").read_text("direct_url.json") or "{}"
    )
    folder = f"plugins/{distribution}"
    if vcs := origin.get("vcs_info"):
        return "Run: " + pip_command(
            f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}#subdirectory={folder}"
        )
    if (
        "dir_info" in origin
        and (path := Path(url2pathname(urlsplit(origin["url"]).path), folder)).is_dir()
    ):
        return "Run: " + pip_command(str(path))
    return "In a clone of Sparring's repository, run: " + pip_command(f"./{folder}")
