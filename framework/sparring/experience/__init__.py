"""What agents saw, did and earned, as NumPy columns, and the returns that follow from it.

Start with `rollout.py`, which defines the columns. `recorder.py` fills them while agents play.
`returns.py` computes advantages for single agents, and `groups.py` computes returns for agents
that cooperate. `replay.py` keeps past rollouts for off-policy learning, and `prioritized.py` and
`hindsight.py` draw from them in other ways. Nothing here imports torch.
"""

from sparring.experience.groups import Groups
from sparring.experience.recorder import Recorder
from sparring.experience.replay import Replay, ReplayContext, Sample
from sparring.experience.returns import advantages, discounted_sums
from sparring.experience.rollout import Rollout

# Public. The other names above are for the core alone.
__all__ = ["Groups", "Replay", "ReplayContext", "Rollout", "Sample", "advantages"]
