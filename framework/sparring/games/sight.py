"""All that a game says about a position, in a form that can be compared."""

from typing import NamedTuple

from sparring.games.rules import Playthrough, Rules


class Sight(NamedTuple):
    """All that a game says about one position."""

    returns: list[float] | None
    player: int | None
    legal_actions: list[int]
    views: bytes


def look(rules: Rules, game: Playthrough) -> Sight:
    """Ask the game everything."""
    views = b"".join(game.observe(player).tobytes() for player in range(rules.players))
    returns = game.returns()
    if returns is not None:
        return Sight(returns, None, [], views)
    return Sight(None, game.player(), sorted(set(game.legal_actions())), views)


def difference(found: Sight, expected: Sight) -> str | None:
    """The first of the game's answers that is not as expected."""
    names = ("returns()", "player", "legal_actions()", "observe(player)")
    for name, one, other in zip(names, found, expected, strict=True):
        if one != other:
            return name
    return None
