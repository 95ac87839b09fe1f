"""Hands a trained agent to OpenSpiel's own algorithms. Importing this does not need OpenSpiel."""

from typing import Any

from sparring.importing import require


def as_policy(agent: Any, game: Any) -> Any:
    """Wrap a trained agent as an OpenSpiel `Policy`, for instance to compute its exploitability.

    OpenSpiel asks about states in any order. So if the agent has memory, each question resets that
    memory and replays the player's earlier decisions.

    Args:
        agent: An agent from `sparring.load_agent` that was trained with `type: openspiel`.
        game: The `pyspiel.Game` to play.

    Returns:
        An `open_spiel.python.policy.Policy` for all players, with the agent's probabilities.

    Raises:
        InputError: The agent was not trained on this game.
        TrainerConfigError: OpenSpiel is not installed.
    """
    require("pyspiel", "as_policy", "sparring[games]")
    from sparring.envs.openspiel.agent_policy import AgentPolicy

    return AgentPolicy(agent, game)
