"""One Unity instance, a build or the Editor: starting it, talking to it, and what to say when it fails."""

import errno
import logging
import struct
import threading
import time
from collections.abc import Mapping
from pathlib import Path

from sparring.config import Sampler
from sparring.envs import Actions, EnvContext
from sparring.errors import EnvError, TrainerConfigError
from sparring_unity.channels import engine_records, parameter_record
from sparring_unity.connection import Connection, LostError
from sparring_unity.messages import RESET, STEP, Envelope, MalformedError, Message
from sparring_unity.process import Process, find_executable

logger = logging.getLogger("sparring")

COMMUNICATION_VERSION = "1.5.0"
PACKAGE_VERSION = "1.1.0"  # The ML-Agents release that speaks it. Some Unity packages look at this.
EDITOR_PORT = 5004
DEFAULT_BASE_PORT = 5005
SECONDS_TO_QUIT = 5


class Player:
    """`launch`, `greet`, and then `reset` or `step` in turn with `receive`."""

    def __init__(self, index: int, host: str, context: EnvContext, logs: Path) -> None:
        self.index = index
        self._host = host
        self._context = context
        self._logs = logs
        self._settings = settings = context.config.env_settings
        self._executable = None if settings.env_path is None else find_executable(settings.env_path)
        self.name = f"Unity player {index}" if self._executable else "The Unity Editor"
        self.package_version = ""
        self._engine = engine_records(context.config)
        self._parameters: dict[str, bytes] = {}
        self._unsent: dict[str, bytes] = {}
        self._restarts: list[float] = []  # When each took place.
        self._hybrid = True
        self._link: Connection
        self._listening = False
        self._process: Process | None = None
        self._responsive = False  # Whether it is worth waiting for it to quit.

    def launch(self) -> None:
        self._link = link = self._listen()
        self._listening = True
        if self._executable is None:
            logger.info("Listening on port %d. Press Play in the Unity Editor to start.", link.port)
            return
        engine = self._context.config.engine_settings
        unseen = engine.no_graphics or (
            engine.no_graphics_monitor and (self.index > 0 or self._context.copies)
        )
        command = [str(self._executable), *(["-nographics", "-batchmode"] if unseen else [])]
        command += ["--mlagents-port", str(link.port)]
        self._process = Process(
            command, self._settings.env_args or (), self._logs / f"Player-{self.index}", link.lose
        )

    def greet(self, seed: int) -> None:
        """Shake hands, up to where Unity waits for its first reset."""
        if self._executable is None:
            advice = "Press Play sooner, or give a build with --env"
        else:
            advice = "It must be a build with the ML-Agents package and an active agent"
        hello = self._receive("did not connect", advice).hello
        if hello.communication_version.partition(".")[0] != COMMUNICATION_VERSION.partition(".")[0]:
            raise self.fault(
                f"speaks version {hello.communication_version!r} of the ML-Agents protocol, and Sparring speaks "
                f"{COMMUNICATION_VERSION}. Use version 1.0 or later of Unity's package, with protocol 1.x."
            )
        self.package_version = hello.package_version
        self._hybrid = hello.capabilities.hybrid_actions
        reply = {
            "seed": (seed + self.index + len(self._restarts) * self._settings.num_envs) % 2**31,
            "communication_version": COMMUNICATION_VERSION,
            "package_version": PACKAGE_VERSION,
            "capabilities": {field.name: True for field in hello.capabilities.DESCRIPTOR.fields},
            "num_areas": min(self._settings.num_areas, 2**31 - 1),
        }
        self._link.send(Envelope(input={"hello": reply}))
        self._receive("did not finish its handshake", "Its scene may be slow to load")
        self._unsent = {"": self._engine, **self._parameters}

    def set_parameters(self, samplers: Mapping[str, Sampler]) -> None:
        for name, sampler in samplers.items():
            record = parameter_record(name, sampler, self.index)
            if record != self._parameters.get(
                name
            ):  # Sending it again would start its random numbers again.
                self._parameters[name] = self._unsent[name] = record

    def reset(self) -> None:
        self._link.send(self._command(RESET))

    def step(self, actions: Mapping[str, Actions]) -> None:
        """`actions` is by Unity's key for a behavior and team, in the order of the last report."""
        envelope = self._command(STEP)
        for key, batch in actions.items():
            add = envelope.input.command.behaviors.add(key=key).actions.items.add
            for continuous, discrete in zip(
                batch.continuous.astype("<f4"), batch.discrete.tolist(), strict=True
            ):
                action = add(continuous=continuous.tobytes(), discrete=discrete)
                if not self._hybrid:
                    action.old_values = action.continuous or struct.pack(
                        f"<{len(discrete)}f", *discrete
                    )
        self._link.send(envelope)

    def receive(self) -> Message:
        output = self._receive(
            "did not answer", "It may hang, be paused, or have no agent that asks for decisions"
        )
        if not output.HasField("report"):
            raise self.fault(
                "sent a message without agents where a step was due. Did a second Unity connect?"
            )
        return output

    def restart(self, loss: LostError, seed: int) -> Message:
        """Replace a lost player, as often as the settings allow, and return the new one's first output."""
        while True:
            if self._executable is None:
                raise self.fault(str(loss)) from None
            if reason := self._restart_refusal():
                raise self.fault(f"{loss} It is not started again, since {reason}.") from None
            logger.warning(
                "%s", self.fault(f"{loss} Its episodes are cut short, and it starts again.")
            )
            self._restarts.append(time.monotonic())
            self.close()
            self.launch()
            try:
                self.greet(seed)
                self.reset()
                return self.receive()
            except LostError as again:
                loss = again

    def fault(self, cause: str) -> EnvError:
        return EnvError(f"{self.name} {cause}{self._process.last_words() if self._process else ''}")

    def malformed(self, error: MalformedError) -> EnvError:
        return self.fault(f"sent something unusable: {error}.")

    def say_goodbye(self) -> None:
        if self._listening:
            self._link.say_goodbye()

    def close(self) -> None:
        self.say_goodbye()
        process = self._process
        listening = self._listening
        self._process = None
        self._listening = False
        try:
            if process is not None:
                process.stop(SECONDS_TO_QUIT if self._responsive else 0)
        finally:
            if listening:
                self._link.close()

    def _command(self, kind: int) -> Message:
        envelope = Envelope()
        envelope.input.command.kind = kind  # Even a 0 makes the command present, as Unity requires.
        if self._unsent:
            envelope.input.command.side_channel = b"".join(self._unsent.values())
            self._unsent = {}
        return envelope

    def _receive(self, failure: str, advice: str) -> Message:
        timeout = self._settings.timeout_wait
        self._responsive = False
        try:
            output = self._link.receive(min(timeout, threading.TIMEOUT_MAX))
        except TimeoutError:
            raise LostError(
                f"{failure} within {timeout} s. {advice}. --timeout-wait gives it longer."
            ) from None
        except MalformedError as error:
            raise self.malformed(error) from error
        self._responsive = True
        return output

    def _restart_refusal(self) -> str | None:
        settings = self._settings
        now = time.monotonic()
        if 0 <= settings.max_lifetime_restarts <= len(self._restarts):
            return f"max_lifetime_restarts is {settings.max_lifetime_restarts}"
        period = settings.restarts_rate_limit_period_s
        most = settings.restarts_rate_limit_n
        if 0 <= most <= sum(now - then < period for then in self._restarts):
            return f"restarts_rate_limit_n allows {most} in {period} s"
        return None

    def _listen(self) -> Connection:
        base = self._settings.base_port
        if self._executable is None:
            port = EDITOR_PORT
            advice = "The Editor always uses this port: stop the trainer that has it."
        else:  # Players for measuring run beside those for training, so they take any free port.
            port = 0 if self._context.copies or not base else base + self.index
            advice = "Choose another --base-port, or 0 for any free one."
        try:
            return Connection(self._host, port)
        except (OSError, OverflowError) as error:
            taken = getattr(error, "errno", None) == errno.EADDRINUSE
            if taken and self._executable and port and base == DEFAULT_BASE_PORT:
                other = Connection(self._host, 0)
                logger.info("Port %d is taken, so %s uses port %d.", port, self.name, other.port)
                return other
            cause = f"is taken. {advice}" if taken else f"cannot be listened on: {error}."
            raise TrainerConfigError(f"Port {port} of {self._host} {cause}") from error
