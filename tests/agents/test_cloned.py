import numpy as np
import pytest
import torch

from todflow_agents import cloned, evaluate
from todflow_agents.cloned import best_threshold, imitate, load_cloned, logged_examples
from todflow_agents.options import ClonedConfig
from todflow_agents.prediction import Benchmark
from todflow_agents.protocol import Percept
from todflow_agents.rl.distribution import ActSets
from todflow_agents.rl.network import SlotNetwork
from todflow_env.bits import existing, unpack
from todflow_env.config import EnvConfig

SMALL = ClonedConfig(width=48, slot_width=24, epochs=3)


@pytest.fixture(scope="module")
def agent(demo):
    return load_cloned(demo, config=SMALL)


@pytest.fixture(scope="module")
def benchmark(demo):
    return Benchmark(demo, demo.select("heldout"))


def test_it_predicts_held_out_steps_and_plays_without_a_graph(agent, benchmark):
    assert benchmark.predict(agent, EnvConfig(mask="none")).f1 > 0.9
    assert np.mean([episode["success"] for episode in evaluate(agent, 50, mask="none")]) > 0.9


def test_candidates_start_with_its_action_and_keep_to_the_services_slots(agent, benchmark, demo):
    steps = benchmark.steps
    percept = Percept(np.arange(len(steps)), benchmark.observations, benchmark.logged, steps.service)
    candidates = agent.candidates(percept, 10)
    assert (candidates[:, 0] == agent.act(percept)).all()
    assert candidates[:, 0].any(axis=1).all()
    assert len(np.unique(candidates[0], axis=0)) == 10
    assert not (candidates & ~unpack(existing(steps.statuses), demo.n_slots)[:, None]).any()


def test_it_is_trained_once_and_leaves_torchs_generator_alone(agent, demo, monkeypatch):
    monkeypatch.setattr(cloned, "imitate", lambda *_: pytest.fail("trained again"))
    state = torch.get_rng_state()
    again = load_cloned(demo, config=SMALL).network.state_dict()
    assert all(torch.equal(weights, again[name]) for name, weights in agent.network.state_dict().items())
    assert torch.equal(state, torch.get_rng_state())


def test_the_threshold_is_the_best_on_the_tune_split(agent, demo):
    best = best_threshold(agent.network, logged_examples(demo, demo.select("tune")))
    assert agent.network.threshold.item() == pytest.approx(best)


def test_the_ppo_network_can_be_cloned_too(demo):
    torch.manual_seed(0)
    examples, network = logged_examples(demo, demo.select("tune")), SlotNetwork(32, 16)

    def logits(observations, _=None):
        return ActSets().proba_distribution(network(observations)[0]).marginals()

    imitate(network, logits, examples, ClonedConfig(epochs=12))
    assert ((logits(examples.observations) > 0) == examples.actions).all(dim=1).float().mean() > 0.75
