"""One observation in and one action out, for a policy that is used without its env."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from sparring.envs.spaces.actions import decoder_for
from sparring.envs.spaces.game_objects import unpack_game
from sparring.envs.spaces.masks import allows_no_action, flat_mask
from sparring.envs.spaces.native import NATIVE_VERSION, native_of
from sparring.envs.spaces.observations import ObservationBuffer, follow_path
from sparring.envs.spaces.openspiel_states import unpack_position
from sparring.errors import CheckpointError, InputError
from sparring.specs import Actions, BehaviorSpec, Observations


class Codec:
    """Translates between an env's own values and a batch of one. `codec_for` builds it.

    Args:
        spec: The behavior whose observations and actions are translated.
        native: The description of the env's own spaces.

    Attributes:
        spec: The behavior whose observations and actions are translated.
    """

    def __init__(self, spec: BehaviorSpec, native: Mapping[str, Any]) -> None:
        self.spec = spec
        self._native = native
        self._decode = decoder_for(native["action"])

    def encode(self, observation: Any, mask: Any = None) -> tuple[Observations, np.ndarray | None]:
        """Turn one observation into the arrays that a policy takes.

        Args:
            observation: An observation as the env gives it.
            mask: The allowed choices, as one array or nested as the action space is. It is used
                in place of a mask in the observation.

        Returns:
            One array `[1, *shape]` for each `ObservationSpec`, and a bool mask `[1, choices]`.
                The mask is None if there is none.

        Raises:
            InputError: The observation or the mask does not fit the spec, the observation holds
                NaN or infinity, or the mask allows no action.
        """
        buffer = ObservationBuffer(self.spec.observations, self._native["observations"], 1)
        try:
            observation, mask = self._unpack(observation, mask)
            buffer.put(0, observation)
            obs = buffer.take(1)
            if mask is not None:
                mask = flat_mask(mask, self.spec.actions, self._native["action"])
                mask = mask.astype(bool)[None]
        except (ValueError, TypeError) as error:
            raise InputError(f"The observation does not fit this agent: {error}.") from error

        if not all(np.isfinite(part).all() for part in obs):
            raise InputError("The observation holds NaN or infinity.")
        if mask is None or not mask.size:
            return obs, None
        if allows_no_action(mask, self.spec.actions)[0]:
            raise InputError("The action mask allows no action. Is it this agent's turn?")
        return obs, mask

    def decode(self, actions: Actions) -> Any:
        """Turn a policy's action into one that the env takes.

        Args:
            actions: A batch of actions, of which only the first row counts.

        Returns:
            That action in the form of the env's action space, scaled to its bounds.
        """
        return self._decode(actions)[0]

    def _unpack(self, observation: Any, mask: Any) -> tuple[Any, Any]:
        """Return the value that the leaves' paths start from, and the mask."""
        mask_path = self._native["mask"]
        if mask_path is None:
            return observation, mask

        paths = [list(leaf["path"]) for leaf in self._native["observations"]]
        if not isinstance(observation, Mapping) and paths == [["observation"]]:
            # The caller has taken a PettingZoo board out of its dict.
            return {"observation": observation}, mask

        if mask is None:
            mask = follow_path(observation, mask_path)
        return observation, mask


class _ArrayCodec(Codec):
    """For envs that describe no spaces. It takes an array, or a list with one for each spec."""

    def _unpack(self, observation: Any, mask: Any) -> tuple[Any, Any]:
        specs = self.spec.observations
        has_one_per_spec = isinstance(observation, list | tuple) and len(observation) == len(specs)
        if len(specs) == 1:
            is_wrapped = has_one_per_spec and np.shape(observation[0]) == specs[0].shape
            arrays = observation if is_wrapped else [observation]
            return arrays, mask

        if not has_one_per_spec:
            shapes = [list(spec.shape) for spec in specs]
            raise ValueError(f"it must be a list of arrays with the shapes {shapes}")
        return observation, mask


class _OpenSpielCodec(Codec):
    """Takes a state or a tensor, alone or paired with the player's number."""

    def _unpack(self, observation: Any, mask: Any) -> tuple[Any, Any]:
        return unpack_position(observation, mask, self._native)


class _GameCodec(Codec):
    """Takes a plain class's object, or its array alone or paired with the player's number."""

    def _unpack(self, observation: Any, mask: Any) -> tuple[Any, Any]:
        return unpack_game(observation, mask, self.spec)


def codec_for(spec: BehaviorSpec) -> Codec:
    """Build the translator between an env's own values and a batch of one.

    The codec has two methods. `encode(observation, mask=None)` returns one array `[1, *shape]` for
    each observation, and a mask `[1, choices]` or None. `decode(actions)` returns the first row of
    `actions` as the env takes it.

    Args:
        spec: The behavior's spec. If its `native` is None, an observation is an array, or a list
            with one for each `ObservationSpec`. An action is then an array, or the pair
            `(continuous, discrete)` if the behavior has both.

    Returns:
        The codec, which needs neither the env nor its spaces.

    Raises:
        CheckpointError: The spec describes its spaces in a format that this version cannot read.
    """
    if spec.native is None:
        return _ArrayCodec(spec, native_of(spec))

    version = spec.native.get("version")
    if version != NATIVE_VERSION:
        raise CheckpointError(
            f"This agent describes its spaces in format {version}, and this version of Sparring "
            f"reads format {NATIVE_VERSION}. Upgrade Sparring."
        )
    if "openspiel" in spec.native:
        return _OpenSpielCodec(spec, spec.native)
    if "game" in spec.native:
        return _GameCodec(spec, spec.native)
    return Codec(spec, spec.native)
