"""The settings classes: one frozen attrs class for each section of a config.

Start with `RunConfig` in `run`, which holds all the others, and go on to `TrainerSettings` in
`behavior`. A class states its keys, their defaults and what makes a value invalid, and knows
nothing of YAML. The keys of a component, such as an algorithm or a head, are not here but beside
the code that registers it.
"""
