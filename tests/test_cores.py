"""A container's limit counts, as well as the cores that it can see."""

import os

import pytest

from sparring import cores


@pytest.mark.parametrize(
    ("limit", "expected"), [("150000 100000\n", 2), ("max 100000\n", 64), (None, 64)]
)
def test_a_cpu_quota_limits_the_cores(tmp_path, monkeypatch, limit, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(cores, "CPU_LIMIT", tmp_path / "cpu.max")
    if limit:
        cores.CPU_LIMIT.write_text(limit)
    assert cores.usable_cores() == expected
