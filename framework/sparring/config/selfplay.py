"""The `self_play` section."""

import attrs
from attrs.validators import ge, le


@attrs.frozen(kw_only=True)
class SelfPlaySettings:
    save_steps: int = attrs.field(default=20000, validator=ge(1))
    team_change: int = attrs.field(validator=ge(1))
    swap_steps: int = attrs.field(default=2000, validator=ge(1))
    window: int = attrs.field(default=10, validator=ge(1))
    play_against_latest_model_ratio: float = attrs.field(default=0.5, validator=[ge(0), le(1)])
    initial_elo: float = 1200.0

    @team_change.default
    def _five_snapshots(self) -> int:
        return 5 * self.save_steps
