import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from todflow_env.discrete import DiscreteView, set_masks
from todflow_sim.policy import rule_policy

DEMO = "todflow_env:TODFlow/Demo-v0"


def test_a_set_is_allowed_if_it_keeps_to_the_mask_or_breaks_it_least():
    sets = np.array([[1, 0, 0], [1, 1, 0], [0, 1, 0], [1, 0, 1]], np.int8)
    masks = np.array([[1, 2, 0], [0, 0, 1]], np.int8)
    assert set_masks(sets, masks).tolist() == [[True, True, False, False], [False, False, False, True]]


def test_the_rule_policy_can_play_through_the_view():
    env = DiscreteView(gymnasium.make(DEMO))
    for seed in range(20):
        (observation, info), ended = env.reset(seed=seed), False
        while not ended:
            (action,) = np.flatnonzero((env.sets == rule_policy(observation[None])).all(axis=1))
            assert info["action_mask"][action] == env.action_masks()[action] == 1
            observation, _, ended, _, info = env.step(action)
        assert info["is_success"]


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped", "ignore:.*not having a spec")
def test_the_view_passes_gymnasiums_checker():
    check_env(DiscreteView(gymnasium.make(DEMO)), skip_render_check=True, skip_close_check=True)
