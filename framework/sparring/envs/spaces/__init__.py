"""Translation between an env's own observations and actions, and Sparring's batched arrays.

Start with `native`, which defines the plain data that describes an env's spaces. `describe`
writes that description from Gymnasium spaces, with `observation_spaces`, `pictures` and
`action_spaces`. Only these four import Gymnasium. `observations`, `actions` and `masks` follow the
description for whole batches during training, and `codec` for one observation at a time.
"""
