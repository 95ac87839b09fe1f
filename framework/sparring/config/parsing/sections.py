"""The rules of ML-Agents' schema that types alone do not express."""

from collections.abc import Collection
from functools import partial
from typing import Any, NoReturn

import attrs

from sparring.config.parsing.foreign_keys import TRAINER_TYPES, hint_on_key, hint_on_value
from sparring.config.parsing.nodes import Node, overlay, suggest
from sparring.config.parsing.structure import Refused, Structurer
from sparring.config.settings.behavior import (
    EvaluationSettings,
    RewardSignalSettings,
    TrainerSettings,
    check_behavior_name,
    has_policy,
    is_offline,
)
from sparring.config.settings.network import NetworkSettings
from sparring.config.settings.parameters import (
    SAMPLER_PARAMETERS,
    Curriculum,
    Lesson,
    Sampler,
    SamplerType,
)
from sparring.config.settings.run import CheckpointSettings, EngineSettings, EnvSettings, RunConfig
from sparring.errors import TrainerConfigError
from sparring.registry import Registry

SAMPLER_KEYS = ("sampler_type", "sampler_parameters")


class ConfigStructurer(Structurer):
    """A structurer with hooks for the sections that have rules of their own."""

    def __init__(self, registry: Registry, may_import: bool = True) -> None:
        super().__init__(registry, may_import)
        self._trainer_type: str | None = None  # That of the behavior which is being built.
        self._run_environment: Node | None = None
        for_class = self.converter.register_structure_hook
        for_class(EvaluationSettings, self.build_evaluation)
        for_class(RunConfig, self.build_run)
        for_class(TrainerSettings, self.build_behavior)
        for_class(RewardSignalSettings, self.build_reward_signal)  # And its subclasses.
        for_class(CheckpointSettings, self.build_checkpoint_settings)
        for_class(Sampler, self.build_sampler)
        for_predicate = self.converter.register_structure_hook_func
        for_predicate(lambda hint: hint == Curriculum, self.build_curriculum)

    def refuse(self, node: Node, text: str) -> NoReturn:
        super().refuse(node, text + hint_on_value(node))

    def advice_on_key(self, node: Node, key: str, known: Collection[str]) -> str:
        if key in ("workers", "worker_timeout") and node.keys[-1:] == ("environment",):
            return " This type of environment takes no workers. Remove the key."
        # The hints know nothing of a plugin's own keys, so there a near miss is the better guess.
        is_hyperparameter = node.keys[-1:] == ("hyperparameters",)
        is_other_trainer = self._trainer_type not in TRAINER_TYPES
        if is_hyperparameter and is_other_trainer and (near_miss := suggest(key, known)):
            return near_miss
        hint = hint_on_key(key, node.get(key), self._trainer_type)
        return hint or super().advice_on_key(node, key, known)

    def suggest_section(self, node: Node, key: str) -> str:
        section = self._section_with(key)
        if section is None:
            return ""
        # The key may stand in that section already, as one of another trainer type does.
        section_name = section.rpartition(".")[2]
        if node.keys and node.keys[-1] == section_name:
            return ""
        return f" Did you mean {section}.{key}?"

    def _section_with(self, key: str) -> str | None:
        """The dotted name of the first section that has this key."""
        sections: list[tuple[str, Any]] = [
            ("behaviors.NAME", TrainerSettings),
            ("behaviors.NAME.network_settings", NetworkSettings),
            ("behaviors.NAME.reward_signals.extrinsic", RewardSignalSettings),
            ("checkpoint_settings", CheckpointSettings),
        ]
        for component in self.registry:
            if component.kind == "trainer":
                sections.append(("behaviors.NAME.hyperparameters", component.settings))

        for section, cls in sections:
            if key in attrs.fields_dict(cls):
                return section
        return "env_settings" if key == "seed" else None

    # The whole config.

    def build_run(self, root: Node, _: Any) -> RunConfig:
        if isinstance(root.get("behaviors").value, dict):
            root = self._apply_default_settings(root)
            self._check_behavior_names(root.get("behaviors"))
            self._check_curriculum_behaviors(root)
        self._run_environment = root.get("environment")

        config = self.build_attrs(root, RunConfig)

        names_other_environment = config.environment and config.environment.type != "unity"
        if names_other_environment or not config.needs_environment:
            self._warn_of_unity_keys(root, config)
        self._check_dataset_run(root, config)
        return config

    def _check_behavior_names(self, behaviors: Node) -> None:
        for name, entry in behaviors.value.items():
            try:
                check_behavior_name(str(name))
            except TrainerConfigError as error:
                self.add_problem(entry, str(error))

    def _check_curriculum_behaviors(self, root: Node) -> None:
        """A lesson must wait on a listed behavior, unless `default_settings` can train any."""
        listed = [str(name) for name in root.get("behaviors").value]
        if not listed or root.get("default_settings").value is not None:
            return

        for criteria in _completion_criteria(root.get("environment_parameters")):
            name = criteria.get("behavior")
            if isinstance(name.value, str) and name.value not in listed:
                advice = suggest(name.value, listed) or f" Listed: {', '.join(listed)}."
                self.add_problem(name, f"{name.value!r} is not listed under behaviors.{advice}")

    def _warn_of_unity_keys(self, root: Node, config: RunConfig) -> None:
        sections = {"env_settings": EnvSettings(), "engine_settings": EngineSettings()}
        for section, defaults in sections.items():
            for key in _changed_keys(getattr(config, section), defaults):
                if key == "seed":
                    continue
                notice = "has no effect, as it is for Unity environments only."
                if key == "num_envs":
                    notice += " Set environment.copies or environment.workers instead."
                self.warn(root.get(section).get(key), notice)

    def _check_dataset_run(self, root: Node, config: RunConfig) -> None:
        """Trainers that learn from data have no environment, which would name their behaviors."""
        offline = [name for name, each in config.behaviors.items() if is_offline(each)]
        if offline and len(config.behaviors) > 1:
            problem = f"{offline[0]} learns offline, so it needs a run of its own."
            self.add_problem(root.get("behaviors"), problem)
        elif offline:
            self._check_offline_evaluation(root, config, offline[0])

        if not config.needs_environment:
            # An offline trainer's env gives its spaces, and is where its policy is scored.
            unused = ["environment_parameters"] + ([] if offline else ["environment"])
            for key in unused:
                if getattr(config, key):
                    problem = "every behavior listed learns from data. Remove this section."
                    self.add_problem(root.get(key), problem)

        defaults = config.default_settings
        if not config.behaviors and defaults and not defaults.needs_environment:
            problem = "a trainer that learns from data needs an entry under `behaviors`."
            self.refuse(root.get("default_settings"), problem)

    def _check_offline_evaluation(self, root: Node, config: RunConfig, name: str) -> None:
        evaluation = config.behaviors[name].evaluation
        if evaluation and not (evaluation.environment or config.environment):
            problem = "a policy is scored by playing. Add an `environment` section to the config."
            self.add_problem(root.get("behaviors").get(name).get("evaluation"), problem)

    # Inheriting from `default_settings`.

    def _apply_default_settings(self, root: Node) -> Node:
        defaults = root.get("default_settings")
        behaviors = root.get("behaviors")
        entries = {name: self._inherit(defaults, entry) for name, entry in behaviors.value.items()}
        return root.with_child("behaviors", behaviors.with_value(entries))

    def _inherit(self, defaults: Node, entry: Node) -> Node:
        """Lay a behavior over what `default_settings` says in writing.

        Trees are merged, and not finished settings, so that a derived default such as
        `team_change` follows the behavior's own values.
        """
        if not isinstance(defaults.value, dict) or not isinstance(entry.value, dict | None):
            return entry
        inherited = self._without_foreign_hyperparameters(defaults, entry.get("trainer_type").value)
        merged = overlay(inherited, entry.with_value(entry.value or {}))
        return _without_removed_signals(merged, defaults)

    def _without_foreign_hyperparameters(self, defaults: Node, trainer_type: Any) -> Node:
        """The defaults, less the hyperparameters that a behavior's own trainer type lacks."""
        hyperparameters = defaults.get("hyperparameters")
        if not isinstance(trainer_type, str) or not isinstance(hyperparameters.value, dict):
            return defaults
        try:
            component = self.look_up("trainer", trainer_type)
        except TrainerConfigError:
            return defaults  # The unknown type is reported when the behavior is built.

        known = attrs.fields_dict(component.settings)
        foreign = [key for key in hyperparameters.value if key not in known]
        return defaults.with_child("hyperparameters", hyperparameters.without(*foreign))

    # One behavior.

    def build_behavior(self, node: Node, _: Any) -> TrainerSettings:
        """The trainer type is looked up first, since it gives `hyperparameters` its class."""
        entries = dict(self.entries(node))
        if "framework" in entries:
            self.warn(entries.pop("framework"), "has no effect, as PyTorch is the only framework.")

        name = entries.get("trainer_type", node.get("trainer_type").with_value("ppo"))
        try:
            component = self.component(name, "trainer")
        except Refused:
            # The other sections can still be checked.
            entries["trainer_type"] = name.with_value("?")
            entries["hyperparameters"] = name.with_value(None)
            self.build_attrs(node.with_value(entries), TrainerSettings)
            raise

        entries["trainer_type"] = name.with_value(component.name)
        hints = {"hyperparameters": component.settings}
        self._trainer_type = component.name
        try:
            settings = self.build_attrs(node.with_value(entries), TrainerSettings, hints)
        finally:
            self._trainer_type = None

        if has_policy(settings):
            self._warn_of_num_layers(node.get("network_settings"), settings.network_settings)
            self._warn_of_shared_critic(node, settings)
        if not settings.needs_environment:
            self._check_dataset_trainer(node, settings)
        return settings

    def build_evaluation(self, node: Node, _: Any) -> EvaluationSettings:
        """An `environment` without an id is the run's own, with some keys changed."""
        own = node.get("environment")
        inherited = self._run_environment
        if isinstance(own.value, dict) and inherited and isinstance(inherited.value, dict):
            if own.get("id").value is not None:
                inherited = inherited.without(*inherited.value.keys() - {"type"})
            node = node.with_child("environment", overlay(inherited, own))
        return self.build_attrs(node, EvaluationSettings)

    def _warn_of_num_layers(self, node: Node, network: NetworkSettings) -> None:
        """The default passes, since a run's stored config spells it out."""
        if network.hidden_layers is None:
            return
        count = len(network.hidden_layers)
        default = attrs.fields(NetworkSettings).num_layers.default
        if network.num_layers not in (count, default):
            notice = f"has no effect, as hidden_layers gives the layers, and lists {count}."
            self.warn(node.get("num_layers"), notice)

    def _warn_of_shared_critic(self, node: Node, settings: TrainerSettings) -> None:
        is_shared = getattr(settings.hyperparameters, "shared_critic", False)
        if is_shared and settings.network_settings.critic_layers is not None:
            notice = "has no effect, as with shared_critic the critic uses the policy's layers."
            self.warn(node.get("network_settings").get("critic_layers"), notice)

    def _check_dataset_trainer(self, node: Node, settings: TrainerSettings) -> None:
        """Refuse or warn of the keys that concern play.

        Default values pass, since a run's stored config spells them all out.
        """
        reason = f"as the trainer type {settings.trainer_type!r} learns from data"
        for key in ("self_play", "behavioral_cloning"):
            if getattr(settings, key):
                self.add_problem(node.get(key), f"cannot be used, {reason}. Remove it.")

        empty_behavior = node.with_value({"hyperparameters": node.with_value(None)})
        defaults = self.build_attrs(empty_behavior, TrainerSettings)
        if settings.time_horizon != defaults.time_horizon:
            self.warn(node.get("time_horizon"), f"has no effect, {reason}.")
        if is_offline(settings):
            return

        if settings.reward_signals and settings.reward_signals != defaults.reward_signals:
            self.warn(node.get("reward_signals"), f"has no effect, {reason}.")
        evaluation = settings.evaluation or EvaluationSettings()
        for key in ("episodes", "environment"):
            if getattr(evaluation, key) != getattr(EvaluationSettings(), key):
                self.warn(node.get("evaluation").get(key), f"has no effect, {reason}.")

        keys_read = getattr(settings.hyperparameters, "network_keys", ())
        for key in _changed_keys(settings.network_settings, defaults.network_settings):
            if key not in keys_read:
                listing = ", ".join(keys_read) or "nothing"
                advice = f"Of this section, {settings.trainer_type!r} reads {listing}."
                self.warn(node.get("network_settings").get(key), f"has no effect. {advice}")

    def build_reward_signal(self, node: Node, cls: Any) -> RewardSignalSettings:
        settings = self.build_attrs(node, cls)

        network = node.get("network_settings")
        has_no_network = cls is RewardSignalSettings
        if has_no_network and settings.network_settings != self._default_network(network):
            self.warn(network, "has no effect, as this signal has no network.")
        else:
            self._warn_of_num_layers(network, settings.network_settings)
            for key in ("memory", "critic_layers"):
                if getattr(settings.network_settings, key) is not None:
                    self.warn(network.get(key), "has no effect in a reward signal.")
        return self._apply_encoding_size(node, settings)

    def _default_network(self, node: Node) -> NetworkSettings:
        return self.build(node.with_value(None), NetworkSettings)

    def _apply_encoding_size(
        self, node: Node, settings: RewardSignalSettings
    ) -> RewardSignalSettings:
        """`encoding_size` stands for `hidden_units` in a signal without `network_settings`."""
        size = getattr(settings, "encoding_size", None)
        if size is None:
            return settings
        if size < 1:
            self.refuse(node.get("encoding_size"), f"must be >= 1, not {size}.")

        if node.get("network_settings").value is None:
            network = attrs.evolve(settings.network_settings, hidden_units=size)
            return attrs.evolve(settings, network_settings=network)
        if size != settings.network_settings.hidden_units:
            advice = "Write network_settings.hidden_units instead."
            self.warn(node.get("encoding_size"), f"has no effect beside network_settings. {advice}")
        return settings

    # `checkpoint_settings`.

    def build_checkpoint_settings(self, node: Node, _: Any) -> CheckpointSettings:
        """`resume` beats `initialize_from`, unless only the latter comes from the command line."""
        settings = self.build_attrs(node, CheckpointSettings)
        if not settings.resume or settings.initialize_from is None:
            return settings

        resume = node.get("resume")
        initialize_from = node.get("initialize_from")
        # Only a value that was written in a file has a folder.
        if resume.folder and not initialize_from.folder:
            self.warn(resume, "has no effect, as --initialize-from was given.")
            return attrs.evolve(settings, resume=False)
        self.warn(initialize_from, "has no effect, as the run is resumed.")
        return attrs.evolve(settings, initialize_from=None)

    # `environment_parameters`.

    def build_sampler(self, node: Node, _: Any) -> Sampler:
        """A sampler, from a number or from `sampler_type` and `sampler_parameters`."""
        if not isinstance(node.value, dict):
            return Sampler(value=self.build_number(node, float))

        self.check_keys(node, SAMPLER_KEYS)
        type_node = node.get("sampler_type")
        sampler_type = self.build_option(type_node, SamplerType)
        parameters = node.get("sampler_parameters")
        self.check_keys(parameters, SAMPLER_PARAMETERS[sampler_type])

        # The class holds the type and the parameters side by side.
        fields = self.entries(parameters) | {"sampler_type": type_node}
        return self.build_attrs(parameters.with_value(fields), Sampler)

    def build_curriculum(self, node: Node, _: Any) -> Curriculum:
        """A parameter's lessons. A number or a sampler is one lesson, named after the parameter."""
        if isinstance(node.value, dict):
            if "curriculum" in node.value:
                self.check_keys(node, ("curriculum",))
                return self._build_lessons(node.get("curriculum"))
            # "curriculum" is listed so that a misspelling of it gets the right suggestion.
            self.check_keys(node, ("curriculum", *SAMPLER_KEYS))

        name = str(node.keys[-1]) if node.keys else ""
        return (Lesson(name=name, value=self.build_sampler(node, Sampler)),)

    def _build_lessons(self, node: Node) -> Curriculum:
        lessons = node.value
        if not isinstance(lessons, list) or not lessons:
            self.refuse(node, "expected a list of one or more lessons, each starting with a dash.")

        for lesson in lessons[:-1]:
            if isinstance(lesson.value, dict) and lesson.get("completion_criteria").value is None:
                self.add_problem(lesson, "every lesson but the last needs completion_criteria.")
        last_criteria = lessons[-1].get("completion_criteria")
        if last_criteria.value is not None:
            self.warn(last_criteria, "has no effect on the last lesson.")

        return tuple(self.gather(partial(self.build_attrs, lesson, Lesson) for lesson in lessons))


def _without_removed_signals(behavior: Node, defaults: Node) -> Node:
    """Drop each inherited reward signal that the behavior sets to null."""
    signals = behavior.get("reward_signals")
    inherited = defaults.get("reward_signals")
    if not isinstance(signals.value, dict) or not isinstance(inherited.value, dict):
        return behavior
    nulls = [name for name, signal in signals.value.items() if signal.value is None]
    removed = [name for name in nulls if name in inherited.value]
    return behavior.with_child("reward_signals", signals.without(*removed))


def _completion_criteria(parameters: Node) -> list[Node]:
    """The criteria of every lesson that can end. The tree is unchecked, and may have any shape."""
    if not isinstance(parameters.value, dict):
        return []
    criteria = []
    for parameter in parameters.value.values():
        lessons = parameter.get("curriculum").value
        if isinstance(lessons, list):
            criteria += [lesson.get("completion_criteria") for lesson in lessons[:-1]]
    return criteria


def _changed_keys(settings: Any, defaults: Any) -> list[str]:
    """The fields in which two instances of one settings class differ."""
    values = attrs.asdict(settings, recurse=False)
    return [key for key, value in values.items() if value != getattr(defaults, key)]
