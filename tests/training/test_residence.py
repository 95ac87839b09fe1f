import copy
from types import SimpleNamespace

import numpy as np
import torch

from sparring.training.residence import Residence


def residence():
    return Residence(SimpleNamespace(obs=()), torch.device("meta"))


def test_a_column_is_uploaded_again_only_once_it_has_changed():
    held = residence()
    advantages = np.zeros(3, np.float32)
    first = held.tensor(advantages)
    assert held.tensor(advantages) is first
    advantages += 1
    assert held.tensor(advantages) is not first


def test_a_column_that_is_gone_leaves_nothing_for_another_at_its_address():
    held = residence()
    for rows in range(1, 5):
        assert held.tensor(np.zeros(rows)).shape == (rows,)
    assert not held._copies


def test_a_copy_of_a_rollout_is_not_on_the_device():
    assert copy.deepcopy(residence()) is None
