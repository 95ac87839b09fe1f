"""Starters: configs that suit an env, written after a look at it. `sparring init` prints one.

Start reading at `starter_config` in `compose.py`. `survey.py` plays the env at random and reports
what it saw, and `task.py` says what that means for one behavior. `recipes.py` then chooses its
settings, with the help of `hyperparameters.py` and `budget.py`. `atari.py` has the one case that is
known by its name, and `search.py` the games that can be searched. `hidden.py` has the games in
which `secrets.py` finds something hidden, and goes by `histories.py`. `sides.py` finds out who
opposes whom. `notes.py` turns the choices and their reasons into YAML.
"""
