"""The API pages give exactly the public names, and algorithms and plugins use no others.

The public names of a package are its `__all__`. Those of a module without one, such as
`sparring.errors`, are the names in the table of its page.
"""

import ast
import importlib
import pkgutil
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def read_api_pages():
    """The text of each page, by the name of the module in its title."""
    pages = {}
    for path in sorted(ROOT.glob("docs/reference/api/*.md")):
        if path.name != "index.md":
            title, _, text = path.read_text("utf-8").partition("\n")
            pages[title.removeprefix("# ")] = text
    return pages


API_PAGES = read_api_pages()
each_module = pytest.mark.parametrize("module", API_PAGES)


def names_in_table(module):
    return re.findall(r"^\| \[?`(\w+)`", API_PAGES.get(module, ""), re.MULTILINE)


def directives(module):
    """The dotted names whose docstrings the module's page shows."""
    return re.findall(r"^::: (\S+)", API_PAGES[module], re.MULTILINE)


def public_names(module):
    return getattr(importlib.import_module(module), "__all__", names_in_table(module))


def imports_from_the_core(file):
    """Each `(module, name)` that a file imports from Sparring, apart from its algorithms."""
    for node in ast.walk(ast.parse(file.read_bytes())):
        if not isinstance(node, ast.ImportFrom):
            continue
        if re.match(r"sparring\b(?!\.algorithms)", node.module or ""):
            for alias in node.names:
                yield node.module, alias.name


def test_every_package_that_lists_public_names_has_a_page():
    listing = {"sparring"}
    for file in ROOT.glob("framework/sparring/*/__init__.py"):
        name = f"sparring.{file.parent.name}"
        if getattr(importlib.import_module(name), "__all__", None):
            listing.add(name)
    assert "sparring.training" in listing
    assert listing - set(API_PAGES) == set()


@each_module
def test_the_table_of_a_page_lists_the_public_names_and_no_others(module):
    assert names_in_table(module)
    assert sorted(names_in_table(module)) == sorted(public_names(module))


@each_module
def test_every_public_name_exists_and_has_its_docstring_on_some_page(module):
    shown = [pkgutil.resolve_name(name) for page in API_PAGES for name in directives(page)]
    for name in public_names(module):
        public = pkgutil.resolve_name(f"{module}:{name}")
        assert any(public is each for each in shown), f"Add `::: {module}.{name}` to its page."


@each_module
def test_a_page_shows_the_docstrings_of_public_names_alone(module):
    assert set(directives(module)) <= {f"{module}.{name}" for name in public_names(module)}


def test_algorithms_and_plugins_import_public_names_alone():
    files = [
        *ROOT.glob("framework/sparring/algorithms/**/*.py"),
        *ROOT.glob("plugins/*/sparring_*/**/*.py"),
    ]
    imported = {pair for file in files for pair in imports_from_the_core(file)}
    assert ("sparring.training", "Optimizer") in imported
    private = {(module, name) for module, name in imported if name not in public_names(module)}
    assert private == set()
