"""Games apart from training, and what they say about an agent's strength.

Start reading at `Referee` in `referee.py`, which decides when to measure and against whom. It plays
matches (`match.py`), and enters their results in a `Table` (`table.py`). From the table come the
ratings (`ratings.py`) and the warnings (`diagnosis.py`). `exploitability.py` gives an exact figure
for small games, and `standings.py` holds all that has been measured in a run.

Nothing here imports the league: the referee knows a trainer only as a `MeasuredTrainer`.
"""
