"""The adapter for PettingZoo games.

Start with `adapter`, which builds the env. `lookup` finds what `environment.id` names. `env` holds
what PettingZoo's two APIs share: `aec` plays turn by turn, and `parallel` moves all agents at once.
`pay` reads their rewards.
"""
