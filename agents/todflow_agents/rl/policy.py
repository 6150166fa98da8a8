"""The slot network as a policy for MaskablePPO, and as an agent."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn

from todflow_agents.protocol import Memoryless, Percept
from todflow_agents.rl.config import NetworkConfig
from todflow_agents.rl.distribution import ActSets, read_masks
from todflow_agents.rl.network import N_SUMMARY, SlotNetwork, perceptron
from todflow_env.batch import FREE, ON
from todflow_sim.engine.records import Array
from todflow_sim.errors import InputError
from todflow_sim.storage import atomic


class _ActorCritic(nn.Module):
    """The last `n_privileged` numbers of an observation go to the critic alone."""

    def __init__(self, width: int, slot_width: int, n_privileged: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = 0, width  # the names that SB3 looks for
        self.actor, self.critic = SlotNetwork(width, slot_width), perceptron(N_SUMMARY + n_privileged, width)
        self.n_privileged = n_privileged

    def forward(self, observations: Tensor, free: Tensor | None = None) -> tuple[Tensor, Tensor]:
        n_shared = observations.shape[1] - self.n_privileged
        parameters, summary = self.actor(observations[:, :n_shared], free)
        return parameters, self.critic(torch.cat([summary, observations[:, n_shared:]], dim=1))

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self(observations)[0]

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self(observations)[1]


class SlotPolicy(MaskableActorCriticPolicy):
    """For MaskablePPO: `MaskablePPO(SlotPolicy, env)`."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = NetworkConfig().width,
        slot_width: int = NetworkConfig().slot_width,
        n_privileged: int = 0,
    ) -> None:
        self.sizes = width, slot_width, n_privileged
        super().__init__(observation_space, action_space, lr_schedule, optimizer_kwargs={"eps": 1e-5, "fused": True})

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = _ActorCritic(*self.sizes)  # type: ignore[assignment]
        self.action_dist = ActSets()

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        # The network has its own heads, which SB3 has just initialised as hidden layers. Each bit should start even.
        # So should the value: early successes are rare, and a random critic's noise would drown them.
        for head in (self.network.slot_acts, self.network.slotless_acts, self.value_net):
            self.init_weights(head, gain=0.01)

    @property
    def network(self) -> SlotNetwork:
        assert isinstance(self.mlp_extractor, _ActorCritic)
        return self.mlp_extractor.actor

    # The stock methods mask the network's output. These two show it the mask first, which saves most of its work.

    def forward(
        self, obs: Tensor, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._consider(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._consider(obs, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def _consider(self, observations: Tensor, masks: Any) -> tuple[ActSets, Tensor]:
        if masks is None:
            parameters, latent = self.mlp_extractor(observations)
            return ActSets().proba_distribution(parameters), self.value_net(latent)
        free, forced = read_masks(masks, observations)
        parameters, latent = self.mlp_extractor(observations, free)
        return ActSets().masked(parameters, free, forced), self.value_net(latent)


class PolicyAgent(Memoryless):
    """A trained network, which takes its most likely action."""

    def __init__(self, network: SlotNetwork) -> None:
        self.network = network

    def save(self, path: Path) -> None:
        with atomic(path) as scratch:
            save_file(self.network.state_dict(), scratch)

    @classmethod
    def blank(cls, tensors: dict[str, Tensor], width: int, slot_width: int) -> Self:
        """An agent whose network has the shape of some stored tensors."""
        return cls(SlotNetwork(width, slot_width))

    @classmethod
    def load(cls, path: Path, config: NetworkConfig) -> Self:
        try:
            tensors = load_file(path)
            agent = cls.blank(tensors, config.width, config.slot_width)
            agent.network.load_state_dict(tensors)
        except (SafetensorError, KeyError, RuntimeError) as error:
            raise InputError(f"{path} is not the weights of this run's network: {error}") from None
        return agent

    @torch.no_grad()
    def _distribution(self, percept: Percept) -> ActSets:
        free, forced = torch.from_numpy(percept.masks == FREE), torch.from_numpy(percept.masks == ON)
        return ActSets().masked(self.network(torch.from_numpy(percept.observations), free)[0], free, forced)

    def act(self, percept: Percept) -> Array:
        return self._distribution(percept).mode().numpy() > 0

    def candidates(self, percept: Percept, k: int) -> Array:
        distribution = self._distribution(percept)
        margins = distribution.marginals().abs() + 1e-6
        return likely_actions(margins.where(distribution.mode() > 0, -margins).numpy(), k)


def likely_actions(logits: Array, k: int) -> Array:
    """(dialogues, k, bits): the most likely action, and then that action with one of its least certain bits flipped."""
    actions = np.repeat(logits[:, None] > 0, k, axis=1)
    shaky = np.argsort(np.abs(logits), axis=1)[:, : k - 1]
    actions[np.arange(len(logits))[:, None], 1 + np.arange(shaky.shape[1]), shaky] ^= True
    return actions
