import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import attrs
import numpy as np
import pytest

from sparring.report.cards import tiles_of
from sparring.report.curves import Pens, lines_of
from sparring.report.figures import MAX_POINTS, Line, Pen, line_chart
from sparring.report.page import render_page
from sparring.report.runs import RunLog, read_runs
from sparring.selfplay import Measurement, Standings, Table, Tally, read_standings

REWARD = "Environment/Cumulative Reward"
HOSTILE = "<img src=x onerror=alert(1)>$\\frac{$ {{7*7}} &amp; 日本"


def write_run(
    name, rows, config="behaviors: {agent: {trainer_type: ppo, max_steps: 100}}", tail=""
):
    Path(name).mkdir(parents=True)
    lines = [json.dumps({"version": 1, "trainer": "agent", **row}) + "\n" for row in rows]
    Path(name, "metrics.jsonl").write_text("".join(lines) + tail)
    Path(name, "configuration.yaml").write_text(config, "utf-8")
    return Path(name)


def text_of(page):
    """What a reader sees, with single spaces between the words."""
    without_tags = re.sub(r"<style.*?</style>|<[^>]*>", " ", page, flags=re.DOTALL)
    return " ".join(html.unescape(without_tags).split())


def league(anchor="random", warnings=({}, {})):
    """Two measurements. The newer wins 8 of 10 against the anchor, and 3 against the older."""
    by_team = {0: Tally(5, 0, 0, 5, 5), 1: Tally(3, 0, 2, 1, 5)}
    anchors = {anchor: by_team}
    history = [
        Measurement(snapshots={"p": "p@0"}, steps=0, anchors=anchors, warnings=warnings[0]),
        Measurement(snapshots={"p": "p@2000"}, steps=2000, anchors=anchors, warnings=warnings[1]),
    ]
    rows = [
        ("p@0", anchor, 5, 0, 5, 0, 10),
        ("p@2000", anchor, 8, 0, 2, 6, 10),
        ("p@2000", "p@0", 3, 0, 7, -4, 10),
    ]
    return RunLog("league", standings=Standings(history, Table(rows)))


@pytest.fixture
def report(command):
    def report(*runs):
        command("report", *runs)
        return Path("report.html").read_text("utf-8")

    return report


def test_a_self_play_run_shows_its_refitted_rating_and_every_section(report, trained):
    text = text_of(report(trained("kuhn")))
    standings = read_standings(trained("kuhn"))
    rating = standings.ratings()[standings.history[-1].name]
    assert f"Rating {rating.elo:+z.0f} {rating.low:+z.0f} to {rating.high:+z.0f}" in text
    assert f"Exploitability {standings.history[-1].exploitability:.3f}" in text
    for part in ("Score vs random", "Margin of each row", "Cumulative Reward", "id: kuhn_poker"):
        assert part in text
    assert "unfinished" not in text


def test_the_heat_map_has_the_newest_policy_on_top_and_each_rows_score():
    text = text_of(render_page([league()]))
    # The columns, the rows, and the cells row by row.
    assert "random 0 2k 2k 0 80 30 50 70 " in text
    assert "random, as team 1 3 0 2 60% +0.20" in text
    assert "Margin of each row" not in text  # Every game was won by 1.


@pytest.mark.parametrize(
    ("last_anchor", "expected"),
    [
        ("mcts:10", [("Score vs mcts:10", "90%", "at 200 steps")]),
        (
            "random",
            [
                ("Score vs mcts:10", "40%", "at 100 steps"),
                ("Score vs random", "90%", "at 200 steps"),
            ],
        ),
    ],
)
def test_the_headline_leaves_out_the_old_scores_of_weaker_anchors(last_anchor, expected):
    rows = [
        {"step": 100, "Self-play/Score vs mcts:10": 0.4, "Self-play/Score vs random": 0.6},
        {"step": 200, f"Self-play/Score vs {last_anchor}": 0.9},
    ]
    logs = read_runs([write_run("climbing", rows)])
    tiles = tiles_of(lines_of(logs[0], Pens(logs)), None)
    assert [(tile.label, tile.value, tile.detail) for tile in tiles] == expected


def test_a_warning_says_whether_it_still_holds():
    run = league(warnings=({"cycle": "It circles."}, {"regression": "It loses."}))
    text = text_of(render_page([run]))
    assert "Earlier warning. It circles. At 1 of 2 measurements, last at 0 steps" in text
    assert "Warning. It loses. At 1 of 2 measurements, last at 2k steps" in text


def test_a_log_that_is_ahead_of_its_checkpoint_gives_the_curves(trained):
    run = Path(shutil.copytree(trained("noughts"), "going"))
    row = {"version": 1, "trainer": "learner", "step": 9000, "Self-play/Rating": 777}
    with (run / "metrics.jsonl").open("a") as file:
        print(json.dumps(row), file=file)
    logs = read_runs([run])
    (line,) = lines_of(logs[0], Pens(logs))["Self-play/Rating"]
    assert (line.steps[-1], line.values[-1]) == (9000, 777)


def test_a_damaged_state_file_leaves_the_logged_curves(report, trained):
    for state in Path(shutil.copytree(trained("noughts"), "hurt")).glob("run_state/*"):
        state.write_bytes(b"")
    text = text_of(report("hurt"))
    assert "Score vs random" in text
    assert "Who beats whom" not in text


def test_a_run_without_self_play_is_reported_without_torch():
    script = (
        "import sys; from sparring.cli import main; "
        "assert not main(sys.argv[1:]); assert 'torch' not in sys.modules"
    )
    run = write_run("plain", [{"step": 100, REWARD: 21.5}])
    subprocess.run([sys.executable, "-c", script, "report", run], check=True)
    text = text_of(Path("report.html").read_text("utf-8"))
    assert "Cumulative Reward 21.5" in text
    assert "stronger" not in text


def test_a_torn_last_line_is_passed_over_in_silence_and_the_run_is_unfinished(report):
    run = write_run("torn", [{"step": 40, REWARD: 3}], tail='{"version": 1, "trainer": "ag')
    text = text_of(report(run))
    assert "unfinished: 40%" in text
    assert "Cumulative Reward 3 at 40 steps" in text
    assert "left out" not in text


@pytest.mark.parametrize(
    "line", ["{", "[1]", '{"trainer": "agent", "step": 1e999}', "[" * 100_000], ids=len
)
def test_a_damaged_line_is_named(line):
    (run,) = read_runs([write_run("run", [{"step": 40, REWARD: 3}], tail=line + "\n")])
    assert run.notes == ["Line 2 of metrics.jsonl is not a row of statistics. It is left out."]
    assert run.curves[REWARD] == {"agent": {40: 3}}


def test_values_that_are_not_finite_leave_gaps(report):
    rows = [
        {"step": step, REWARD: value, "Lost": None}
        for step, value in enumerate([7, None, 1e308, "text"])
    ]
    text = text_of(report(write_run("gaps", rows)))
    assert "Cumulative Reward 7 at 0 steps" in text
    assert "Lost" not in text


def test_a_run_that_has_only_begun_shows_its_config(report):
    text = text_of(report(write_run("new", [])))
    assert "no learning curves" in text
    assert "max_steps: 100" in text


def test_runs_are_overlaid_told_apart_and_their_configs_compared(report):
    first = write_run("a/run", [{"step": 1, REWARD: 1}], "env_settings: {seed: 1, num_envs: 1}")
    second = write_run("b/run", [{"step": 1, REWARD: 2}], "env_settings: {seed: 2, num_envs: 1}")
    page = report(first, second, first)
    assert page.count("<svg") == 1
    # The axis spans both, and the legend names them.
    assert "steps 1 1.2 1.4 1.6 1.8 2 a/run b/run" in text_of(page)
    assert "differ a/run b/run env_settings. seed 1 2 a/run/configuration.yaml" in text_of(page)


def test_a_long_curve_is_thinned():
    values = np.random.default_rng(0).normal(size=100_000)
    svg = line_chart("key", [Line(Pen("run", "#123456"), np.arange(100_000.0), values)])
    assert MAX_POINTS / 2 < svg.count("\nL ") < MAX_POINTS + 20


def test_only_an_earlier_report_is_replaced_unasked(command, report):
    run = write_run("run", [{"step": 1, REWARD: 1}])
    assert report(run) == report(run)
    before = (run / "metrics.jsonl").read_text()
    assert "is not a report" in command("report", run, "--output", run / "metrics.jsonl", status=2)
    assert (run / "metrics.jsonl").read_text() == before
    command("report", run, "--output", run / "metrics.jsonl", "--force")
    assert (run / "metrics.jsonl").read_text("utf-8").startswith("<!DOCTYPE html>")


def test_what_is_not_a_readable_run_is_refused(command):
    write_run("results/newer", [{"step": 1, "version": 2}])
    assert "nowhere does not exist" in command("report", "nowhere", status=2)
    assert f"such as {Path('results/newer')}" in command("report", "results", status=2)
    error = command("report", "results/newer", status=2)
    assert "metrics.jsonl:1: this row has format version 2" in error
    assert not Path("report.html").exists()


def test_a_missing_library_names_the_extra(command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install 'sparring[report]'" in command("report", "run", status=2)


def hostile_run():
    """A run with markup in its name, its tags, its trainers, its env, its anchor and a warning."""
    values = {"step": 1, HOSTILE: 1, "lone \ud800\0": 1}
    rows = [{"trainer": HOSTILE, **values}, {"trainer": "other", **values}]
    config = f"environment: {{id: {json.dumps(HOSTILE, ensure_ascii=False)}}}"
    (run,) = read_runs([write_run("hostile", rows, config)])
    standings = league("<b>$\\x$日", ({}, {"cycle": HOSTILE})).standings
    return attrs.evolve(run, name=HOSTILE, standings=standings)


def test_users_text_stays_text():
    page = render_page([hostile_run(), league()])
    assert "<img" not in page
    assert "<b>$" not in page
    # The anchor's name is in the heat map as text, and not as mathematics.
    assert re.search(r">&lt;b&gt;\$\\x\$日</text>", page)
    assert text_of(page).count(HOSTILE) >= 6
    assert "lone ??".replace("?", "\N{REPLACEMENT CHARACTER}").encode() in page.encode()


# Loads the report at two widths, and replaces its own body with what it measured, as JSON.
PROBE = """<iframe src="page.html" width="1280"></iframe>
<iframe src="page.html" width="360"></iframe>
<script>
function measure(frame) {
  const page = frame.contentDocument;
  const all = selector => [...page.querySelectorAll(selector)];
  const charts = all("section ~ .grid svg").map(svg => svg.getBoundingClientRect());
  const attributes = all("*").flatMap(node => [...node.attributes]);
  return {
    names: all(".run h2").map(heading => heading.textContent),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    smallest: Math.min(...charts.map(box => box.width)),
    columns: new Set(charts.map(box => Math.round(box.left))).size,
    ids: all("[id]").map(node => node.id),
    links: attributes.filter(each => /href|src/.test(each.name)).map(each => each.value),
  };
}
onload = () => {
  const frames = [...document.querySelectorAll("iframe")];
  document.body.textContent = JSON.stringify(frames.map(measure));
};
</script>"""


def body_in_browser(page):
    """The text of a local page's body, once its scripts have run in Chromium."""
    flags = [
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--allow-file-access-from-files",
        "--dump-dom",
        f"--user-data-dir={Path('profile').absolute()}",
    ]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags.append("--no-sandbox")
    words = ["chromium", *flags, page.absolute().as_uri()]
    shown = subprocess.run(words, capture_output=True, check=True, timeout=120)
    body = re.search(r"<body>(.*)</body>", shown.stdout.decode(), re.DOTALL)[1]
    return html.unescape(body)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_a_browser_lays_the_page_out_at_desktop_and_phone_widths(trained):
    runs = [*read_runs([trained("noughts")]), hostile_run()]
    Path("page.html").write_text(render_page(runs), "utf-8")
    Path("probe.html").write_text(PROBE)
    desktop, phone = json.loads(body_in_browser(Path("probe.html")))

    assert desktop["columns"] >= 3
    assert phone["columns"] == 1
    for seen in (desktop, phone):
        assert seen["names"] == ["noughts", HOSTILE]
        assert seen["overflow"] == 0
        assert seen["smallest"] > 270
        assert len(seen["ids"]) == len(set(seen["ids"]))
        # Every link points into the page, so nothing is fetched.
        assert {link.removeprefix("#") for link in seen["links"]} <= set(seen["ids"])
