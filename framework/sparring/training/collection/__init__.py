"""Playing an env for the trainers, and recording what they learn from.

Start reading at `plan.py`, which has what goes into a round of play and what comes out.
`collector.py` plays the round. It leaves the state of each agent to `slots.py`, and the choice of
who plays in each arena to `seating.py`. `evaluation.py` plays whole games, from which nobody
learns. Nothing here knows of trainers.
"""
