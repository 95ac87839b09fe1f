"""Plays OpenSpiel games, with chance, simultaneous moves and hidden information."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import attrs

from sparring.builtin.environments import OpenSpielSettings
from sparring.config import Sampler
from sparring.envs.base.arenas import ArenaEnv, Shard
from sparring.envs.base.roles import assign_roles
from sparring.envs.base.tensor_rows import TensorRows
from sparring.envs.openspiel.lookup import load_game
from sparring.envs.openspiel.sampling import StateFactory
from sparring.envs.openspiel.simulator import OpenSpielSimulator, why_unsearchable
from sparring.envs.openspiel.symmetries import symmetries_of
from sparring.envs.openspiel.tensors import TensorReader, choose_tensor, describe_game
from sparring.envs.protocol import DECIDING, TERMINATED
from sparring.envs.spaces.numbers import shown
from sparring.errors import EnvError, TrainerConfigError
from sparring.games.simulator import SEVERAL_BEHAVIORS, Simulator, unsearchable_error

# What `current_player` gives in place of a player.
_CHANCE = -1
_TERMINAL = -4

# Chance is drawn with Knuth's 64-bit linear congruential generator, because seeding a library's
# generator costs as much as a hand of poker.
_MULTIPLIER = 6364136223846793005
_INCREMENT = 1442695040888963407
_MODULUS = 2**64


class OpenSpielEnv(ArenaEnv):
    """Copies of an OpenSpiel game: one state for each arena, and one slot for each player.

    Attributes:
        game: OpenSpiel's own game object.
    """

    _rows_class = TensorRows

    def __init__(
        self, factory: Callable[..., Any] | None, settings: OpenSpielSettings, shard: Shard
    ) -> None:
        self.game = load_game(settings.id, settings.args, factory)
        game_type = self.game.get_type()
        tensor_name = choose_tensor(game_type, settings)
        try:
            self._reader = TensorReader(self.game, tensor_name)
        except RuntimeError as error:
            raise TrainerConfigError(
                f"environment.id: {settings.id!r} gives no {tensor_name} tensor: {error}"
            ) from error
        spec = describe_game(self.game, self._reader, settings)

        names = [f"player_{player}" for player in range(self.game.num_players())]
        spaces = dict.fromkeys(names)  # All players have the same spaces.
        roles = assign_roles(spaces, settings.agents, rivals=game_type.utility.name != "IDENTICAL")
        behaviors = dict.fromkeys(role.behavior for role in roles)
        self._obstacle = why_unsearchable(self.game) if len(behaviors) == 1 else SEVERAL_BEHAVIORS
        if self._obstacle is None:
            spec = attrs.evolve(spec, players=len(roles))
        super().__init__(roles, dict.fromkeys(behaviors, spec), shard)

        self._sampled_states = StateFactory(self.game)
        self._has_early_rewards = game_type.reward_model.name != "TERMINAL"
        self._is_simultaneous = game_type.dynamics.name == "SIMULTANEOUS"
        # OpenSpiel's own games are trusted, since checking a chance move costs as much as a draw.
        self._checks_chance = type(self.game).__module__ != "pyspiel"
        self._states: list[Any] = [None] * self.copies
        # By arena: the state of its generator, or None until the episode's first chance move.
        self._generators: list[int | None] = [None] * self.copies

    def simulator(self) -> Simulator:
        if self._obstacle is not None:
            raise unsearchable_error(self.game.get_type().short_name, self._obstacle)
        (spec,) = self.specs.values()
        return OpenSpielSimulator(spec, symmetries_of(self.game, spec))

    def set_parameters(self, values: Mapping[str, Sampler]) -> None:
        if values:
            name = next(iter(values))
            raise TrainerConfigError(
                f"environment_parameters.{name}: an OpenSpiel game cannot change during a run. "
                "Set its parameters under environment.args."
            )

    def native_view(self, slot: int) -> Any:
        """Return a copy of the state. At a simultaneous move, pair it with the player."""
        arena, player = divmod(int(slot), self._agents_per_arena)
        state = self._states[arena].clone()
        return (state, player) if state.is_simultaneous_node() else state

    def render(self, arena: int) -> str:
        return str(self._states[arena])

    def close(self) -> None:
        self._states = [None] * self.copies

    def _begin(self, arena: int) -> None:
        if self._sampled_states.needs_seed:
            state = self._sampled_states.new_state(self._episode_seed(arena))
        else:
            state = self.game.new_initial_state()
        self._states[arena] = state
        self._generators[arena] = None
        self._advance(arena, state)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        moves = zip(slots, actions, strict=True)
        if self._is_simultaneous:
            self._play_simultaneous(moves)
        else:
            self._play_sequential(moves)

    def _play_sequential(self, moves: Iterable[tuple[int, int]]) -> None:
        # This loop runs for every sample, so it looks its attributes up beforehand.
        size = self._agents_per_arena
        states = self._states
        reader = self._reader
        rows = self._deciding_rows_by_slot
        playing = self._playing
        advance = self._advance
        pays_only_at_end = not self._has_early_rewards

        for slot, action in moves:
            arena = slot // size
            state = states[arena]
            state.apply_action(action)
            player = state.current_player()
            if player >= 0 and pays_only_at_end:
                # After most moves there is nothing to draw or to pay, and this is all that
                # `_advance` and `_request_decision` would do.
                next_slot = arena * size + player
                reader.set_from(state, player)
                rows[next_slot].add(next_slot, reader.tensor, state.legal_actions(), 0.0, DECIDING)
                playing[next_slot] = True
            else:
                advance(arena, state)

    def _play_simultaneous(self, moves: Iterable[tuple[int, int]]) -> None:
        size = self._agents_per_arena
        for arena, arena_moves in itertools.groupby(moves, key=lambda move: move[0] // size):
            state = self._states[arena]
            chosen = {slot % size: action for slot, action in arena_moves}
            if state.is_simultaneous_node():
                # OpenSpiel ignores the entry of a player without a legal action.
                state.apply_actions([chosen.get(player, 0) for player in range(size)])
            else:
                state.apply_action(*chosen.values())
            self._advance(arena, state)

    def _advance(self, arena: int, state: Any) -> None:
        """Play the chance moves and pay the rewards. Then ask whoever is next, or end the game."""
        first_slot = arena * self._agents_per_arena
        reader = self._reader

        player = state.current_player()
        while player == _CHANCE:
            state.apply_action(self._draw_outcome(arena, state.chance_outcomes()))
            player = state.current_player()

        if self._has_early_rewards or player == _TERMINAL:
            self._pay_up_to(first_slot, state.returns())

        if player >= 0:
            reader.set_from(state, player)
            self._request_decision(first_slot + player, reader.tensor, state.legal_actions())
        elif player == _TERMINAL:
            info = self._returns_info(state.returns()) if self._requested_info else None
            for seat in range(self._agents_per_arena):
                reader.set_from(state, seat)
                self._end_agent(first_slot + seat, reader.tensor, TERMINATED, info)
            self._end_game(arena)
        else:
            self._request_simultaneous_moves(arena, state)

    def _pay_up_to(self, first_slot: int, returns: Any) -> None:
        if len(returns) != self._agents_per_arena:
            raise EnvError(
                f"The game's returns must be {self._agents_per_arena} numbers, "
                f"one for each player, and are {shown(returns)}."
            )
        for slot, total in enumerate(returns, first_slot):
            if type(total) is not float:
                total = self._read.reward(slot, total)
            self._add_reward(slot, total - self._returns[slot])

    def _request_simultaneous_moves(self, arena: int, state: Any) -> None:
        first_slot = arena * self._agents_per_arena
        anyone_moves = False
        for player in range(self._agents_per_arena):
            legal_actions = state.legal_actions(player)
            if legal_actions:
                self._reader.set_from(state, player)
                self._request_decision(first_slot + player, self._reader.tensor, legal_actions)
                anyone_moves = True
        if not anyone_moves:
            raise EnvError(
                f"No player has a legal action in copy {arena} of the game, though it is not over."
            )

    def _draw_outcome(self, arena: int, outcomes: list[tuple[int, float]]) -> int:
        """Pick one action from pairs of an action and its probability."""
        if self._checks_chance:
            _check_probabilities(outcomes)
        generator = self._generators[arena]
        if generator is None:
            generator = self._episode_seed(arena)
        generator = (generator * _MULTIPLIER + _INCREMENT) % _MODULUS
        self._generators[arena] = generator

        remaining = generator / _MODULUS  # Uniform from 0 to 1.
        for action, probability in outcomes:
            remaining -= probability
            if remaining < 0:
                return action

        # Rounding has left the sum of the probabilities short of 1.
        likeliest, _ = max(outcomes, key=lambda outcome: outcome[1])
        return likeliest


def _check_probabilities(outcomes: list[tuple[int, float]]) -> None:
    chances = [probability for _, probability in outcomes]
    if not (abs(sum(chances) - 1) < 0.001 and min(chances) >= 0):
        raise EnvError(
            "The probabilities of the game's chance_outcomes must add up to 1, "
            f"and are {shown(chances)}."
        )
