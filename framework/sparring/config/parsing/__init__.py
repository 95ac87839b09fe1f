"""From YAML text to checked settings, with messages that name the file, the line and the key.

A config passes these modules in order:

- `reader` turns text into a tree of the `Node`s in `nodes`, which know where they were written.
- `overrides` lays `--set` and the flags over that tree.
- `structure` builds any attrs class from a tree, by the types of its fields.
- `lookalikes` tells `structure` which free-form text, such as `no`, may be meant as another value.
- `sections` adds the rules of our own schema, such as how `default_settings` is inherited.
- `foreign_keys` has the hints that `sections` gives on the keys of Stable-Baselines3.

Start with `nodes`. This package imports `sparring.config.settings`, and never the reverse.
"""
