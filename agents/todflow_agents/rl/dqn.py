"""Double DQN with masking, over the act sets in the logs. SB3's DQN cannot mask."""

import copy
from collections import deque
from collections.abc import Callable
from statistics import fmean
from typing import Self

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn
from torch.nn import functional

from todflow_agents.config import TrainConfig
from todflow_agents.protocol import Percept
from todflow_agents.rl.distribution import N_MOVES
from todflow_agents.rl.network import N_SUMMARY, SlotNetwork, perceptron
from todflow_agents.rl.policy import PolicyAgent
from todflow_agents.rl.signals import EarlyCosts
from todflow_env.batch import DialogueBatch
from todflow_env.discrete import logged_act_sets, set_masks
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError

ADVANTAGE_SCALE = 0.1  # an act is worth a few hundredths of an episode's return


class QNetwork(SlotNetwork):
    """A set's value is the state's value plus an advantage for each of its acts, so a rare set learns from the rest."""

    sets: Tensor

    def __init__(self, width: int, slot_width: int, sets: Tensor) -> None:
        super().__init__(width, slot_width)
        self.value = nn.Sequential(perceptron(N_SUMMARY, width), nn.Linear(width, 1))
        self.register_buffer("sets", sets.float())

    def q_values(self, observations: Tensor, masks: Array) -> Tensor:
        """(batch, sets), with minus infinity for the sets that are masked."""
        advantages, summary = self(observations)
        values = self.value(summary) + ADVANTAGE_SCALE * advantages[:, :-N_MOVES] @ self.sets.T
        return values.masked_fill(~torch.from_numpy(set_masks(self.sets.numpy(), masks)), -torch.inf)

    def q_value(self, observations: Tensor, chosen: Tensor) -> Tensor:
        advantages, summary = self(observations)
        return self.value(summary)[:, 0] + ADVANTAGE_SCALE * (advantages[:, :-N_MOVES] * self.sets[chosen]).sum(dim=1)


class QAgent(PolicyAgent):
    network: QNetwork

    @classmethod
    def blank(cls, tensors: dict[str, Tensor], width: int, slot_width: int) -> Self:
        return cls(QNetwork(width, slot_width, tensors["sets"]))

    def act(self, percept: Percept) -> Array:
        return self.candidates(percept, 1)[:, 0]

    @torch.no_grad()
    def candidates(self, percept: Percept, k: int) -> Array:
        if percept.masks.shape[1] != self.network.sets.shape[1]:
            raise InputError("this DQN agent's act sets are those of another corpus")
        values = self.network.q_values(torch.from_numpy(percept.observations), percept.masks)
        return self.network.sets[values.topk(k).indices].numpy() > 0


class DQN:
    def __init__(self, batch: DialogueBatch, config: TrainConfig, logger: Logger) -> None:
        torch.manual_seed(config.seed)
        self.config, self.seed, self.logger = config.dqn, config.seed, logger
        batch.set_discount(self.config.gamma)
        self.env, self.sets = EarlyCosts(batch), logged_act_sets(batch)
        self.agent = QAgent(QNetwork(config.network.width, config.network.slot_width, torch.from_numpy(self.sets)))
        self.network: nn.Module = self.agent.network
        self.optimiser: torch.optim.Optimizer = torch.optim.Adam(
            self.network.parameters(), self.config.learning_rate, fused=True
        )
        # A ring of whole vector steps, so that a transition's next state is the entry after it.
        shape = max(self.config.buffer_size // batch.n, 2), batch.n
        self.observations = np.zeros((*shape, batch.n_features), np.float16)
        self.masks = np.zeros((*shape, batch.n_actions), np.int8)
        self.chosen, self.rewards, self.ended = (np.zeros(shape, kind) for kind in (np.int64, np.float32, bool))

    def learn(self, done: int, total: int, report: Callable[[int], None]) -> int:
        config, env, network = self.config, self.env, self.agent.network
        rng, target, successes = (
            np.random.default_rng([self.seed, done]),
            copy.deepcopy(network),
            deque[bool](maxlen=1000),
        )
        env.seed((self.seed + done) % 2**31)
        observations, length = env.reset(), len(self.chosen)
        for tick, steps in enumerate(range(done, total, env.num_envs)):
            if tick % config.target_interval == 0:
                target.load_state_dict(network.state_dict())
                self.logger.record("rollout/success_rate", fmean(successes or [0]))
                self.logger.dump(steps)
                report(steps)
            at, env.progress = tick % length, steps / total
            self.observations[at], self.masks[at] = observations, env.masks
            exploration = max(1 - steps / (config.exploration_share * total), config.final_exploration)
            self.chosen[at] = self._choose(observations, exploration, rng)
            following, self.rewards[at], self.ended[at], infos = env.step(self.sets[self.chosen[at]])
            observations = np.asarray(following)
            successes.extend(info["is_success"] for info in infos if info)
            self.optimiser.param_groups[0]["lr"] = config.learning_rate * (1 - 0.9 * steps / total)
            if tick:
                ticks = (tick - rng.integers(1, min(tick + 1, length), config.batch_size)) % length
                self._update(target, ticks, rng.integers(env.num_envs, size=config.batch_size))
        return done + len(range(done, total, env.num_envs)) * env.num_envs

    @torch.no_grad()
    def _choose(self, observations: Array, exploration: float, rng: np.random.Generator) -> Array:
        values = self.agent.network.q_values(torch.from_numpy(observations), self.env.masks).numpy()
        exploring = np.flatnonzero(rng.random(len(values)) < exploration)
        values[exploring] = rng.random(values[exploring].shape, np.float32) * np.isfinite(values[exploring])
        return values.argmax(axis=1)

    def _update(self, target: QNetwork, ticks: Array, rows: Array) -> None:
        network, following = self.agent.network, (ticks + 1) % len(self.chosen)
        before, after = (torch.from_numpy(self.observations[when, rows]).float() for when in (ticks, following))
        with torch.no_grad():
            future = target.q_value(after, network.q_values(after, self.masks[following, rows]).argmax(dim=1))
            wanted = self.rewards[ticks, rows] + self.config.gamma * ~self.ended[ticks, rows] * future.numpy()
        found = network.q_value(before, torch.from_numpy(self.chosen[ticks, rows]))
        loss = functional.mse_loss(found, torch.from_numpy(wanted).float())
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        self.logger.record("train/loss", loss.item())
