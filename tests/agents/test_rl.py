import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.evaluation import evaluate_policy
from stable_baselines3 import PPO
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from todflow_agents import evaluate, summarise
from todflow_agents.config import TrainConfig
from todflow_agents.protocol import Memoryless
from todflow_agents.rl.config import PPOConfig
from todflow_agents.rl.distribution import N_MOVES, ActSets
from todflow_agents.rl.network import SlotNetwork
from todflow_agents.rl.policy import SlotPolicy
from todflow_agents.rl.signals import EarlyCosts, PrivilegedView
from todflow_agents.rl.vec_env import DialogueVecEnv
from todflow_agents.runs import Run
from todflow_agents.training import train
from todflow_env.batch import FREE, ON, DialogueBatch, interleave
from todflow_env.config import EnvConfig, Shaping
from todflow_sim.acts import action_names
from todflow_sim.engine.statuses import N_GLOBAL_FEATURES, N_SLOT_FEATURES
from todflow_sim.errors import InputError
from todflow_sim.policy import rule_policy

DEMO = "todflow_env:TODFlow/Demo-v0"


def test_act_sets_are_drawn_as_often_as_their_likelihood_says_and_keep_to_the_mask():
    torch.manual_seed(0)
    names, n = action_names(2), 200_000
    mask = np.zeros(len(names), np.int8)
    mask[[names.index(name) for name in ("request(slot0)", "confirm(slot0)", "confirm(slot1)", "search", "greet")]] = (
        FREE
    )
    mask[names.index("offer(slot1)")] = ON
    distribution = ActSets().proba_distribution(torch.randn(len(names) + N_MOVES).repeat(n, 1))
    distribution.apply_masking(interleave(np.tile(mask, (n, 1))))
    actions = distribution.sample()
    drawn, first, counts = np.unique(actions.numpy() @ 2.0 ** np.arange(len(names)), True, return_counts=True)
    assert (actions.numpy()[:, mask != FREE] == mask[mask != FREE]).all()
    assert (
        len(drawn) == (1 + 1 + 3 + 1) * 2
    )  # no move, a request, some confirmations or a search; with or without a greeting
    assert distribution.log_prob(actions).exp()[first].numpy() == pytest.approx(counts / n, abs=0.005)
    assert distribution.marginals()[0].sigmoid().numpy() == pytest.approx(actions.mean(dim=0).numpy(), abs=0.005)


@torch.no_grad()
def test_swapping_two_slots_swaps_their_acts():
    network, slots, rest = SlotNetwork(16, 8), torch.rand(1, 3, N_SLOT_FEATURES), torch.rand(1, N_GLOBAL_FEATURES)
    plain, swapped = (
        network(torch.cat([slots[:, order].flatten(1), rest], 1))[0][0] for order in ([0, 1, 2], [1, 0, 2])
    )
    assert torch.allclose(torch.cat([plain[4:8], plain[:4], plain[8:]]), swapped, atol=1e-6)


@torch.no_grad()
def test_only_the_critic_reads_the_privileged_numbers():
    env = PrivilegedView(DialogueBatch(EnvConfig(noise=0.3), 32))
    policy = SlotPolicy(env.observation_space, env.action_space, lambda _: 0.0, n_privileged=env.N_PRIVILEGED)
    observations = torch.from_numpy(env.reset())
    blind = torch.cat([observations[:, : env.batch.n_features], torch.zeros(32, env.N_PRIVILEGED)], dim=1)
    (logits, latent), (blind_logits, blind_latent) = map(policy.mlp_extractor, (observations, blind))
    assert torch.equal(logits, blind_logits)
    assert not torch.allclose(latent, blind_latent)


def test_early_costs_move_reward_but_keep_each_episodes_total():
    env, rng = EarlyCosts(DialogueBatch(EnvConfig(mask="none"), 128)), np.random.default_rng(0)
    env.seed(0)
    observations, totals, n_early = env.reset(), np.zeros(128), 0
    for _ in range(100):
        actions = rule_policy(observations)
        observations, rewards, ended, infos = env.step(actions ^ (rng.random(actions.shape) < 0.01))
        totals += rewards
        n_early += (rewards[~ended] < 0).sum()
        assert totals[ended] == pytest.approx([info["episode"]["r"] for info in infos if info], abs=1e-5)
        totals[ended] = 0
    assert n_early > 1000


def test_the_penalty_for_violations_fades_out_in_the_first_half_of_a_run():
    def first_rewards(progress):
        env = EarlyCosts(DialogueBatch(EnvConfig(mask="none", shaping=Shaping(potential=0)), 64))
        env.seed(0)
        env.reset()
        env.progress = progress
        return env.step(np.random.default_rng(0).random((64, env.batch.n_actions)) < 0.1)[1]

    assert first_rewards(0).std() > 0.005
    assert first_rewards(0.25) == pytest.approx(first_rewards(0) / 2, abs=1e-6)
    assert not first_rewards(0.5).any()


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    return folder, train(TrainConfig(noise=0.2, steps=200_000, checks=2), folder)


def test_ppo_learns_what_the_mask_leaves_open(run):
    folder, results = run
    trained, eager = (summarise(evaluate(agent, 2000, noise=0.2))["return"] for agent in (folder, "eager"))
    assert trained > eager + 0.1
    assert results["curve"][-1]["return"] > results["curve"][0]["return"] + 0.1


def test_ppo_learns_with_no_graph_at_all(tmp_path):
    results = train(TrainConfig(mask="none", shaping=0, services=("sights",), steps=200_000, checks=1), tmp_path)
    assert results["curve"][0]["return"] < 0.5 < 0.8 < results["return"]


def test_a_run_reloads_with_its_own_world_and_mask(run):
    folder, results = run
    assert summarise(evaluate(folder))["return"] == results["return"]
    with pytest.raises(InputError, match="already exists"):
        train(TrainConfig(steps=1), folder)


def test_tensorboard_has_the_results_the_speed_the_settings_and_dialogues(run):
    events = EventAccumulator(str(run[0])).Reload()
    tags = events.Tags()
    assert events.Scalars("heldout/success")[-1].value == pytest.approx(run[1]["success"])
    assert {"time/fps", "tune/return", "heldout/violations", "heldout_services/sights"} <= set(tags["scalars"])
    assert any(tag.startswith("heldout_failures/") for tag in tags["scalars"])
    assert any(tag.startswith("graph/") for tag in tags["images"])
    assert b"user: [" in events.Tensors("heldout_dialogues/0/text_summary")[0].tensor_proto.string_val[0]
    assert events.PluginTagToContent("hparams")


def test_a_seed_repeats_a_training_run(tmp_path):
    def weights(name, seed):
        train(TrainConfig(noise=0.2, steps=2048, seed=seed, checks=0, ppo=PPOConfig(n_envs=64)), tmp_path / name)
        return (tmp_path / name / "weights.safetensors").read_bytes()

    assert weights("a", 1) == weights("b", 1) != weights("c", 2)


class Stock(Memoryless):
    def __init__(self, model):
        self.model = model

    def act(self, percept):
        return self.model.predict(percept.observations, deterministic=True)[0]


def test_stock_ppo_learns_under_the_default_reward():
    model = PPO(
        "MlpPolicy", DialogueVecEnv(64, noise=0.2), n_steps=32, batch_size=512, n_epochs=4, learning_rate=1e-3, seed=0
    )
    before = summarise(evaluate(Stock(model), 1000, noise=0.2))["return"]
    assert summarise(evaluate(Stock(model.learn(120_000)), 1000, noise=0.2))["return"] > before + 0.05


@pytest.mark.parametrize(
    "make", [lambda: gymnasium.make(DEMO, mask="advise"), lambda: DialogueVecEnv(4, mask="advise")]
)
def test_stock_maskable_ppo_keeps_to_the_mask(make):
    model = MaskablePPO("MlpPolicy", make(), n_steps=32, batch_size=32, n_epochs=1, seed=0).learn(64)
    # Nothing enforces the mask here, and an untrained policy without it hardly ever succeeds.
    assert evaluate_policy(model, model.get_env(), 12, deterministic=False)[0] > 0.5


@pytest.mark.parametrize("agent", ["a2c", "dqn", "ppo-warm"])
def test_the_other_learners_learn_and_reload(agent, tmp_path):
    results = train(TrainConfig(agent=agent, mask="none", services=("sights",), steps=80_000, checks=1), tmp_path)
    assert results["return"] > 0.6
    assert summarise(evaluate(tmp_path))["return"] == results["return"]


@pytest.mark.parametrize("agent", ["ppo", "dqn"])
def test_an_interrupted_run_goes_on_where_it_stopped(agent, tmp_path):
    def interrupt(steps, total, check):
        if steps >= 12_000:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(TrainConfig(agent=agent, noise=0.2, steps=24_000, checks=3), tmp_path, interrupt)
    stopped, seen = summarise(evaluate(tmp_path, 1000, split="tune"))["return"], []

    def watch(steps, total, check):
        seen.append((steps, Run.open(tmp_path).config.steps))

    results = train(Run.open(tmp_path).config, tmp_path, watch, resume=True)
    assert 12_000 <= seen[0][0] < 17_000
    assert 24_000 <= results["steps"] < 29_000
    steps = [point["steps"] for point in results["curve"]]
    assert (steps[0], steps[-1], steps) == (0, results["steps"], sorted(set(steps)))
    assert results["curve"][-1]["return"] > stopped - 0.1
    assert not (tmp_path / "checkpoint.safetensors").exists()
    with pytest.raises(InputError, match="has finished"):
        train(Run.open(tmp_path).config, tmp_path, resume=True)
