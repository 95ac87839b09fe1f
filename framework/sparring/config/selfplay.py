"""The `self_play` section."""

import attrs
from attrs.validators import ge, le, optional

from sparring.config.choice import Choice, choice_field


@attrs.frozen(kw_only=True)
class SelfPlaySettings:
    save_steps: int = attrs.field(default=20000, validator=ge(1))
    team_change: int = attrs.field(validator=ge(1))
    swap_steps: int = attrs.field(default=2000, validator=ge(1))
    window: int = attrs.field(default=10, validator=ge(1))
    play_against_latest_model_ratio: float = attrs.field(default=0.5, validator=[ge(0), le(1)])
    initial_elo: float = 1200.0

    # The league.
    matchmaker: Choice = choice_field("matchmaker", "window")
    max_opponents: int = attrs.field(default=4, validator=ge(1))
    opponents: list[str] = attrs.field(factory=list)
    exploiters: int = attrs.field(default=0, validator=[ge(0), le(16)])
    opening_moves: int = attrs.field(default=0, validator=ge(0))

    # Measurement. None leaves the choice to what the env allows and what the run can afford.
    anchors: list[str] | None = None
    measure_steps: int | None = attrs.field(default=None, validator=optional(ge(1)))
    measure_games: int | None = attrs.field(default=None, validator=optional(ge(0)))
    exploitability: bool | None = None

    @team_change.default
    def _five_snapshots(self) -> int:
        return 5 * self.save_steps

    def __attrs_post_init__(self) -> None:
        pool_unused = self.matchmaker.type == "latest" or self.play_against_latest_model_ratio == 1
        if pool_unused and (self.opponents or self.exploiters):
            raise ValueError(
                "opponents and exploiters would never be played, since every game is against the latest policy. "
                "Choose a matchmaker other than 'latest' and a play_against_latest_model_ratio below 1"
            )
        if self.measure_games == 0 and self.anchors:
            raise ValueError("anchors would never be played, since measure_games is 0")
