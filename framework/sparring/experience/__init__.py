"""What agents lived through, as arrays, and the returns that follow from it. No torch here."""

from sparring.experience.groups import Groups
from sparring.experience.replay import Replay
from sparring.experience.returns import advantages, discounted_sums
from sparring.experience.rollout import Recorder, Rollout

# Public. The other names above are for the core alone.
__all__ = ["Groups", "Replay", "Rollout", "advantages"]
