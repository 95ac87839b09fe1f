"""The adapter for Gymnasium envs.

Start with `adapter`, which builds the env. `lookup` finds what `environment.id` names, and `env`
steps one env object for each copy. With `vectorized: true`, `vectorized` steps the env's own
`VectorEnv` instead. Its parts are the modules whose names begin with `vector_`.
"""
