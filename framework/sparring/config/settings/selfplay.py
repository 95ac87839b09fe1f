"""The `self_play` section."""

import attrs
from attrs.validators import ge, le, optional

from sparring.config.settings.choice import Choice, choice_field


@attrs.frozen(kw_only=True)
class SelfPlaySettings:
    """How a behavior learns by playing its own frozen snapshots, and how progress is measured.

    Attributes:
        save_steps: Learner steps between snapshots. The initial policy is the first snapshot.
        team_change: Learner steps until the next team or exploiter learns. By default, five times
            `save_steps`.
        swap_steps: Decisions by this behavior's frozen players between draws of opponents.
        window: How many of the newest snapshots can be drawn.
        play_against_latest_model_ratio: The share of games against the current policy.
        initial_elo: Where the running rating from training games starts.
        matchmaker: The component that says how often each opponent is drawn.
        max_opponents: How many opponents are drawn at once, beside the latest policy.
        opponents: Fixed opponents that join the snapshots in the pool, such as `random`,
            `mcts:100`, a run's folder or `module:function`.
        exploiters: How many further learners play only the main agent, and add their snapshots
            to its pool.
        opening_moves: Each training game opens with 0 to this many random moves, from which
            nobody learns.
        anchors: Fixed opponents to measure against, written like `opponents`. The first is rated
            0. None means `random`, and where a tree search can play, ever stronger ones.
        measure_steps: Steps between measurements. None is a twentieth of `max_steps`.
        measure_games: Games against each opponent in a measurement. 0 plays none, and None
            chooses from 16 to 400 by what the run can afford.
        exploitability: True requires measuring exploitability, and False turns it off. None
            measures it where that is cheap.
    """

    # ML-Agents' keys.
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

    # Measurement.
    anchors: list[str] | None = None
    measure_steps: int | None = attrs.field(default=None, validator=optional(ge(1)))
    measure_games: int | None = attrs.field(default=None, validator=optional(ge(0)))
    exploitability: bool | None = None

    @team_change.default
    def _default_team_change(self) -> int:
        return 5 * self.save_steps

    def __attrs_post_init__(self) -> None:
        only_latest = self.matchmaker.type == "latest" or self.play_against_latest_model_ratio == 1
        if only_latest and (self.opponents or self.exploiters):
            raise ValueError(
                "opponents and exploiters would never be played, since every game is against the "
                "latest policy. Choose a matchmaker other than 'latest' and a "
                "play_against_latest_model_ratio below 1"
            )
        if self.measure_games == 0 and self.anchors:
            raise ValueError("anchors would never be played, since measure_games is 0")
