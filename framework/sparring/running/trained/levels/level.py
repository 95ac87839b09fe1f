"""What a level is, and the ways to play that lie between full strength and random moves."""

import numbers

import attrs

from sparring.errors import InputError

LEVELS = (1, 2, 3, 4, 5)
FULL_STRENGTH = 5
SIMULATIONS = 200  # For each searched move. With more, a balance has too few games or takes long.

# That of a player who could search, for the moves that it makes without.
GLANCE_TEMPERATURE = 0.5
FLAT_TEMPERATURES = (1.0, 1.4, 2.0, 3.0, 5.0, 10.0)


@attrs.frozen
class Level:
    """A way to play. It errs by not looking ahead, and by taking a move that it likes less.

    Attributes:
        temperature: Without a search, a move is drawn in proportion to the network's probability
            to the power of 1 / `temperature`. With 0 the likeliest is taken.
        search_share: The share of its moves, picked at random, before which it searches.
    """

    temperature: float = attrs.field(validator=[attrs.validators.ge(0), attrs.validators.le(100)])
    search_share: float = attrs.field(
        default=0.0, validator=[attrs.validators.ge(0), attrs.validators.le(1)]
    )


def candidates(searches: bool, mixes: bool) -> list[Level]:
    """Ways to play, from full strength down. Anything between two neighbours is one as well."""
    flat = [Level(temperature) for temperature in FLAT_TEMPERATURES]
    if searches:
        return [Level(GLANCE_TEMPERATURE, share) for share in (1.0, 0.5, 0.0)] + flat
    if mixes:
        return flat
    return [Level(0.0), Level(GLANCE_TEMPERATURE), *flat]


def check_level(level: object) -> None:
    """Raise an `InputError` unless this is the number of a level."""
    is_whole = isinstance(level, numbers.Integral) and not isinstance(level, bool)
    if not is_whole or level not in LEVELS:
        raise InputError(
            f"level must be from 1, a beginner, to {FULL_STRENGTH}, full strength, not {level!r}."
        )
