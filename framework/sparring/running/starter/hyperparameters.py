"""A starter's `hyperparameters` section, for each algorithm whose keys are known here."""

from sparring.errors import TrainerConfigError
from sparring.running.starter import atari
from sparring.running.starter.notes import Noted, Section
from sparring.running.starter.task import Task

CLIPPED = ("ppo", "poca", "mmd")
OFF_POLICY = {
    "sac": 80_000,
    "tqc": 80_000,
    "td3": 80_000,
    "dqn": 300_000,
}  # With their `max_steps`.
REPLAY_SIZES = (10_000, 1_000_000)  # The least and the most.

NORMALIZED_RETURNS = Noted(True, "The rewards may come in any units.")


def hyperparameters(task: Task, trainer: str, max_steps: int) -> Section | Noted:
    """The section for one behavior and trainer type."""
    match trainer:
        case "ppo" if task.is_atari:
            return atari.hyperparameters()
        case "ppo" | "poca":
            return _clipped(task)
        case "mmd":
            return {**_clipped(task), "normalize_returns": NORMALIZED_RETURNS}
        case "sac":
            return _sac(task, max_steps)
        case "tqc":
            return _tqc(task, max_steps)
        case "td3":
            return _td3(task, max_steps)
        case "dqn":
            return _dqn(task, max_steps)
        case "a2c":
            return _a2c(task)
    return Noted({}, f"The defaults of {trainer}. Only its own docs say what suits this task.")


def epochs(task: Task) -> int:
    """PPO's passes over each rollout."""
    if task.has_rivals or task.sees_pictures:
        return 4
    return 10 if task.has_many_joints else 6


def _clipped(task: Task) -> Section:
    updates_often = task.sees_pictures or task.has_many_joints
    section: Section = {
        "batch_size": 512 if task.has_rivals else 256,
        "buffer_size": Noted(2048 if updates_often else 4096, "Steps for each update."),
        "num_epoch": epochs(task),
        "learning_rate": _learning_rate(task),
        "beta": _beta(task),
    }
    if task.is_continuous and not task.has_rivals:
        section["max_grad_norm"] = Noted(0.5, "So that one rare failure cannot undo a good policy.")
    if task.needs_persistence and task.is_continuous:
        section["init_std"] = Noted(1.0, "Wide, so that the first pushes are at full strength.")
        section["target_kl"] = Noted(0.03, "Under correlated noise, an update can leap too far.")
    elif task.has_many_joints:
        section["init_std"] = Noted(1.0, "Wide, so that it does not settle on its first gait.")
    return {**section, **_exploration(task)}


def _learning_rate(task: Task) -> Noted:
    if task.sees_pictures:
        return Noted(3e-4, "Low, as convolutions need. It falls to 0 at max_steps.")
    if task.has_many_joints:
        return Noted(5e-4, "Lower, since many actions move at once. It falls to 0 at max_steps.")
    return Noted(1e-3, "It falls to 0 at max_steps.")


def _beta(task: Task) -> Noted:
    if task.has_rivals and not task.is_continuous:
        return Noted(0.05, "The entropy bonus. It is high, so that play stays varied.")
    if task.has_many_joints and not task.spec.actions.branches:
        return Noted(0.0, "No entropy bonus, since fine control needs the noise to shrink.")
    if not task.seen.has_feedback and not task.is_continuous:
        return Noted(0.04, "A high entropy bonus, since random play was seldom rewarded.")
    return Noted(0.01, "The entropy bonus. Higher explores for longer.")


def _exploration(task: Task) -> Section:
    if not task.needs_persistence:
        return {}
    reason = (
        "Random play found next to nothing to learn from, and it went "
        f"{task.seen.reach_of_persistence:.1f} times as far when it held its actions."
    )
    return {"noise_correlation": Noted(0.9, reason)}


def _sac(task: Task, max_steps: int) -> Section:
    warm_up = Noted(2000, "Steps before learning begins.")
    if task.needs_persistence:
        warm_up = Noted(20_000, "Long, so that a goal is found before the agent learns to idle.")
    return {
        "batch_size": 128,
        "buffer_size": _replay_size(task, max_steps),
        "buffer_init_steps": warm_up,
        "steps_per_update": Noted(4, "Lower learns from fewer steps, and takes longer."),
        "learning_rate": 1e-3,
        "tau": 0.02,
        "n_step": Noted(3, "Rewards reach earlier steps sooner."),
        "normalize_returns": NORMALIZED_RETURNS,
        "init_entcoef": Noted(0.01, "About one step's share of a normalised return."),
        **_exploration(task),
    }


def _tqc(task: Task, max_steps: int) -> Section:
    _require_continuous_actions(task, "tqc")
    section = _sac(task, max_steps)
    section.pop("noise_correlation", None)
    # Its loss treats errors below 1 as squared ones, so it needs returns that are well above that.
    del section["normalize_returns"]
    return {**section, "init_entcoef": 0.2}


def _td3(task: Task, max_steps: int) -> Section:
    _require_continuous_actions(task, "td3")
    section = _sac(task, max_steps)
    section.pop("noise_correlation", None)
    del section["init_entcoef"]
    return {**section, "exploration_noise": Noted(0.2, "In actions that range from -1 to 1.")}


def _require_continuous_actions(task: Task, trainer: str) -> None:
    if task.spec.actions.branches:
        raise TrainerConfigError(
            f"{trainer} takes only continuous actions, and {task.name} has discrete ones. "
            "Use sac or ppo."
        )


def _dqn(task: Task, max_steps: int) -> Section:
    if task.is_continuous:
        raise TrainerConfigError(
            f"dqn takes only discrete actions, and {task.name} has continuous ones. Use sac or ppo."
        )
    return {
        "batch_size": 128,
        "buffer_size": _replay_size(task, max_steps),
        "buffer_init_steps": 4000,
        "steps_per_update": Noted(8, "Lower learns from fewer steps, and takes longer."),
        "learning_rate": 1e-3,
        "learning_rate_schedule": "linear",
        "tau": 0.02,
        "n_step": Noted(3, "Rewards reach earlier steps sooner."),
        "exploration_initial_eps": 1.0,
        "exploration_final_eps": 0.05,
        "exploration_steps": max(1, max_steps // 4),
    }


def _replay_size(task: Task, max_steps: int) -> Noted:
    if task.sees_pictures:
        return Noted(50_000, "Small, since pictures take memory.")
    least, most = REPLAY_SIZES
    if max_steps > most:
        return Noted(most, "The newest steps are kept.")
    return Noted(max(least, max_steps), "Nearly the whole run is kept.")


def _a2c(task: Task) -> Section:
    return {
        "batch_size": 512,
        "buffer_size": Noted(512, "Small, since each update takes only one gradient step."),
        "learning_rate": 7e-4 if task.sees_pictures else 1e-3,
        "beta": _beta(task),
    }
