"""Train Unity ML-Agents scenes with Sparring.

Start reading at `plugin.py`, which registers an environment, an exporter and a demonstration
reader. The environment is in `env.py`. It steps one or more players, each of which is a running
Unity build or the Editor, and `player.py` holds the conversation with one of them. The messages of
that conversation are declared in `unity.proto`.
"""
