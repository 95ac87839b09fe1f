"""What a user does with a run after training: tournaments, recording, playing and watching.

Each part does the work of one command in `sparring.cli`: `tournament.py`, `record.py`, and the
`play` package. Start reading at `run_tournament`. `entrants.py` builds the players that a command
line names, and `round_robin.py` plays a tournament's matches. Training needs nothing from here.
"""
