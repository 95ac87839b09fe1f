import numpy as np
import pytest

from sparring.errors import InputError
from sparring.nn import Policy
from sparring.specs import ActionSpec, BehaviorSpec, ObservationSpec


def test_continuous_actions_have_no_probabilities(network):
    spec = BehaviorSpec([ObservationSpec("place", (2,))], ActionSpec(continuous=1))
    with pytest.raises(InputError, match="actions are continuous"):
        Policy(spec, network()).probabilities((np.zeros((1, 2), np.float32),), None)
