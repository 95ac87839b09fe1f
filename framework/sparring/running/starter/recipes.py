"""Each behavior's entry in a starter: its algorithm, its network, and the length of its run.

The numbers here and in `hyperparameters.py` were chosen on the tasks of `benchmarks/suite.py`.
"""

from sparring.running.starter import atari
from sparring.running.starter.budget import affordable_steps, learning_seconds
from sparring.running.starter.hyperparameters import CLIPPED, OFF_POLICY, epochs, hyperparameters
from sparring.running.starter.notes import Noted, Section
from sparring.running.starter.survey import Survey, is_picture
from sparring.running.starter.task import Task

LONG_EPISODE = 400  # Steps.
SUMMARIES = 25  # In a run.
# Longer than an agent's share of any rollout here, so that only the rollout's end cuts a return.
UNCUT_HORIZON = 1000


def copies_for(survey: Survey, is_atari: bool) -> Noted:
    """How many copies of the env to play side by side."""
    behaviors = survey.behaviors.values()
    if is_atari:
        return Noted(atari.COPIES, "Played side by side.")
    if survey.has_rivals:
        return Noted(64, "Many games at once, so that each opponent is met often.")
    if any(is_picture(part) for seen in behaviors for part in seen.spec.observations):
        return Noted(16, "Few, since pictures are slow to draw and take memory.")
    if any(seen.steps > LONG_EPISODE * seen.episodes for seen in behaviors):
        return Noted(16, "Few, since episodes are long and should end often.")
    if any(seen.spec.actions.continuous for seen in behaviors):
        return Noted(16, "Few, since a movement takes many steps to pay off.")
    return Noted(32, "Episodes are short, so many copies can share each pass of the network.")


def behavior_section(task: Task, trainer: str | None, steps: int | None = None) -> Noted:
    """The behavior's whole entry. Its `trainer` and its `steps` are chosen unless given."""
    trainer_type = _chosen_trainer(task) if trainer is None else Noted(trainer, "As requested.")
    name = trainer_type.value
    usual_steps = _max_steps(task, name)
    max_steps = usual_steps if steps is None else Noted(steps, "As requested.")

    section: Section = {"trainer_type": trainer_type, "max_steps": max_steps}
    section["summary_freq"] = max(1, min(max_steps.value, usual_steps.value) // SUMMARIES)
    if name not in OFF_POLICY and not task.has_rivals:
        section["time_horizon"] = Noted(UNCUT_HORIZON, "Returns reach as far as the rollout does.")
    section["hyperparameters"] = hyperparameters(task, name, max_steps.value)
    section["network_settings"] = _network(task, name)
    section["reward_signals"] = {"extrinsic": {"gamma": _gamma(task, name)}}
    if task.has_rivals:
        section["self_play"] = _self_play(task)
    return Noted(section, task.describe())


def _chosen_trainer(task: Task) -> Noted:
    if task.seen.needs_group_credit and not task.has_rivals:
        return Noted("poca", "Agents are paid as a group, or leave before their mates are paid.")
    if task.is_continuous and not task.has_rivals:
        return Noted(
            "ppo", "Quickest by the clock. If steps are dear, `--trainer sac` needs fewer."
        )
    return Noted("ppo", "It suits the widest range of tasks.")


def _max_steps(task: Task, trainer: str) -> Noted:
    if task.is_atari:
        return Noted(atari.MAX_STEPS, "The usual 40 million frames. On one core this takes a day.")
    if trainer in OFF_POLICY:
        steps = OFF_POLICY[trainer]
        return Noted(steps, "Few, since each is learned from often. A harder task needs more.")
    if task.sees_pictures:
        return Noted(1_000_000, "Pictures take many steps to learn, and on a CPU a long time.")
    if task.has_rivals:
        return Noted(500_000, "Decisions, summed over all agents. A harder game needs more.")

    behaviors = len(task.survey.behaviors)
    learning = learning_seconds(task.spec, _width(task, trainer), epochs(task))
    step_seconds = behaviors * (task.env_seconds + learning)
    steps = affordable_steps(step_seconds)
    minutes = max(1, round(steps * step_seconds / 60))
    return Noted(steps, f"Chosen by the clock: about {minutes} min here. A harder task needs more.")


def _gamma(task: Task, trainer: str) -> Noted:
    if task.can_fall and trainer in CLIPPED:
        return Noted(0.995, "Looks about 200 steps ahead, since a fall begins long before its end.")
    return Noted(0.99, "Looks about 100 steps ahead. Nearer to 1 looks further.")


def _width(task: Task, trainer: str) -> int:
    if task.sees_pictures:
        return 256
    is_hard = task.sees_boards or task.has_rivals or task.has_many_joints
    return 128 if is_hard or trainer in OFF_POLICY else 64


def _network(task: Task, trainer: str) -> Section:
    if task.is_atari:
        return atari.network()
    section: Section = {"hidden_units": _width(task, trainer), "num_layers": 2}

    # Under the default encoder a board counts as a vector, and so can be normalised.
    boards_are_vectors = task.sees_boards and not task.has_rivals
    has_vectors = any(part.kind == "vector" for part in task.spec.observations)
    if has_vectors or boards_are_vectors:
        if task.seen.has_only_flags:
            section["normalize"] = Noted(
                False, "The observations are flags, which need no scaling."
            )
        else:
            section["normalize"] = Noted(True, "The observations may come in any units.")

    if _wants_layer_norm(task, trainer):
        section["layer_norm"] = Noted(True, "Control from measurements learns more surely with it.")

    if task.sees_pictures:
        section["vis_encode_type"] = "simple"
    elif task.sees_boards and task.has_rivals:
        remark = "`board` adds convolutions, which take longer on a CPU."
        section["vis_encode_type"] = Noted("fully_connected", remark)
    return section


def _wants_layer_norm(task: Task, trainer: str) -> bool:
    if task.has_rivals or not task.sees_only_measurements:
        return False
    # Beside correlated noise, which A2C lacks, it slowed the way to a distant goal.
    return trainer == "a2c" or (trainer in CLIPPED and not task.needs_persistence)


def _self_play(task: Task) -> Noted:
    section: Section = {"save_steps": 20000}
    if len(task.survey.behaviors) > 1:
        section["team_change"] = Noted(20000, "Steps until the other side learns.")
    return Noted(section, "Teams oppose each other, so each learns against snapshots.")
