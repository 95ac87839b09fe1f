"""One player, which is a build or the Editor: starting it, talking to it, and replacing it."""

import errno
import logging
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from sparring.config import Sampler
from sparring.envs import Actions
from sparring.errors import EnvError, TrainerConfigError
from sparring_unity.actions import encode_actions
from sparring_unity.channels import engine_records, parameter_record
from sparring_unity.connection import PlayerConnection, PlayerLostError
from sparring_unity.habits import ImageHabits, habits_of_package
from sparring_unity.messages import RESET, STEP, Envelope, MalformedError, Message
from sparring_unity.process import PlayerProcess, find_executable
from sparring_unity.settings import EngineSection, EnvSection

logger = logging.getLogger("sparring")

COMMUNICATION_VERSION = "1.5.0"
PACKAGE_VERSION = "1.1.0"  # The ML-Agents release that speaks it. Some Unity packages look at this.
EDITOR_PORT = 5004
DEFAULT_BASE_PORT = 5005
SECONDS_TO_QUIT = 5


class UnityPlayer:
    """The trainer's side of the conversation with one player.

    Call `launch` and `handshake` once. After that, each `reset` or `step` sends a command without
    waiting, and `receive` waits for its outcome. Several players can therefore work at once.

    Args:
        index: The player's number, from 0. It also offsets its port and its seed.
        host: The address to listen on.
        env_settings: Says which build to run, how long to wait for it and how often to restart it.
        engine_settings: Says how Unity is to draw and to keep time.
        log_folder: Where a build writes its logs.
        for_evaluation: Whether this player runs beside those of training.

    Attributes:
        name: What messages call this player.
        package_version: Its version of Unity's package, which is known after the handshake.
        image_habits: How that version writes images.

    Raises:
        TrainerConfigError: The build is missing, or an engine setting is too large for Unity.
    """

    def __init__(
        self,
        index: int,
        host: str,
        env_settings: EnvSection,
        engine_settings: EngineSection,
        log_folder: Path,
        for_evaluation: bool,
    ) -> None:
        self.index = index
        self._host = host
        self._settings = env_settings
        self._log_stem = log_folder / f"Player-{index}"
        self._for_evaluation = for_evaluation

        self._is_editor = env_settings.env_path is None
        self._executable = None if self._is_editor else find_executable(env_settings.env_path)
        self.name = "The Unity Editor" if self._is_editor else f"Unity player {index}"
        # `no_graphics_monitor` leaves only the first player of training to be watched.
        is_unwatched = engine_settings.no_graphics_monitor and (index > 0 or for_evaluation)
        self._is_headless = engine_settings.no_graphics or is_unwatched

        # Side channel records. The parameters' are kept by name, for a player that starts again.
        self._engine_records = engine_records(engine_settings)
        self._parameter_records: dict[str, bytes] = {}
        self._unsent_records: dict[str, bytes] = {}

        # `launch` sets these.
        self._connection: PlayerConnection
        self._is_listening = False
        self._process: PlayerProcess | None = None

        # `handshake` sets these.
        self.package_version = ""
        self.image_habits = ImageHabits()
        self._takes_hybrid_actions = True

        self._is_responsive = False  # Whether it has answered the latest command.
        self._restart_times: list[float] = []

    def launch(self) -> None:
        """Listen on a port, and start the build if there is one.

        Raises:
            TrainerConfigError: The port cannot be listened on, or the build cannot be run.
        """
        self._connection = self._listen()
        self._is_listening = True
        port = self._connection.port
        if self._is_editor:
            logger.info("Listening on port %d. Press Play in the Unity Editor to start.", port)
            return

        command = [str(self._executable)]
        if self._is_headless:
            command += ["-nographics", "-batchmode"]
        command += ["--mlagents-port", str(port)]
        self._process = PlayerProcess(
            command,
            user_args=self._settings.env_args or (),
            log_stem=self._log_stem,
            on_exit=self._connection.report_loss,
        )

    def handshake(self, seed: int) -> None:
        """Wait for Unity to connect and answer its greeting, until it waits for its first reset.

        Args:
            seed: The environment's seed. Each launch of each player derives its own from it.

        Raises:
            PlayerLostError: The player has exited, or has not come in time.
            EnvError: It speaks another protocol.
        """
        if self._is_editor:
            advice = "Press Play sooner, or give a build with --env"
        else:
            advice = "It must be a build with the ML-Agents package and an active agent"
        hello = self._wait("did not connect", advice).hello
        if _major(hello.communication_version) != _major(COMMUNICATION_VERSION):
            raise self.error(
                f"speaks version {hello.communication_version!r} of the ML-Agents protocol, "
                f"and Sparring speaks {COMMUNICATION_VERSION}. "
                "Use version 1.0 or later of Unity's package, with protocol 1.x."
            )
        self.package_version = hello.package_version
        self.image_habits = habits_of_package(hello.package_version)
        self._takes_hybrid_actions = hello.capabilities.hybrid_actions

        own_seed = seed + self.index + len(self._restart_times) * self._settings.num_envs
        every_capability = {field.name: True for field in hello.capabilities.DESCRIPTOR.fields}
        reply = {
            "seed": own_seed % 2**31,
            "communication_version": COMMUNICATION_VERSION,
            "package_version": PACKAGE_VERSION,
            "capabilities": every_capability,
            "num_areas": min(self._settings.num_areas, 2**31 - 1),
        }
        self._connection.send(Envelope(input={"hello": reply}))
        self._wait("did not finish its handshake", "Its scene may be slow to load")

        # The first command carries the engine settings, which have no name, and all parameters.
        self._unsent_records = {"": self._engine_records, **self._parameter_records}

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        """Have the next command carry those of these environment parameters that have changed."""
        for name, sampler in samplers.items():
            record = parameter_record(name, sampler, self.index)
            # Sending an unchanged sampler would make its random numbers start again.
            if record != self._parameter_records.get(name):
                self._parameter_records[name] = record
                self._unsent_records[name] = record

    def reset(self) -> None:
        """Tell the scene to start new episodes."""
        self._connection.send(self._new_command(RESET))

    def step(self, actions: Mapping[str, Actions]) -> None:
        """Send actions, by Unity's key for a behavior and team, in the order of the last report."""
        envelope = self._new_command(STEP)
        for key, batch in actions.items():
            encoded = encode_actions(batch, with_old_values=not self._takes_hybrid_actions)
            envelope.input.command.behaviors.add(key=key).actions.items.extend(encoded)
        self._connection.send(envelope)

    def receive(self) -> Message:
        """Wait for the `Output` that answers a reset or a step.

        Raises:
            PlayerLostError: The player has crashed, hung or left.
            EnvError: It has sent something else.
        """
        advice = "It may hang, be paused, or have no agent that asks for decisions"
        output = self._wait("did not answer", advice)
        if not output.HasField("report"):
            raise self.error(
                "sent a message without agents where a step was due. Did a second Unity connect?"
            )
        return output

    def restart(self, loss: PlayerLostError, seed: int) -> Message:
        """Replace a lost player, trying as often as the settings allow.

        Args:
            loss: What has happened to the player.
            seed: The environment's seed.

        Returns:
            The new player's first `Output`.

        Raises:
            EnvError: The player is the Editor, or no further restart is allowed.
        """
        if self._is_editor:
            raise self.error(str(loss)) from None
        while True:
            refusal = self._restart_refusal()
            if refusal is not None:
                raise self.error(f"{loss} It is not started again, since {refusal}.") from None
            warning = self.error(f"{loss} Its episodes are cut short, and it starts again.")
            logger.warning("%s", warning)

            self._restart_times.append(time.monotonic())
            self.close()
            self.launch()
            try:
                self.handshake(seed)
                self.reset()
                return self.receive()
            except PlayerLostError as next_loss:
                loss = next_loss

    def error(self, cause: str) -> EnvError:
        """Make an error of the player's name, the cause, and the ends of the player's logs."""
        logs = self._process.log_tails() if self._process is not None else ""
        return EnvError(f"{self.name} {cause}{logs}")

    def malformed(self, error: MalformedError) -> EnvError:
        """Make an error that blames this player for data that breaks the protocol."""
        return self.error(f"sent something unusable: {error}.")

    def say_goodbye(self) -> None:
        """Tell the player to quit, without waiting for it."""
        if self._is_listening:
            self._connection.say_goodbye()

    def close(self) -> None:
        """Stop the player and free its port. Closing twice does no harm."""
        self.say_goodbye()
        process = self._process
        was_listening = self._is_listening
        self._process = None
        self._is_listening = False
        try:
            if process is not None:
                process.stop(grace=SECONDS_TO_QUIT if self._is_responsive else 0)
        finally:
            if was_listening:
                self._connection.close()

    def _new_command(self, kind: int) -> Message:
        envelope = Envelope()
        # Setting even a 0 makes the command present in the message, as Unity requires.
        envelope.input.command.kind = kind
        if self._unsent_records:
            envelope.input.command.side_channel = b"".join(self._unsent_records.values())
            self._unsent_records = {}
        return envelope

    def _wait(self, failure: str, advice: str) -> Message:
        """Wait for the next `Output`. If none comes, `failure` and `advice` go into the error."""
        timeout = self._settings.timeout_wait
        self._is_responsive = False
        try:
            output = self._connection.receive(min(timeout, threading.TIMEOUT_MAX))
        except TimeoutError:
            raise PlayerLostError(
                f"{failure} within {timeout} s. {advice}. --timeout-wait gives it longer."
            ) from None
        except MalformedError as error:
            raise self.malformed(error) from error
        self._is_responsive = True
        return output

    def _restart_refusal(self) -> str | None:
        """Why the player may not start again, or None if it may. A limit of -1 means none."""
        lifetime_limit = self._settings.max_lifetime_restarts
        if 0 <= lifetime_limit <= len(self._restart_times):
            return f"max_lifetime_restarts is {lifetime_limit}"

        rate_limit = self._settings.restarts_rate_limit_n
        period = self._settings.restarts_rate_limit_period_s
        now = time.monotonic()
        recent_restarts = sum(now - then < period for then in self._restart_times)
        if 0 <= rate_limit <= recent_restarts:
            return f"restarts_rate_limit_n allows {rate_limit} in {period} s"
        return None

    def _listen(self) -> PlayerConnection:
        port = self._wanted_port()
        try:
            return PlayerConnection(self._host, port)
        except (OSError, OverflowError) as error:
            where = f"Port {port} of {self._host}"
            is_taken = isinstance(error, OSError) and error.errno == errno.EADDRINUSE
            if not is_taken:
                raise TrainerConfigError(f"{where} cannot be listened on: {error}.") from error
            if self._is_editor:
                advice = "The Editor always uses this port: stop the trainer that has it."
                raise TrainerConfigError(f"{where} is taken. {advice}") from error
            if port == 0 or self._settings.base_port != DEFAULT_BASE_PORT:
                advice = "Choose another --base-port, or 0 for any free one."
                raise TrainerConfigError(f"{where} is taken. {advice}") from error

        # The user has not chosen this port, so any other will do.
        connection = PlayerConnection(self._host, 0)
        logger.info("Port %d is taken, so %s uses port %d.", port, self.name, connection.port)
        return connection

    def _wanted_port(self) -> int:
        """The port that the settings ask for, where 0 stands for any free one."""
        if self._is_editor:
            return EDITOR_PORT
        # The players of training may hold the numbered ports while those of evaluation run.
        if self._for_evaluation or self._settings.base_port == 0:
            return 0
        return self._settings.base_port + self.index


def _major(version: str) -> str:
    return version.partition(".")[0]
