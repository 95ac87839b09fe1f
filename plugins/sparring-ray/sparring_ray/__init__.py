"""Collecting experience and running sweeps on Ray.

`plugin.py` holds the settings. For the collector, start with `collector.py`, which shares each
round among the Ray actors of `actor_pool.py`. Each of those runs the class in `worker.py`. The
sweep launcher in `launcher.py` shares only `connection.py` with them.

Here an "actor" is a Ray actor. What Sparring calls an `Actor`, a policy or an opponent that takes
a seat in a game, is a "player".
"""
