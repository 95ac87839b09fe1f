"""Fixed opponents: players that do not learn, each named by one short text such as `mcts:100`.

Start reading at `build_opponent` in `build.py`, which reads that text. `mcts.py` is the classic
tree search, and `scripted.py` wraps a user's function.
"""

from sparring.selfplay.opponents.build import build_opponent, check_fit, names_function
