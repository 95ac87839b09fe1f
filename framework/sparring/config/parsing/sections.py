"""The rules of ML-Agents' schema that types alone do not express."""

import contextlib
import functools
from typing import Any

import attrs

from sparring.config.behavior import (
    EvaluationSettings,
    RewardSignalSettings,
    TrainerSettings,
    check_behavior_name,
)
from sparring.config.network import NetworkSettings
from sparring.config.parameters import SAMPLER_PARAMETERS, Curriculum, Lesson, Sampler, SamplerType
from sparring.config.parsing.nodes import Node, overlay, suggest
from sparring.config.parsing.structure import Refused, Structurer
from sparring.config.run import CheckpointSettings, EngineSettings, EnvSettings, RunConfig
from sparring.errors import TrainerConfigError
from sparring.registry import Registry


class ConfigStructurer(Structurer):
    def __init__(self, registry: Registry) -> None:
        super().__init__(registry)
        self.converter.register_structure_hook(RunConfig, self.run)
        self.converter.register_structure_hook(TrainerSettings, self.trainer)
        self.converter.register_structure_hook(
            RewardSignalSettings, self.reward_signal
        )  # And its subclasses.
        self.converter.register_structure_hook(CheckpointSettings, self.checkpoints)
        self.converter.register_structure_hook(Sampler, self.sampler)
        self.converter.register_structure_hook_func(
            lambda hint: hint == Curriculum, self.curriculum
        )

    def home_of(self, node: Node, key: str) -> str:
        homes = [
            ("behaviors.NAME", TrainerSettings),
            ("behaviors.NAME.network_settings", NetworkSettings),
            ("behaviors.NAME.reward_signals.extrinsic", RewardSignalSettings),
            ("checkpoint_settings", CheckpointSettings),
            *(
                ("behaviors.NAME.hyperparameters", part.settings)
                for part in self.registry
                if part.kind == "trainer"
            ),
        ]
        found = [section for section, cls in homes if key in attrs.fields_dict(cls)]
        found += ["env_settings"] if key == "seed" else []
        inside = (
            found and found[0].rpartition(".")[2] in node.keys[-1:]
        )  # A key of another trainer type, say.
        return f" Did you mean {found[0]}.{key}?" if found and not inside else ""

    def run(self, root: Node, _: Any) -> RunConfig:
        defaults = root.get("default_settings")
        behaviors = root.get("behaviors")
        if isinstance(behaviors.value, dict):
            entries = {
                name: self.inherit(defaults, entry) for name, entry in behaviors.value.items()
            }
            root = root.holding(root.value | {"behaviors": behaviors.holding(entries)})
            for name, entry in entries.items():
                try:
                    check_behavior_name(str(name))
                except TrainerConfigError as error:
                    self.problems.append(entry.say(str(error)))
            if entries and defaults.value is None:
                self.check_curricula(
                    root.get("environment_parameters"), [str(name) for name in entries]
                )
        config = self.record(root, RunConfig)
        if not config.needs_environment or (
            config.environment and config.environment.type != "unity"
        ):
            self.warn_of_unity_keys(root, config)
        for key in () if config.needs_environment else ("environment", "environment_parameters"):
            if getattr(config, key):
                self.problems.append(
                    root.get(key).say(
                        "every behavior listed learns from data. Remove this section."
                    )
                )
        if (
            not config.behaviors
            and config.default_settings
            and not config.default_settings.needs_environment
        ):
            self.refuse(
                defaults, "a trainer that learns from data needs an entry under `behaviors`."
            )
        return config

    def inherit(self, defaults: Node, entry: Node) -> Node:
        """Lay a behavior over what `default_settings` says in writing, so that derived defaults follow the behavior."""
        if not isinstance(defaults.value, dict) or not isinstance(entry.value, dict | None):
            return entry
        inherited = dict(defaults.value)
        own_type = entry.get("trainer_type").value
        if isinstance(own_type, str) and isinstance(defaults.get("hyperparameters").value, dict):
            with contextlib.suppress(
                TrainerConfigError
            ):  # An unknown type is reported when the entry is built.
                known = attrs.fields_dict(self.registry.get("trainer", own_type).settings)
                foreign = [key for key in inherited["hyperparameters"].value if key not in known]
                inherited["hyperparameters"] = inherited["hyperparameters"].without(*foreign)
        merged = overlay(defaults.holding(inherited), entry.holding(entry.value or {}))
        signals = merged.get("reward_signals")
        if isinstance(signals.value, dict) and isinstance(
            offered := defaults.get("reward_signals").value, dict
        ):
            removed = [
                name
                for name in offered
                if name in signals.value and signals.get(name).value is None
            ]
            merged.value["reward_signals"] = signals.without(*removed)
        return merged

    def trainer(self, node: Node, _: Any) -> TrainerSettings:
        entries = dict(self.entries(node))
        if entries.pop("framework", None):
            self.warnings.append(
                node.get("framework").say("has no effect, as PyTorch is the only framework.")
            )
        name = entries.get("trainer_type", node.get("trainer_type").holding("ppo"))
        try:
            component = self.component(name, "trainer")
        except Refused:  # The other sections can still be checked.
            entries |= {"trainer_type": name.holding("?"), "hyperparameters": name.holding(None)}
            self.record(node.holding(entries), TrainerSettings)
            raise
        entries["trainer_type"] = name.holding(component.name)
        settings = self.record(
            node.holding(entries), TrainerSettings, {"hyperparameters": component.settings}
        )
        if not settings.needs_environment:
            self.check_dataset_trainer(node, settings)
        return settings

    def check_dataset_trainer(self, node: Node, settings: TrainerSettings) -> None:
        """Name the keys that concern play. Defaults pass, since a run's stored config spells them all out."""
        reason = f"as the trainer type {settings.trainer_type!r} learns from data"
        for key in ("self_play", "behavioral_cloning"):
            if getattr(settings, key):
                self.problems.append(node.get(key).say(f"cannot be used, {reason}. Remove it."))
        usual = self.record(node.holding({"hyperparameters": node.holding(None)}), TrainerSettings)
        unused = [
            node.get(key)
            for key in ("time_horizon", "reward_signals")
            if getattr(settings, key) and getattr(settings, key) != getattr(usual, key)
        ]
        if settings.evaluation and settings.evaluation.episodes != EvaluationSettings().episodes:
            unused.append(node.get("evaluation").get("episodes"))
        self.warnings += [child.say(f"has no effect, {reason}.") for child in unused]
        read = getattr(settings.hyperparameters, "network_keys", ())
        for key, value in attrs.asdict(settings.network_settings, recurse=False).items():
            if key not in read and value != getattr(usual.network_settings, key):
                advice = f"Of this section, {settings.trainer_type!r} reads {', '.join(read) or 'nothing'}."
                self.warnings.append(
                    node.get("network_settings").get(key).say(f"has no effect. {advice}")
                )

    def reward_signal(self, node: Node, cls: Any) -> RewardSignalSettings:
        settings = self.record(node, cls)
        network = node.get("network_settings")
        if cls is RewardSignalSettings and settings.network_settings != self.build(
            network.holding(None), NetworkSettings
        ):
            self.warnings.append(network.say("has no effect, as this signal has no network."))
        elif settings.network_settings.memory:
            self.warnings.append(network.get("memory").say("has no effect in a reward signal."))
        size = getattr(settings, "encoding_size", None)
        if size is None:
            return settings
        if size < 1:
            self.refuse(node.get("encoding_size"), f"must be >= 1, not {size}.")
        if network.value is None:
            return attrs.evolve(
                settings,
                network_settings=attrs.evolve(settings.network_settings, hidden_units=size),
            )
        if size != settings.network_settings.hidden_units:
            advice = "has no effect beside network_settings. Write network_settings.hidden_units instead."
            self.warnings.append(node.get("encoding_size").say(advice))
        return settings

    def checkpoints(self, node: Node, _: Any) -> CheckpointSettings:
        """Of `resume` and `initialize_from`, the one that overrides the file wins, and otherwise `resume`."""
        settings = self.record(node, CheckpointSettings)
        if not settings.resume or settings.initialize_from is None:
            return settings
        resume = node.get("resume")
        initialize_from = node.get("initialize_from")
        if resume.folder and not initialize_from.folder:
            self.warnings.append(resume.say("has no effect, as --initialize-from was given."))
            return attrs.evolve(settings, resume=False)
        self.warnings.append(initialize_from.say("has no effect, as the run is resumed."))
        return attrs.evolve(settings, initialize_from=None)

    def sampler(self, node: Node, _: Any) -> Sampler:
        if not isinstance(node.value, dict):
            return Sampler(value=self.number(node, float))
        self.check_keys(node, ("sampler_type", "sampler_parameters"))
        kind = node.get("sampler_type")
        parameters = node.get("sampler_parameters")
        self.check_keys(parameters, SAMPLER_PARAMETERS[self.option(kind, SamplerType)])
        return self.record(
            parameters.holding(self.entries(parameters) | {"sampler_type": kind}), Sampler
        )

    def curriculum(self, node: Node, _: Any) -> Curriculum:
        if not isinstance(node.value, dict) or "curriculum" not in node.value:
            if isinstance(node.value, dict):
                self.check_keys(node, ("curriculum", "sampler_type", "sampler_parameters"))
            return (
                Lesson(
                    name=str(node.keys[-1]) if node.keys else "", value=self.sampler(node, Sampler)
                ),
            )
        self.check_keys(node, ("curriculum",))
        lessons = node.get("curriculum")
        if not isinstance(lessons.value, list) or not lessons.value:
            self.refuse(
                lessons, "expected a list of one or more lessons, each starting with a dash."
            )
        for lesson in lessons.value[:-1]:
            if isinstance(lesson.value, dict) and lesson.get("completion_criteria").value is None:
                self.problems.append(
                    lesson.say("every lesson but the last needs completion_criteria.")
                )
        if (unused := lessons.value[-1].get("completion_criteria")).value is not None:
            self.warnings.append(unused.say("has no effect on the last lesson."))
        return tuple(
            self.gather(functools.partial(self.record, lesson, Lesson) for lesson in lessons.value)
        )

    def check_curricula(self, parameters: Node, behaviors: list[str]) -> None:
        for parameter in parameters.value.values() if isinstance(parameters.value, dict) else ():
            lessons = parameter.get("curriculum").value
            for lesson in lessons[:-1] if isinstance(lessons, list) else ():
                name = lesson.get("completion_criteria").get("behavior")
                if isinstance(name.value, str) and name.value not in behaviors:
                    hint = suggest(name.value, behaviors) or f" Listed: {', '.join(behaviors)}."
                    self.problems.append(
                        name.say(f"{name.value!r} is not listed under behaviors.{hint}")
                    )

    def warn_of_unity_keys(self, root: Node, config: RunConfig) -> None:
        instead = {"num_envs": " Set environment.copies or environment.workers instead."}
        for section, usual in (
            ("env_settings", EnvSettings()),
            ("engine_settings", EngineSettings()),
        ):
            for key, value in attrs.asdict(getattr(config, section), recurse=False).items():
                if key != "seed" and value != getattr(usual, key):
                    message = f"has no effect, as it is for Unity environments only.{instead.get(key, '')}"
                    self.warnings.append(root.get(section).get(key).say(message))
