"""The adapter for a user's own game that steps all its copies with one call.

Start with `adapter`, which builds the game. `game` calls it and checks the form of its answers,
with `tensors` for one that is written in torch. `sights` keeps what each agent sees, and `env`
decides who has to act, sums the rewards and restarts the games that end.
"""
