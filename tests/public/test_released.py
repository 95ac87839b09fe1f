"""A program written against a release keeps working.

`released/` lists every name, signature, key and flag that has been public. Add to it by running
`surface.py`, and never take a line out.
"""

from pathlib import Path

import pytest

DISTRIBUTIONS = sorted(path.stem for path in Path(__file__).parent.glob("released/*.txt"))


@pytest.fixture(scope="module")
def present_by_distribution(surface):
    return surface.surface()


@pytest.fixture(params=DISTRIBUTIONS)
def distribution(request, present_by_distribution):
    if request.param not in present_by_distribution:
        pytest.skip(f"{request.param} is not installed")
    return request.param


def without_signature(line):
    return line.partition("(")[0]


def test_all_that_was_released_still_works(surface, distribution, present_by_distribution):
    present = {without_signature(line): line for line in present_by_distribution[distribution]}
    broken = []
    for line in sorted(surface.released_lines(distribution)):
        now = present.get(without_signature(line))
        if now is None or not surface.still_works(line, now):
            broken.append(line)
    assert broken == []


def test_all_that_is_public_is_on_the_list(surface, distribution, present_by_distribution):
    unlisted = present_by_distribution[distribution] - surface.released_lines(distribution)
    assert sorted(unlisted) == [], "To promise these for good, run tests/public/surface.py."


@pytest.mark.parametrize(
    ("released", "present", "works"),
    [
        ("f(a, b=1)", "f(a, b=1, c=2, *, d=3)", True),
        ("f(a, *, b)", "f(a=0, b=1)", True),
        ("f", "f(a)", True),
        ("f(a, b)", "f(b, a)", False),
        ("f(a, b)", "f(a, renamed)", False),
        ("f(a, b=1)", "f(a, *, b=1)", False),
        ("f(a, b=1)", "f(a, b=2)", False),
        ("f(a, b=None)", "f(a, b)", False),
        ("f(a)", "f(a, *, b)", False),
        ("f(a, **keys)", "f(a)", False),
        ("f(a)", "f", False),
    ],
)
def test_a_signature_may_grow_and_nothing_else(surface, released, present, works):
    assert surface.still_works(released, present) == works
