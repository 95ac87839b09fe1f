"""A public name is one that a package lists and the manual names. Algorithms and plugins use no other."""

import ast
import importlib
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = [
    "config",
    "envs",
    "experience",
    "nn",
    "selfplay",
    "stats",
    "storage",
    "sweep",
    "testing",
    "training",
]
MANUAL = "\n".join(page.read_text(encoding="utf-8") for page in (ROOT / "docs").glob("*.md"))
DOCUMENTED = set(re.findall(r"\w+", " ".join(re.findall(r"```.*?```|`[^`]*`", MANUAL, re.DOTALL))))


@pytest.mark.parametrize("name", ["sparring", *(f"sparring.{package}" for package in PACKAGES)])
def test_what_a_package_lists_exists_and_is_in_the_manual(name):
    package = importlib.import_module(name)
    assert [
        each for each in package.__all__ if not hasattr(package, each) or each not in DOCUMENTED
    ] == []


def test_algorithms_and_plugins_import_public_names_alone():
    files = [
        *ROOT.glob("framework/sparring/algorithms/*.py"),
        *ROOT.glob("plugins/*/sparring_*/*.py"),
    ]
    imported = {
        (node.module, alias.name)
        for file in files
        for node in ast.walk(ast.parse(file.read_bytes()))
        if isinstance(node, ast.ImportFrom)
        and re.match(r"sparring\b(?!\.algorithms)", node.module or "")
        for alias in node.names
    }
    assert ("sparring.training", "Optimizer") in imported
    private = {
        (module, name)
        for module, name in imported
        if name not in getattr(importlib.import_module(module), "__all__", DOCUMENTED)
    }
    assert private == set()
