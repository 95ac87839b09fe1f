"""Decides when a run is told that it is not learning. It only reads what the run produces."""

import logging
from collections.abc import Callable

from sparring.config import TrainerSettings
from sparring.running.interrupts import StopRequest
from sparring.running.session import Session
from sparring.running.watching.advice import Adviser
from sparring.running.watching.evidence import Evidence
from sparring.running.watching.history import (
    FEWEST_EPISODES,
    STANDARD_ERRORS,
    Moments,
    ScoreHistory,
    clearly_above,
)
from sparring.running.watching.random_play import random_returns
from sparring.specs import State
from sparring.training import Harvest, Metrics, OnlineTrainer, Trainer

logger = logging.getLogger("sparring")

# A healthy run may take a while to find its first reward or to fit its critic. It gets this share
# of `max_steps`, or this many steps if they come first.
PATIENT_SHARE = 0.25
PATIENT_STEPS = 1_000_000
# A lead of this many standard errors is enough to hold back a warning.
BENEFIT_OF_DOUBT = 2.0


class LearningWatcher:
    """Follows a run's online trainers, and gives each warning about each of them once.

    `state` is what `state_dict` gave. Without it, a trainer is followed from its present step.
    """

    def __init__(self, session: Session, state: State | None) -> None:
        self._session = session
        self._evidence: dict[str, Evidence] = {}
        self._lessons = session.parameters.lessons()
        self._has_played = False
        if state is not None:
            self._lessons = state["lessons"]
            for name, saved in state["trainers"].items():
                self._evidence[name] = Evidence.from_state(saved)

    def see_play(self, harvest: Harvest) -> None:
        """Take a round of play, before the trainers learn from it."""
        self._has_played = True
        lessons = self._session.parameters.lessons()
        for trainer in self._session.online:
            if trainer.name != trainer.context.behavior:
                continue  # An exploiter's warnings would repeat those of its behavior.
            evidence = self._evidence.get(trainer.name)
            if evidence is None:
                evidence = Evidence(ScoreHistory(int(trainer.steps)), self._is_untrained(trainer))
                self._evidence[trainer.name] = evidence
            elif lessons != self._lessons:
                # The scores of different lessons cannot be compared.
                evidence.scores = ScoreHistory(int(trainer.steps))
                evidence.from_scratch = False
            evidence.add_play(trainer, harvest)
        self._lessons = lessons

    def see_update(self, trainer: Trainer, metrics: Metrics) -> None:
        """Take an update's metrics, and warn of what need not wait for the end of the run."""
        evidence = self._evidence.get(trainer.name)
        if evidence is None or not metrics or not isinstance(trainer, OnlineTrainer):
            return
        evidence.add_update(trainer, metrics)
        # A policy that was good from the start shows all the signs, and only random play can tell.
        if not (evidence.from_scratch and self._can_judge(trainer, evidence)):
            return

        has_had_time = trainer.progress >= PATIENT_SHARE or trainer.steps >= PATIENT_STEPS
        adviser = Adviser(self._session.config, trainer, evidence)
        if not evidence.reward_varied:
            # Another signal gives the agent something to go by until it finds a reward.
            has_one_signal = len(trainer.settings.reward_signals) == 1
            if has_had_time and has_one_signal and evidence.episodes >= FEWEST_EPISODES:
                _warn_once(evidence, "reward", adviser.constant_reward)
            return

        suspects_critic = has_had_time and evidence.critic_useless
        if not (evidence.entropy_collapsed or suspects_critic) or self._has_rivals():
            return
        gains = evidence.gains(BENEFIT_OF_DOUBT)
        if gains and not any(gains):
            _warn_of_networks(evidence, adviser)

    def conclude(self, stop: StopRequest) -> bool:
        """Say how a finished run went. The result tells whether it warned, which is to be saved."""
        if not self._has_played:
            return False  # It had finished before it was resumed.
        warnings_before = self._count_warnings()
        for trainer in self._session.online:
            evidence = self._evidence.get(trainer.name)
            if evidence is not None and self._can_judge(trainer, evidence):
                self._conclude_about(trainer, evidence, stop)
        return self._count_warnings() > warnings_before

    def state_dict(self) -> State:
        trainers = {name: evidence.state_dict() for name, evidence in self._evidence.items()}
        return {"lessons": self._lessons, "trainers": trainers}

    def _conclude_about(
        self, trainer: OnlineTrainer, evidence: Evidence, stop: StopRequest
    ) -> None:
        adviser = Adviser(self._session.config, trainer, evidence)
        if evidence.from_scratch and not evidence.reward_varied:
            _warn_once(evidence, "reward", adviser.constant_reward)
            return
        ends = evidence.scores.ends()
        if ends is None or self._has_rivals():
            return
        if rise := evidence.final_rise():
            logger.info(adviser.still_rising(*rise))
        if all(evidence.gains(STANDARD_ERRORS)) or "random" in evidence.said:
            return

        first, last = ends
        played = self._play_at_random(trainer, stop)
        if played is not None:
            is_better = clearly_above(last, played, BENEFIT_OF_DOUBT)
        else:
            # Trained weights may have been good all along, so their first episodes prove nothing.
            is_better = not evidence.from_scratch or any(evidence.gains(BENEFIT_OF_DOUBT))
        if is_better:
            return

        if not evidence.reward_varied:
            _warn_once(evidence, "reward", adviser.constant_reward)
            return
        if not any(evidence.gains(BENEFIT_OF_DOUBT)):
            _warn_of_networks(evidence, adviser)
        message = adviser.no_better_than_random(last, played or first, played is not None)
        _warn_once(evidence, "random", lambda: message)

    def _play_at_random(self, trainer: OnlineTrainer, stop: StopRequest) -> Moments | None:
        """The returns of random play, or None if they cannot be had."""
        session = self._session
        # An env without results is a program such as a Unity editor, which cannot be opened twice.
        if session.collector is None or not session.collector.env.reports_results:
            return None
        try:
            returns = random_returns(session.factory, trainer.name, trainer.steps, stop)
        except Exception as error:  # Whatever a user's env raises, the run has succeeded.
            logger.info("%s could not be compared with random play: %s", trainer.name, error)
            return None
        return returns if returns.count >= FEWEST_EPISODES else None

    def _can_judge(self, trainer: OnlineTrainer, evidence: Evidence) -> bool:
        settings = trainer.settings
        if not (evidence.suffices(trainer.steps) and _wants_env_rewards(settings)):
            return False
        # An env that is only there to be imitated in need not pay anything.
        imitates = settings.behavioral_cloning is not None or "gail" in settings.reward_signals
        return evidence.reward_varied or not imitates

    def _has_rivals(self) -> bool:
        """Whether teams play each other, so that a score may stand still while both improve."""
        session = self._session
        if any(trainer.settings.self_play for trainer in session.online):
            return True
        sides = session.collector.env.sides if session.collector else ()
        return len({team for _, team in sides}) > 1

    def _is_untrained(self, trainer: OnlineTrainer) -> bool:
        return not (trainer.steps or trainer.settings.init_path or self._session.factory.init_path)

    def _count_warnings(self) -> int:
        return sum(len(evidence.said) for evidence in self._evidence.values())


def _wants_env_rewards(settings: TrainerSettings) -> bool:
    extrinsic = settings.reward_signals.get("extrinsic")
    return extrinsic is not None and extrinsic.settings.strength > 0


def _warn_of_networks(evidence: Evidence, adviser: Adviser) -> None:
    """Say what is wrong with the policy or the critic of a trainer that has not improved."""
    if evidence.entropy_collapsed:
        _warn_once(evidence, "entropy", adviser.collapsed_entropy)
    elif evidence.critic_useless:
        _warn_once(evidence, "critic", adviser.useless_critic)


def _warn_once(evidence: Evidence, name: str, word: Callable[[], str]) -> None:
    if name not in evidence.said:
        evidence.said.append(name)
        logger.warning(word())
