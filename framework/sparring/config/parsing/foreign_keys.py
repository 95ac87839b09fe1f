"""What to write in place of the keys and values of Stable-Baselines3 and its RL Zoo.

A hint names each key of ours with its section, as in `hyperparameters.beta`, which lets a test
check that it exists. Keys that have the same name and meaning in every algorithm, such as `gamma`,
need no hint: the reader finds their section.
"""

import re

from sparring.config.parsing.nodes import Node

CLIPPED = ("ppo", "mmd", "poca")
ON_POLICY = (*CLIPPED, "a2c")
OFF_POLICY = ("sac", "dqn", "td3", "tqc")
TRAINER_TYPES = (*ON_POLICY, *OFF_POLICY)

NO_COUNTERPART = "it has no counterpart"

_LAYERS = (
    "use network_settings.hidden_layers, such as [64, 64], "
    "and network_settings.critic_layers for the widths under vf or qf"
)
_ENCODERS = (
    "use network_settings.vis_encode_type, or network_settings.vector_encoder for vectors, "
    "which also take a class of your own as module:Class"
)
_ALWAYS_ADAM = f"{NO_COUNTERPART}, as the optimizer is always Adam"
_WRAPPERS = "list Gymnasium wrappers under environment.wrappers"
_NORMALIZE_RETURNS = "hyperparameters.normalize_returns"
_UPDATE_RATE = (
    "set hyperparameters.steps_per_update to train_freq times environment.copies, "
    "divided by gradient_steps, or to 1 where gradient_steps is -1"
)
_EXPLORATION: dict[tuple[str, ...], str] = {
    (*CLIPPED, "sac"): (
        f"{NO_COUNTERPART}, but hyperparameters.noise_correlation also makes exploration persist"
    )
}
_ACTION_NOISE = _EXPLORATION | {("td3",): "give its size as hyperparameters.exploration_noise"}
_REPLAY: dict[tuple[str, ...], str] = {
    OFF_POLICY: "use hyperparameters.replay, where HerReplayBuffer is {type: hindsight}"
}

# The hints that hold for every algorithm.
HINTS = {
    # The algorithms' constructors.
    "policy": f"{NO_COUNTERPART}, as the network follows from the observations. Leave it out",
    "policy_kwargs": (
        "use behaviors.NAME.network_settings, where net_arch is network_settings.hidden_layers "
        "and activation_fn is network_settings.activation"
    ),
    "env": "use environment.id, with environment.type set to gymnasium",
    "device": "use torch_settings.device, and leave it out for auto",
    "verbose": f"{NO_COUNTERPART}, but behaviors.NAME.summary_freq says how often a run reports",
    "stats_window_size": (
        f"{NO_COUNTERPART}, as statistics cover the last behaviors.NAME.summary_freq steps"
    ),
    "tensorboard_log": "use checkpoint_settings.results_dir, under which each run has its logs",
    "rms_prop_eps": _ALWAYS_ADAM,
    "use_rms_prop": _ALWAYS_ADAM,
    "rollout_buffer_class": NO_COUNTERPART,
    "rollout_buffer_kwargs": NO_COUNTERPART,
    "optimize_memory_usage": f"{NO_COUNTERPART}, as the replay always holds an observation once",
    "use_sde_at_warmup": NO_COUNTERPART,
    # `policy_kwargs`.
    "net_arch": _LAYERS,
    "activation_fn": "use network_settings.activation, such as relu or tanh",
    "ortho_init": "set network_settings.initialization to orthogonal, or to uniform for false",
    "features_extractor_class": _ENCODERS,
    "features_extractor_kwargs": (
        "write them beside the type of network_settings.vis_encode_type, "
        "except that features_dim is network_settings.hidden_units"
    ),
    "normalize_images": "images of bytes are scaled unless environment.observations gives a scale",
    "optimizer_class": _ALWAYS_ADAM,
    "optimizer_kwargs": NO_COUNTERPART,
    "squash_output": f"{NO_COUNTERPART}, as sac squashes its actions and the others clip them",
    "full_std": NO_COUNTERPART,
    "use_expln": NO_COUNTERPART,
    "clip_mean": NO_COUNTERPART,
    "lstm_hidden_size": "set network_settings.memory.memory_size to twice lstm_hidden_size",
    # The zoo.
    "n_envs": "use environment.copies",
    "n_timesteps": "use behaviors.NAME.max_steps",
    "total_timesteps": "use behaviors.NAME.max_steps",
    "normalize": (
        f"use network_settings.normalize for observations, and {_NORMALIZE_RETURNS} for rewards"
    ),
    "normalize_kwargs": (
        f"norm_obs is network_settings.normalize, and norm_reward is {_NORMALIZE_RETURNS}"
    ),
    "norm_obs": "use network_settings.normalize",
    "norm_reward": f"use {_NORMALIZE_RETURNS}",
    "env_kwargs": "use environment.args",
    "env_wrapper": _WRAPPERS,
    "vec_env_wrapper": f"{NO_COUNTERPART}, but you can {_WRAPPERS}",
    "frame_stack": (
        "add {id: FrameStackObservation, args: {stack_size: N}} to environment.wrappers"
    ),
    "monitor_kwargs": NO_COUNTERPART,
    "callback": (
        "pass functions to train(callbacks=...) from Python, "
        "or see behaviors.NAME.evaluation and behaviors.NAME.checkpoint_interval"
    ),
}

# The hints that depend on the trainer type. In a type that is not listed, a key has no counterpart.
HINTS_BY_TYPE: dict[str, dict[tuple[str, ...], str]] = {
    "n_steps": {
        CLIPPED: (
            "set hyperparameters.buffer_size to n_steps times environment.copies, "
            "and behaviors.NAME.time_horizon to n_steps"
        ),
        ("a2c",): (
            "set hyperparameters.buffer_size and hyperparameters.batch_size "
            "to n_steps times environment.copies"
        ),
        OFF_POLICY: "use hyperparameters.n_step",
    },
    "ent_coef": {
        ON_POLICY: "use hyperparameters.beta, which follows hyperparameters.beta_schedule",
        ("sac", "tqc"): (
            "use hyperparameters.init_entcoef, which is only the first value, as with auto_0.1"
        ),
    },
    "n_epochs": {CLIPPED: "use hyperparameters.num_epoch"},
    "gae_lambda": {ON_POLICY: "use hyperparameters.lambd"},
    "clip_range": {
        CLIPPED: "use hyperparameters.epsilon, which follows hyperparameters.epsilon_schedule"
    },
    "clip_range_vf": {CLIPPED: "use hyperparameters.value_clip"},
    "vf_coef": {CLIPPED: "use hyperparameters.value_coef"},
    "normalize_advantage": {CLIPPED: "use hyperparameters.normalize_advantages"},
    "max_grad_norm": {CLIPPED: "use hyperparameters.max_grad_norm"},
    "target_kl": {CLIPPED: "use hyperparameters.target_kl"},
    "log_std_init": {
        CLIPPED: (
            "set hyperparameters.init_std to exp(log_std_init), for actions that range from -1 to 1"
        )
    },
    "share_features_extractor": {
        ("ppo", "mmd", "a2c"): (
            "use hyperparameters.shared_critic, which shares the dense layers too"
        )
    },
    "learning_starts": {OFF_POLICY: "use hyperparameters.buffer_init_steps"},
    "train_freq": {OFF_POLICY: _UPDATE_RATE},
    "gradient_steps": {OFF_POLICY: _UPDATE_RATE},
    "target_update_interval": {
        OFF_POLICY: (
            "the targets move at every gradient step, "
            "so divide hyperparameters.tau by the gradient steps in one interval"
        )
    },
    "target_entropy": {("sac", "tqc"): "use hyperparameters.target_entropy"},
    "replay_buffer_class": _REPLAY,
    "replay_buffer_kwargs": _REPLAY,
    "n_critics": {
        ("sac", "td3"): f"{NO_COUNTERPART}, as there are always two critics",
        ("tqc",): "use hyperparameters.critics",
    },
    "n_quantiles": {("tqc",): "use hyperparameters.quantiles"},
    "top_quantiles_to_drop_per_net": {("tqc",): "use hyperparameters.dropped_quantiles"},
    "target_policy_noise": {("td3",): "use hyperparameters.target_noise"},
    "exploration_fraction": {
        ("dqn",): (
            "set hyperparameters.exploration_steps "
            "to exploration_fraction times behaviors.NAME.max_steps"
        )
    },
    "exploration_initial_eps": {("dqn",): "use hyperparameters.exploration_initial_eps"},
    "exploration_final_eps": {("dqn",): "use hyperparameters.exploration_final_eps"},
    "use_sde": _EXPLORATION,
    "sde_sample_freq": _EXPLORATION,
    "action_noise": _ACTION_NOISE,
    "noise_type": _ACTION_NOISE,
    "noise_std": _ACTION_NOISE,
}

# The hyperparameters for which the zoo's `lin_0.001` can be translated, and where each then ends.
LINEAR_ENDS = {"learning_rate": "nearly 0", "epsilon": "0.1"}


def hint_on_key(key: str, value: Node, trainer_type: str | None) -> str:
    """A sentence to append to the message on an unknown key, or "" if the key is not theirs.

    Without a trainer type that the tables know, the hint covers every algorithm.
    """
    if key in HINTS:
        hint = HINTS[key]
    elif key in HINTS_BY_TYPE:
        hint = _hint_for_type(HINTS_BY_TYPE[key], trainer_type)
    elif value.get("n_timesteps").value is not None:
        return (
            " This looks like an entry of the RL Zoo. Give its name as environment.id, and move "
            "its keys to behaviors.NAME.hyperparameters, where each gets a hint of its own."
        )
    else:
        return ""
    return f" If it comes from Stable-Baselines3 or its zoo: {hint}."


def _hint_for_type(hints: dict[tuple[str, ...], str], trainer_type: str | None) -> str:
    if trainer_type not in TRAINER_TYPES:
        return "; ".join(f"with {'/'.join(types)}, {hint}" for types, hint in hints.items())
    for types, hint in hints.items():
        if trainer_type in types:
            return hint
    return f"{NO_COUNTERPART} in {trainer_type}"


def hint_on_value(node: Node) -> str:
    """A sentence to append to the message on a value of the wrong type, or "" if there is none."""
    match node.keys[-2:], node.value:
        case ("network_settings", "hidden_units" | "num_layers"), list():
            return " For a width for each layer, use network_settings.hidden_layers."
        case ("network_settings", "hidden_layers"), dict():
            return " List the policy's widths, and the critic's as network_settings.critic_layers."
        case ("hyperparameters", "target_entropy"), "auto":
            return " Leave it out to have it chosen."
        case ("hyperparameters", "init_entcoef"), str(text) if text.startswith("auto"):
            return " It is always learned, so write only its first value."
        case ("hyperparameters", key), str(text) if key in LINEAR_ENDS:
            return _hint_on_schedule(key, text)
    return ""


def _hint_on_schedule(key: str, text: str) -> str:
    linear = re.fullmatch(r"lin_([-+.0-9eE]{1,30})", text)
    if linear is None:
        return ""
    return (
        f" Write {linear[1]}, and set hyperparameters.{key}_schedule to linear, "
        f"which ends at {LINEAR_ENDS[key]}."
    )
