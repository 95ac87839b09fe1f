"""What agents lived through, as arrays, and the returns that follow from it. No torch here."""

from sparring.experience.groups import Groups
from sparring.experience.replay import Replay
from sparring.experience.returns import advantages, discounted_sums
from sparring.experience.rollout import Recorder, Rollout

__all__ = ["Groups", "Recorder", "Replay", "Rollout", "advantages", "discounted_sums"]
