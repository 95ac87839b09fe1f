"""The entry module: settings and names. It imports neither torch nor chess, since every `sparring` command loads it."""

import argparse
from pathlib import Path
from typing import ClassVar, Literal

import attrs
from attrs.validators import ge, gt, lt

import sparring
from sparring.config import Choice, choice_field
from sparring_chess.commands import add_actions


@attrs.frozen(kw_only=True)
class ChessSettings:
    needs_environment: ClassVar[bool] = False
    network_keys: ClassVar[tuple[str, ...]] = ("hidden_units", "num_layers")

    games: Path | list[Path] | None = attrs.field(
        default=None, metadata={"must_exist": True}
    )  # Generated if absent.
    winner_only: bool = False
    min_rating: int = attrs.field(default=0, validator=ge(0))
    held_out: float = attrs.field(default=0.1, validator=[gt(0), lt(1)])
    num_heads: int = attrs.field(default=4, validator=ge(1), metadata={"fixed": True})
    move_head: Choice = choice_field("head", "from_to")
    batch_size: int = attrs.field(default=64, validator=ge(1))
    batches_per_update: int = attrs.field(default=1, validator=ge(1))
    learning_rate: float = attrs.field(default=3e-3, validator=ge(0))
    learning_rate_schedule: Literal["linear", "constant", "inverse_sqrt"] = "inverse_sqrt"
    warmup_steps: int = attrs.field(default=20_000, validator=ge(0))
    label_smoothing: float = attrs.field(default=0.05, validator=[ge(0), lt(1)])

    def __attrs_post_init__(self) -> None:
        if self.games == []:
            raise ValueError("games is an empty list. Name a PGN file or a folder of them")


@sparring.hookimpl
def sparring_register(registry: sparring.Registry) -> None:
    registry.trainer("chess", ChessSettings, "sparring_chess.trainer:ChessTrainer")
    registry.head("from_to", None, "sparring_chess.heads:FromTo")
    registry.head("move_classes", None, "sparring_chess.heads:MoveClasses")


@sparring.hookimpl
def sparring_commands(commands: "argparse._SubParsersAction[argparse.ArgumentParser]") -> None:
    add_actions(commands.add_parser("chess", help="play chess with a trained run"))
