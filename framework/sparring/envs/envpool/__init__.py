"""The adapter for EnvPool, whose envs are written in C++ and stepped by its own threads.

Start with `adapter`. `lookup` checks the id and the args, and `pool` makes a pool behave as a
`VectorEnv` that follows its seed. Gymnasium's `vectorized` then plays it, or for Atari, `atari`.
"""
