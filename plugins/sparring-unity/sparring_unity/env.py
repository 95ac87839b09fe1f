"""Unity players, stepped side by side, as one environment.

A player is a running Unity build or the Editor. Each player is one of the environment's arenas,
whatever number of agents its scene has.
"""

import contextlib
import importlib
import logging
import tempfile
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from sparring.config import Sampler
from sparring.envs import DECIDING, TERMINATED, TRUNCATED, Actions, Agents, EnvContext, Step
from sparring.errors import TrainerConfigError
from sparring.specs import Side
from sparring_unity.catalog import BehaviorCatalog
from sparring_unity.channels import read_stats
from sparring_unity.connection import PlayerLostError
from sparring_unity.messages import MalformedError, Message
from sparring_unity.player import UnityPlayer
from sparring_unity.roster import AgentKey, Roster
from sparring_unity.rows import AgentRows
from sparring_unity.settings import UnitySettings

logger = logging.getLogger("sparring")


class UnityEnv:
    """The environment type `unity`.

    The players start at the first `reset`, since Unity takes its seed only once.

    Args:
        settings: The `environment` section.
        context: What Sparring gives to every environment. Its config says how to run the players.

    Attributes:
        specs: The spec of each behavior that has appeared so far, by name.
        sides: Each pair of a behavior's name and a team that has appeared so far.
        aggregations: How each of the scene's statistics is summarised, by tag.
        reports_results: False, since Unity does not say who has won a game.
        export_format: The exporter that Sparring runs when training ends.

    Raises:
        TrainerConfigError: The build is missing, or the settings ask for what Unity cannot do.
    """

    reports_results = False
    export_format = "unity"

    def __init__(self, settings: UnitySettings, context: EnvContext) -> None:
        _check_context(context)
        self._catalog = BehaviorCatalog(correct_images=settings.correct_images is not False)
        # The catalog adds to these two as behaviors appear.
        self.specs = self._catalog.specs
        self.sides = self._catalog.sides
        self.aggregations: dict[str, str] = {}

        self._roster = Roster()
        self._stats: dict[str, list[float]] = defaultdict(list)
        self._is_training = context.folder is not None
        self._is_started = False
        self._seed = 0

        # The rows of the latest step, by the behavior's name.
        self._ended: dict[str, AgentRows] = {}
        self._deciding: dict[str, AgentRows] = {}
        # For each player, by Unity's key: the behavior's name, and which deciding rows are its own.
        self._requests: list[dict[str, tuple[str, slice]]] = []

        with contextlib.ExitStack() as stack:
            log_folder = _log_folder(context.folder, stack)
            self._players = _make_players(settings.host, context, log_folder)
            for player in self._players:
                stack.callback(player.close)
            self._cleanup = stack.pop_all()

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        """Set environment parameters, which reach the players with the next reset or step.

        Args:
            values: A value or a distribution for each parameter, by name.

        Raises:
            TrainerConfigError: Unity could not read a name or a value.
        """
        for player in self._players:
            player.set_parameters(values)

    def reset(self, seed: int) -> Step:
        """Start new episodes everywhere, and drop the running ones without reporting their ends.

        Args:
            seed: The source of the players' seeds. Only the first reset uses it.

        Returns:
            The agents that ask for their first decision.

        Raises:
            EnvError: A player has failed, and is not started again.
            TrainerConfigError: The build cannot be run, or a port cannot be listened on.
        """
        was_started = self._is_started
        if not was_started:
            self._start(seed)
        for agent in list(self._roster.running):
            self._roster.end(agent)
        for player in self._players:
            player.reset()
        ended, deciding = self._receive_all(may_restart=was_started)
        return Step(ended, deciding)

    def step(self, actions: Mapping[str, Actions]) -> Step:
        """Send each player its agents' actions, and wait until all have played on.

        Args:
            actions: By behavior, one row for each agent that was deciding in the last step.

        Returns:
            The agents that have ended, those that ask for a decision, and the scenes' statistics.

        Raises:
            EnvError: A player has failed, and is not started again.
        """
        for player, requests in zip(self._players, self._requests, strict=True):
            own_actions = {}
            for key, (name, rows) in requests.items():
                batch = actions[name]
                own_actions[key] = Actions(batch.continuous[rows], batch.discrete[rows])
            player.step(own_actions)

        ended, deciding = self._receive_all(may_restart=True)
        stats = dict(self._stats)
        self._stats = defaultdict(list)
        return Step(ended, deciding, stats=stats)

    def close(self) -> None:
        """Stop the players, and free their ports."""
        # All are told before any is waited for, so that they quit at the same time.
        for player in self._players:
            player.say_goodbye()
        self._cleanup.close()

    def _start(self, seed: int) -> None:
        self._is_started = True
        self._seed = seed
        for player in self._players:
            player.launch()

        if self._is_training:
            _import_for_export()  # The time that this takes is free while the players start.

        for player in self._players:
            try:
                player.handshake(seed)
            except PlayerLostError as loss:
                raise player.error(str(loss)) from None

        package_version = self._players[0].package_version
        if self._is_training and package_version.startswith(("0.", "1.")):
            logger.warning(
                "The scene has version %s of Unity's package, whose Barracuda models have an older "
                "layout. Training works, but the exported model needs version 2.0 or later.",
                package_version,
            )

    def _receive_all(self, may_restart: bool) -> tuple[dict[str, Agents], dict[str, Agents]]:
        """Wait for every player. Returns the agents that have ended, and those that decide."""
        self._ended = defaultdict(AgentRows)
        self._deciding = defaultdict(AgentRows)
        self._requests = [{} for _ in self._players]
        for player in self._players:
            output = self._receive(player, may_restart)
            try:
                self._read_output(player, output)
            except MalformedError as error:
                raise player.malformed(error) from error

        ended = {name: self._as_agents(name, rows) for name, rows in self._ended.items()}
        deciding = {name: self._as_agents(name, rows) for name, rows in self._deciding.items()}
        return ended, deciding

    def _receive(self, player: UnityPlayer, may_restart: bool) -> Message:
        """The player's next output, or if it is lost, the first output of its replacement."""
        try:
            return player.receive()
        except PlayerLostError as loss:
            if not may_restart:
                raise player.error(str(loss)) from None
            self._truncate_episodes(player.index)
            return player.restart(loss, self._seed)

    def _truncate_episodes(self, arena: int) -> None:
        """End a lost player's episodes as a time limit would, where they were last seen."""
        for agent, info in list(self._roster.running.items()):
            own_arena, _, _ = agent
            if own_arena != arena:
                continue
            # These rewards were paid when the agent was last seen.
            info.reward = 0
            info.group_reward = 0
            self._end_episode(agent, TRUNCATED, info)

    def _read_output(self, player: UnityPlayer, output: Message) -> None:
        arena = player.index
        for brain in output.hello.brains:
            self._catalog.add_description(arena, brain)
        for tag, value, aggregation in read_stats(output.report.side_channel):
            self._stats[tag].append(value)
            self.aggregations[tag] = aggregation

        for entry in output.report.behaviors:
            infos = entry.agents.items[:]  # A slice is a plain list.
            if not infos:
                continue
            key = entry.key
            side = self._catalog.resolve(arena, key, infos[0], player.image_habits)
            asking = [info for info in infos if not info.done]
            # Ends come first, since an id may stand twice: for its old episode and for its new one.
            if len(asking) < len(infos):
                self._read_ends(arena, key, [info for info in infos if info.done])
            if asking:
                self._read_requests(arena, key, side, asking)

    def _read_ends(self, arena: int, key: str, infos: list[Message]) -> None:
        for info in infos:
            agent = (arena, key, info.id)
            # An episode in which the agent has made no decision is dropped.
            if agent in self._roster.running:
                status = TRUNCATED if info.max_step_reached else TERMINATED
                self._end_episode(agent, status, info)

    def _end_episode(self, agent: AgentKey, status: int, info: Message) -> None:
        """Add a row for an agent that has ended, in the group that it had at its last decision."""
        arena, key, _ = agent
        name, team = self._catalog.side_of(arena, key)
        slot, last_decision = self._roster.end(agent)
        groups = self._groups_of(arena, [last_decision])
        self._ended[name].add([info], [slot], groups, arena, team, status)

    def _read_requests(self, arena: int, key: str, side: Side, infos: list[Message]) -> None:
        """Add a row for each agent that asks for a decision, and note where to send the actions."""
        name, team = side
        slots = self._roster.decide(arena, key, infos)
        if len(set(slots)) < len(slots):
            raise MalformedError(f"an agent of {key!r} asks for two decisions at once")

        groups = self._groups_of(arena, infos)
        own_rows = self._deciding[name].add(infos, slots, groups, arena, team, DECIDING)
        self._requests[arena][key] = (name, own_rows)

    def _groups_of(self, arena: int, infos: Sequence[Message]) -> list[int]:
        """Each player numbers its own groups, but Sparring's are unique. 0 means no group."""
        player_count = len(self._players)
        return [info.group_id * player_count + arena if info.group_id else 0 for info in infos]

    def _as_agents(self, name: str, rows: AgentRows) -> Agents:
        decoder = self._catalog.decoders[name]
        try:
            return rows.decode(decoder)
        except MalformedError:
            self._blame_an_agent(name, rows)
            raise

    def _blame_an_agent(self, name: str, rows: AgentRows) -> None:
        """Decode each row alone, and raise an error that names the first faulty one."""
        decoder = self._catalog.decoders[name]
        for row, (arena, info) in enumerate(zip(rows.arenas, rows.infos, strict=True)):
            try:
                rows.decode(decoder, slice(row, row + 1))
            except MalformedError as error:
                blamed = MalformedError(f"agent {info.id} of {name!r}: {error}")
                raise self._players[arena].malformed(blamed) from error


def _import_for_export() -> None:
    """Import what the export will need. If something is missing, the export says so."""
    with contextlib.suppress(ImportError):
        for name in ("onnx", "onnxruntime", "torch.onnx"):
            importlib.import_module(name)


def _log_folder(run_folder: Path | None, stack: contextlib.ExitStack) -> Path:
    """Where the players log. Outside training, that is a folder which `stack` deletes."""
    if run_folder is not None:
        return run_folder.absolute() / "run_logs"
    temporary = stack.enter_context(tempfile.TemporaryDirectory(prefix="sparring-unity-"))
    return Path(temporary)


def _make_players(host: str, context: EnvContext, log_folder: Path) -> list[UnityPlayer]:
    env_settings = context.config.env_settings
    engine_settings = context.config.engine_settings
    # Sparring sets `copies` when it builds a further environment, to evaluate in.
    for_evaluation = bool(context.copies)
    count = env_settings.num_envs
    if context.copies:
        count = min(count, context.copies)
    return [
        UnityPlayer(index, host, env_settings, engine_settings, log_folder, for_evaluation)
        for index in range(count)
    ]


def _check_context(context: EnvContext) -> None:
    """Refuse what Unity cannot do, and what only a build can do."""
    if context.render_mode is not None:
        raise TrainerConfigError(
            "Unity draws its own scene. To watch a run, use `sparring train --resume --inference`."
        )

    config = context.config
    has_build = config.env_settings.env_path is not None
    if has_build:
        return
    if config.env_settings.num_envs > 1:
        raise TrainerConfigError(
            "--num-envs above 1 needs a build, since there is one Editor. Give one with --env."
        )
    entries = (config.default_settings, *config.behaviors.values())
    will_evaluate = any(entry is not None and entry.evaluation for entry in entries)
    if context.copies or will_evaluate:
        raise TrainerConfigError(
            "Evaluation starts a player of its own, which the Editor cannot be. "
            "Train with a build (--env), or leave out `evaluation` and watch the run in the Editor "
            "with `sparring train --resume --inference`."
        )
