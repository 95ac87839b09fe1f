"""OpenSpiel games, with chance, simultaneous moves and hidden information."""

import functools
import itertools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from sparring.builtin.environments import OpenSpielSettings
from sparring.envs.base.arenas import Arenas, Share
from sparring.envs.base.construction import import_callable, require
from sparring.envs.base.roster import assign_roles
from sparring.envs.base.rows import Rows, SlotLayout
from sparring.envs.openspiel.games import Observer, describe_game, load_game, tensor_name
from sparring.envs.protocol import DECIDING, TERMINATED, Env, EnvContext
from sparring.envs.spaces.observations import convert
from sparring.envs.workers import spread
from sparring.errors import EnvError, TrainerConfigError
from sparring.specs import BehaviorSpec, Observations

if TYPE_CHECKING:
    from sparring.config import Sampler

_CHANCE, _TERMINAL = -1, -4  # What `current_player` gives in place of a player.


def make_env(settings: OpenSpielSettings, context: EnvContext) -> Env:
    factory = (
        import_callable(settings.id, "environment.id")
        if ":" in settings.id.partition("(")[0]
        else None
    )
    return spread(functools.partial(OpenSpielEnv, factory, settings), settings, context)


class _TensorRows(Rows):
    """Takes a tensor's bytes and the list of legal actions, and leaves all array work to the batch."""

    def __init__(self, spec: BehaviorSpec, slots: SlotLayout) -> None:
        self.spec = spec
        self.slots = slots
        assert spec.native is not None
        self._leaf = spec.native["observations"][0]
        self._seats = np.eye(len(slots.roles), dtype=np.float32)
        self.clear()

    def add(self, slot: int, observation: Any, mask: Any, reward: float, status: int) -> None:
        self._tensors += observation.tobytes()
        self._legal.append(mask)
        self._numbers += (slot, reward, status)
        self.count += 1

    def clear(self) -> None:
        self._tensors = bytearray()
        self._numbers = []
        self.count = 0
        self._legal: list[list[int]] = []

    def _arrays(self, slot: np.ndarray) -> tuple[Observations, np.ndarray | None]:
        tensors = np.frombuffer(self._tensors, np.float32).reshape(self.count, *self._leaf["shape"])
        tensors = convert(self._leaf, tensors) if "axes" in self._leaf else tensors
        obs: Observations = (tensors.reshape(self.count, *self.spec.observations[0].shape),)
        if len(self.spec.observations) > 1:
            obs += (self._seats[slot % len(self._seats)],)
        if self._legal[0] is None:
            return obs, None
        mask = np.zeros((self.count, self.spec.actions.choices), bool)
        rows = np.arange(self.count).repeat(list(map(len, self._legal)))
        mask[rows, np.fromiter(itertools.chain.from_iterable(self._legal), np.int64, len(rows))] = (
            True
        )
        return obs, mask


class OpenSpielEnv(Arenas):
    _rows = _TensorRows

    def __init__(
        self, factory: Callable[..., Any] | None, settings: OpenSpielSettings, share: Share
    ) -> None:
        self.game = game = load_game(settings.id, settings.args, factory)
        kind = game.get_type()
        tensor = tensor_name(kind, settings)
        try:
            self._observer = Observer(game, tensor)
        except RuntimeError as error:
            raise TrainerConfigError(
                f"environment.id: {settings.id!r} gives no {tensor} tensor: {error}"
            ) from error
        spec = describe_game(game, tensor, self._observer, settings)
        shapes = {f"player_{player}": None for player in range(game.num_players())}
        roles = assign_roles(shapes, settings.agents, rivals=kind.utility.name != "IDENTICAL")
        specs = {role.behavior: spec for role in roles}
        super().__init__(roles, specs, share)
        self._pays_early = kind.reward_model.name != "TERMINAL"
        self._simultaneous = kind.dynamics.name == "SIMULTANEOUS"
        self._states: list[Any] = [None] * self.copies
        self._luck: list[int | None] = [
            None
        ] * self.copies  # Each episode's generator, once it has needed one.

    def set_parameters(self, values: Mapping[str, "Sampler"]) -> None:
        if values:
            raise TrainerConfigError(
                f"environment_parameters.{next(iter(values))}: an OpenSpiel game cannot change during a run. "
                "Set its parameters under environment.args."
            )

    def native_view(self, slot: int) -> Any:
        """A copy of the state; at a simultaneous move, that and the player."""
        arena, player = divmod(int(slot), self._size)
        state = self._states[arena].clone()
        return (state, player) if state.is_simultaneous_node() else state

    def render(self, arena: int) -> str:
        return str(self._states[arena])

    def close(self) -> None:
        self._states = [None] * self.copies

    def _begin(self, arena: int) -> None:
        self._states[arena] = state = self.game.new_initial_state()
        self._luck[arena] = None
        self._advance(arena, state)

    def _play(self, slots: list[int], actions: list[Any]) -> None:
        size = self._size
        states = self._states
        advance = self._advance
        moves = zip(slots, actions, strict=True)
        if not self._simultaneous:
            observer = self._observer
            rows = self._deciding_rows
            playing = self._playing
            unpaid = not self._pays_early
            for slot, action in moves:
                arena = slot // size
                state = states[arena]
                state.apply_action(action)
                player = state.current_player()
                if (
                    player >= 0 and unpaid
                ):  # Most moves: `_advance` and `_ask`, with nothing to roll or to pay.
                    slot = arena * size + player
                    observer.set_from(state, player)
                    rows[slot].add(slot, observer.tensor, state.legal_actions(), 0.0, DECIDING)
                    playing[slot] = True
                else:
                    advance(arena, state)
            return
        for arena, own in itertools.groupby(moves, lambda move: move[0] // size):
            state = states[arena]
            chosen = {slot % size: action for slot, action in own}
            if (
                state.is_simultaneous_node()
            ):  # OpenSpiel ignores the entry of a player without a legal action.
                state.apply_actions([chosen.get(player, 0) for player in range(size)])
            else:
                state.apply_action(*chosen.values())
            advance(arena, state)

    def _advance(self, arena: int, state: Any) -> None:
        player = state.current_player()
        first = arena * self._size
        observer = self._observer
        while player == _CHANCE:
            state.apply_action(self._roll(arena, state.chance_outcomes()))
            player = state.current_player()
        if self._pays_early or player == _TERMINAL:
            for slot, total in enumerate(state.returns(), first):
                self._pay(slot, total - self._returns[slot])
        if player >= 0:
            observer.set_from(state, player)
            self._ask(first + player, observer.tensor, state.legal_actions())
        elif player == _TERMINAL:
            for player in range(self._size):
                observer.set_from(state, player)
                self._end(first + player, observer.tensor, TERMINATED)
            self._finish(arena)
        else:
            legal = {
                player: actions
                for player in range(self._size)
                if (actions := state.legal_actions(player))
            }
            if not legal:
                raise EnvError(
                    f"No player has a legal action in copy {arena} of the game, though it is not over."
                )
            for player, actions in legal.items():
                observer.set_from(state, player)
                self._ask(first + player, observer.tensor, actions)

    def _roll(self, arena: int, outcomes: list[tuple[int, float]]) -> int:
        """Draw with Knuth's 64-bit congruential generator: seeding a library's costs as much as a hand of poker."""
        luck = self._luck[arena]
        luck = self._episode_seed(arena) if luck is None else luck
        self._luck[arena] = luck = (luck * 6364136223846793005 + 1442695040888963407) % 2**64
        point = luck / 2**64
        for action, probability in outcomes:
            point -= probability
            if point < 0:
                return action
        return max(outcomes, key=lambda outcome: outcome[1])[0]  # Rounding left the sum short of 1.


def as_policy(agent: Any, game: Any) -> Any:
    """An OpenSpiel Policy with the probabilities of an agent from `sparring.load_agent`.

    For an agent with memory, each question resets that memory and replays the player's earlier decisions.
    """
    require("pyspiel", "as_policy", "sparring[games]")
    from sparring.envs.openspiel.policy import AgentPolicy

    return AgentPolicy(agent, game)
