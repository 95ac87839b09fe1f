"""Unity players, stepped side by side, as one environment. Each player is an arena."""

import contextlib
import importlib
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from sparring.config import Sampler
from sparring.envs import (
    DECIDING,
    TERMINATED,
    TRUNCATED,
    Actions,
    Agents,
    BehaviorSpec,
    EnvContext,
    Step,
)
from sparring.errors import TrainerConfigError
from sparring_unity.behaviors import Behavior, split_key
from sparring_unity.channels import read_stats
from sparring_unity.connection import LostError
from sparring_unity.messages import MalformedError, Message
from sparring_unity.player import Player
from sparring_unity.plugin import UnitySettings
from sparring_unity.roster import Roster, Row


class UnityEnv:
    """The players start at the first `reset`, since Unity takes its seed only once."""

    reports_results = False
    export_format = "unity"

    def __init__(self, settings: UnitySettings, context: EnvContext) -> None:
        _check(context)
        self.specs: dict[str, BehaviorSpec] = {}
        self.sides: list[tuple[str, int]] = []
        self.aggregations: dict[str, str] = {}
        self._behaviors: dict[str, Behavior] = {}
        self._brains: dict[tuple[int, str], Message] = {}  # Described, and yet to show an agent.
        self._known: dict[
            tuple[int, str], tuple[str, int]
        ] = {}  # By player and key: name and team.
        self._roster = Roster()
        self._stats: dict[str, list[float]] = defaultdict(list)
        self._seed: int | None = None
        self._training = context.folder is not None
        # The latest step's rows, by behavior; and for each player and key, which of the deciding rows are its own.
        self._ended: dict[str, list[Row]] = {}
        self._deciding: dict[str, list[Row]] = {}
        self._waiting: list[dict[str, tuple[str, slice]]] = []
        with contextlib.ExitStack() as stack:
            if context.folder is None:
                logs = Path(
                    stack.enter_context(tempfile.TemporaryDirectory(prefix="sparring-unity-"))
                )
            else:
                logs = context.folder.absolute() / "run_logs"
            count = context.config.env_settings.num_envs
            count = min(count, context.copies or count)
            self._players = [Player(index, settings.host, context, logs) for index in range(count)]
            for player in self._players:
                stack.callback(player.close)
            self._cleanup = stack.pop_all()

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        for player in self._players:
            player.set_parameters(values)

    def reset(self, seed: int) -> Step:
        starting = self._seed is None
        if starting:
            self._start(seed)
        for agent in list(self._roster.running):
            self._roster.end(agent)
        for player in self._players:
            player.reset()
        return Step(*self._gather(may_restart=not starting))

    def step(self, actions: Mapping[str, Actions]) -> Step:
        for player, waiting in zip(self._players, self._waiting, strict=True):
            player.step(
                {
                    key: Actions(actions[name].continuous[rows], actions[name].discrete[rows])
                    for key, (name, rows) in waiting.items()
                }
            )
        ended, deciding = self._gather(may_restart=True)
        stats = dict(self._stats)
        self._stats = defaultdict(list)
        return Step(ended, deciding, stats=stats)

    def close(self) -> None:
        for player in self._players:  # So that they all quit at the same time.
            player.say_goodbye()
        self._cleanup.close()

    def _start(self, seed: int) -> None:
        self._seed = seed
        for player in self._players:
            player.launch()
        if (
            self._training
        ):  # The export will need it. That takes a second, and now we would only wait.
            with contextlib.suppress(ImportError):
                importlib.import_module("onnx")
        for player in self._players:
            try:
                player.greet(seed)
            except LostError as loss:
                raise player.fault(str(loss)) from None

    def _gather(self, may_restart: bool) -> tuple[dict[str, Agents], dict[str, Agents]]:
        """Wait for every player, and return the agents that ended and those that decide."""
        self._ended = defaultdict(list)
        self._deciding = defaultdict(list)
        self._waiting = [{} for _ in self._players]
        for player in self._players:
            try:
                output = player.receive()
            except LostError as loss:
                if not may_restart:
                    raise player.fault(str(loss)) from None
                self._cut_short(player)
                output = player.restart(loss, self._seed or 0)
            try:
                self._read(player, output)
            except MalformedError as error:
                raise player.malformed(error) from error
        return (
            {name: self._agents(name, rows) for name, rows in self._ended.items()},
            {name: self._agents(name, rows) for name, rows in self._deciding.items()},
        )

    def _read(self, player: Player, output: Message) -> None:
        arena = player.index
        roster = self._roster
        players = len(self._players)
        for brain in output.hello.brains:
            self._brains[arena, brain.key] = brain
        for tag, value, aggregation in read_stats(output.report.side_channel):
            self._stats[tag].append(value)
            self.aggregations[tag] = aggregation
        for entry in output.report.behaviors:
            if not (infos := entry.agents.items[:]):
                continue
            key = entry.key
            name, team = self._meet(player, key, infos[0])
            # Ends come first: an id may stand twice, for its old episode and for its new one.
            asking = []
            for info in infos:
                if not info.done:
                    asking.append(info)
                elif last := roster.end((arena, key, info.id)):
                    status = TRUNCATED if info.max_step_reached else TERMINATED
                    self._ended[name].append(last._replace(status=status, info=info))
            if not asking:
                continue
            rows = self._deciding[name]
            self._waiting[arena][key] = name, slice(len(rows), len(rows) + len(asking))
            for info in asking:
                agent = (arena, key, info.id)
                group = info.group_id
                row = Row(
                    roster.slot_of(agent),
                    arena,
                    team,
                    group and group * players + arena,
                    DECIDING,
                    info,
                )
                roster.running[agent] = row
                rows.append(row)
            if len({row.slot for row in rows[-len(asking) :]}) < len(asking):
                raise MalformedError(f"an agent of {key!r} asks for two decisions at once")

    def _meet(self, player: Player, key: str, first: Message) -> tuple[str, int]:
        """The behavior and team that `key` stands for."""
        if (brain := self._brains.pop((player.index, key), None)) is not None:
            name, _ = side = self._known[player.index, key] = split_key(key)
            # Only for images without dimension properties: Unity's package 3.0 moved the channels to the front.
            behavior = Behavior(
                brain, first, channels_last=player.package_version.startswith(("0.", "1.", "2."))
            )
            if self.specs.setdefault(name, behavior.spec) != behavior.spec:
                raise MalformedError(
                    f"the agents of the behavior {name!r} differ in their sensors or actions: {self.specs[name]} "
                    f"against {behavior.spec}. Give each kind of agent a behavior name of its own"
                )
            self._behaviors.setdefault(name, behavior)
            if side not in self.sides:
                self.sides.append(side)
        elif (player.index, key) not in self._known:
            raise MalformedError(f"the behavior {key!r} has agents, but was never described")
        return self._known[player.index, key]

    def _cut_short(self, player: Player) -> None:
        """End a lost player's episodes as a time limit would, where they were last seen."""
        for agent, row in list(self._roster.running.items()):
            if row.arena == player.index:
                self._roster.end(agent)
                row.info.reward = row.info.group_reward = 0  # These were paid when it was seen.
                self._ended[self._known[agent[:2]][0]].append(row._replace(status=TRUNCATED))

    def _agents(self, name: str, rows: Sequence[Row]) -> Agents:
        behavior = self._behaviors[name]
        *numbers, infos = zip(*rows, strict=True)
        try:
            obs = behavior.observations(infos)
            ((reward, group_reward)) = behavior.rewards(infos)
            mask = behavior.mask(infos) if rows[0].status == DECIDING else None
        except MalformedError as error:
            if len(rows) > 1:  # Find whose fault it is.
                for row in rows:
                    self._agents(name, [row])
            blamed = MalformedError(f"agent {rows[0].info.id} of {name!r}: {error}")
            raise self._players[rows[0].arena].malformed(blamed) from error
        slot, arena, team, group, status = np.array(numbers, np.int64)
        return Agents(
            slot, arena, team, group, obs, mask, reward, group_reward, status.astype(np.int8)
        )


def _check(context: EnvContext) -> None:
    config = context.config
    if context.render_mode is not None:
        raise TrainerConfigError(
            "Unity draws its own scene. To watch a run, use `sparring train --resume --inference`."
        )
    if config.env_settings.env_path is not None:
        return
    if config.env_settings.num_envs > 1:
        raise TrainerConfigError(
            "--num-envs above 1 needs a build, since there is one Editor. Give one with --env."
        )
    entries = (config.default_settings, *config.behaviors.values())
    if context.copies or any(entry and entry.evaluation for entry in entries):
        raise TrainerConfigError(
            "Evaluation starts a player of its own, which the Editor cannot be. Train with a build (--env), or leave "
            "out `evaluation` and watch the run in the Editor with `sparring train --resume --inference`."
        )
