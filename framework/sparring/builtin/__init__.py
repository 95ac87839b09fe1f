"""The names and settings classes of the built-in components.

Each module is an entry point, and registers its components just as a plugin does. The code that
implements a component lives in the package that its target names, so nothing here imports torch.
`writers` is the smallest module to start with. The built-in algorithms register themselves, in
`sparring.algorithms.plugin`.
"""
