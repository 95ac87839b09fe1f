"""Fuzzing the reader of configs."""

import json
import random
from collections.abc import Iterator
from pathlib import Path

import yaml

from fuzzing.reader import Reader
from fuzzing.trees import change_tree, words_in
from sparring.config import load_config, missing_files, to_plain
from sparring.config.parsing import overrides, sections  # noqa: F401  Early, to be instrumented.
from sparring.discovery import discover

EXAMPLES = Path(__file__).parents[2] / "examples"


class YamlReader(Reader):
    """From a config's bytes to nodes, to settings, and back to the plain data that a run stores."""

    file_name = "config.yaml"
    SYNTAX = """\
%YAML 1.1
---
environment: {type: gymnasium, id: "A\\x42\\u0043\\U00000044", args: {a: [no, 0x1f, .inf, ~]}}
behaviors:
  A: &a {max_steps: !!int 5e5, init_path: ~/a, behavioral_cloning: {demo_path: 'b/'}}
  ? B
  : <<: [*a]
    trainer_type: >-
      sac
...
"""

    def __init__(self) -> None:
        self.registry = discover()
        self.words: list[str] = []

    def read(self, path: Path) -> None:
        config = load_config(path, self.registry)
        list(missing_files(config))
        json.dumps(to_plain(config))

    def seeds(self, scratch: Path) -> Iterator[bytes]:
        for encoding in ("utf-8", "utf-16", "utf-32-be"):
            yield self.SYNTAX.encode(encoding)

        words = set()
        for path in sorted(EXAMPLES.rglob("*.yaml")):
            # With its defaults filled in, a config names the keys that the example leaves out.
            words.update(words_in(to_plain(load_config(path, self.registry))))
            yield yaml.dump(yaml.safe_load(path.read_bytes()), Dumper=yaml.CSafeDumper).encode()
        self.words = sorted(words)

    def change_structure(self, data: bytes, rng: random.Random) -> bytes | None:
        try:
            tree = yaml.load(data, yaml.CBaseLoader)
            change_tree(tree, self.words, rng)
            return yaml.dump(tree, Dumper=yaml.CSafeDumper).replace("'", "").encode()
        except (yaml.YAMLError, ValueError, RecursionError):
            return None
