"""The `evaluation` section: scoring trainers during their run, and ending it when they are done."""

import contextlib
import math

import attrs

from sparring.config.settings.behavior import EvaluationSettings
from sparring.envs import Env, EnvContext
from sparring.errors import TrainerConfigError
from sparring.running.environment import open_env
from sparring.running.scoring import MOST_COPIES, score, why_unfit
from sparring.running.session import Session
from sparring.seeds import derive_seed
from sparring.specs import Actor, State
from sparring.training import Metrics, OfflineTrainer, OnlineTrainer, Trainer


def evaluate_trainer(session: Session, trainer: Trainer, settings: EvaluationSettings) -> Metrics:
    """Score a trainer as it stands. The first metric is the one by which scores are compared."""
    if not isinstance(trainer, OnlineTrainer | OfflineTrainer):
        return trainer.evaluate()
    team: dict[str, Actor] = {}
    for member in (*session.main_trainers, trainer):
        policy = member.policy.frozen() if member.settings.stochastic else member.policy.greedy()
        team[member.context.behavior] = policy

    seed = derive_seed(session.seed, "evaluation")  # The same episodes each time.
    with contextlib.closing(_open_env(session, settings)) as env:
        scores = score(env, trainer.context.behavior, team, settings.episodes, seed)
    metrics = {"Mean Reward": scores["mean_reward"], "Episode Length": scores["mean_length"]}
    if "success_rate" in scores:
        metrics["Success Rate"] = scores["success_rate"]
    return metrics


def check_evaluation_envs(session: Session) -> None:
    """Refuse an `evaluation.environment` that a policy cannot play, before it has been trained."""
    for trainer in session.trainers.values():
        settings = trainer.settings.evaluation
        spec = trainer.context.spec
        if settings is None or settings.environment is None or spec is None:
            continue
        behavior = trainer.context.behavior
        key = f"behaviors.{behavior}.evaluation.environment"
        try:
            with contextlib.closing(_open_env(session, settings)) as env:
                problem = why_unfit(env, behavior, spec)
        except TrainerConfigError as error:
            raise TrainerConfigError(f"{key}: {error}") from error
        if problem:
            raise TrainerConfigError(f"{key}: {problem}.")


def _open_env(session: Session, settings: EvaluationSettings) -> Env:
    copies = min(settings.episodes, MOST_COPIES)
    if settings.environment is None:
        return session.factory.make_env(copies)
    config = attrs.evolve(session.config, environment=settings.environment)
    return open_env(EnvContext(config=config, copies=copies), session.registry)


class StoppingRules:
    """Follows the scores of the trainers that have `stop_at` or `patience`.

    The run ends when each of them is finished, or has met a rule at its latest evaluation.
    """

    def __init__(self, session: Session, state: State | None) -> None:
        self._session = session
        # By trainer: the last score that counted as better, and how many evaluations have followed.
        self._plateaus: dict[str, tuple[float, int]] = dict(state or {})
        self._reasons: dict[str, str | None] = {}

    def see(self, trainer: Trainer, settings: EvaluationSettings, latest: float) -> None:
        """Take a new score, and stop the session if that was the last thing it waited for."""
        if not _has_rule(settings):
            return
        best, waited = self._plateaus.get(trainer.name, (-math.inf, 0))
        best, waited = (latest, 0) if latest > best + settings.min_delta else (best, waited + 1)
        self._plateaus[trainer.name] = (best, waited)

        reason = None
        if settings.stop_at is not None and latest >= settings.stop_at:
            reason = f"{trainer.name} scored {latest:.4g}, and stop_at is {settings.stop_at:g}"
        elif settings.patience is not None and waited >= settings.patience:
            reason = f"{trainer.name} has not bettered {best:.4g} in {waited} evaluations"
        self._reasons[trainer.name] = reason

        if reason and not any(map(self._is_awaited, self._session.trainers.values())):
            self._session.stop(reason)

    def state_dict(self) -> State:
        """What a resumed run needs to go on counting."""
        return dict(self._plateaus)

    def _is_awaited(self, trainer: Trainer) -> bool:
        is_exploiter = trainer.name != trainer.context.behavior
        is_done = trainer.progress >= 1 or self._reasons.get(trainer.name)
        return _has_rule(trainer.settings.evaluation) and not (is_exploiter or is_done)


def _has_rule(settings: EvaluationSettings | None) -> bool:
    return settings is not None and (settings.stop_at is not None or settings.patience is not None)
