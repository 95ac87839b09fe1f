"""What the built-in adapters share.

Start with `arenas`. Its `ArenaEnv` plays copies of a game, and needs only two methods from an
adapter. It builds on `journaled`, which saves and resumes episodes. `wrapped` extends it for
libraries that have one env object for each copy. The other modules are their parts. Among them,
`answers` and `rows` check what an env returns, and `meter` measures rewards beneath its wrappers.

`lockstep` is the base for one env object that steps all copies with one call. Its own parts are
`action_record`, `batch_answers` and `results`.

To add an adapter, copy one of the folders beside this one. Each has the same three files:

- `adapter.py` has `make_env(settings, context)`, the target that is registered.
- `lookup.py` finds the game that `environment.id` names.
- `env.py` has the subclass of `ArenaEnv` that plays it.

Its settings and its registration go in `sparring.builtin.environments`.
"""
