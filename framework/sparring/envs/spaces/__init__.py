"""Translation between an env's own observations and actions, and Sparring's batched arrays.

Start with `native`, which defines the plain data that describes an env's spaces. `describe`
writes that description from Gymnasium spaces. `observations` and `actions` follow it for whole
batches during training, and `codec` for one observation at a time. Only `describe` and its two
halves, `observation_spaces` and `action_spaces`, import Gymnasium.
"""
