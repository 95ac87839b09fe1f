"""The adapter for games that are plain classes, whose contract `sparring.games.rules` checks.

Start with `adapter`, which builds the env. `env` plays it, and `spec` works out what players see.
"""
