import runpy
from pathlib import Path
from types import SimpleNamespace

import pytest


@pytest.fixture(scope="session")
def surface():
    """The functions of `surface.py`, which is a script and not part of a package."""
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).with_name("surface.py"))))
