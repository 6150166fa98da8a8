"""A policy whose weights are shared across slots, and a masked distribution over all its bits at once."""

from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from gymnasium import spaces
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn
from torch.nn import functional

from todflow_agents.protocol import Memoryless, Percept
from todflow_agents.rl.config import NetworkConfig
from todflow_env.batch import FREE, ON
from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import N_GLOBAL_FEATURES, N_SLOT_FEATURES
from todflow_sim.errors import InputError
from todflow_sim.storage import atomic


class SlotNetwork(nn.Module):
    """Sums the dialogue up in a context, then decides each slot's acts from the context and that slot alone.

    No weight belongs to a slot position, so one network serves any service, seen or not, and any number of slots.
    """

    def __init__(self, width: int, slot_width: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = 0, width  # the names that SB3 looks for
        n_inputs = N_GLOBAL_FEATURES + N_SLOT_FEATURES
        self.context = nn.Sequential(nn.Linear(n_inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.critic = nn.Sequential(nn.Linear(n_inputs, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.slot = nn.Linear(N_SLOT_FEATURES, slot_width, bias=False)
        self.context_to_slot = nn.Linear(width, slot_width)
        self.slot_acts = nn.Linear(slot_width, N_SYSTEM_SLOT_ACTS)
        self.slotless_acts = nn.Linear(width, N_SYSTEM_ACTS - N_SYSTEM_SLOT_ACTS)

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        slots, summary = _split(observations)
        return self._logits(slots, summary), self.critic(summary)

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self._logits(*_split(observations))

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.critic(_split(observations)[1])

    def _logits(self, slots: Tensor, summary: Tensor) -> Tensor:
        context = self.context(summary)  # (batch, width)
        hidden = (self.slot(slots) + self.context_to_slot(context)[:, None]).relu_()  # (batch, slots, slot_width)
        return torch.cat([self.slot_acts(hidden).flatten(1), self.slotless_acts(context)], dim=1)


def _split(observations: Tensor) -> tuple[Tensor, Tensor]:
    """The features by slot, and a summary: the global features with each slot feature's maximum."""
    slots = observations[:, :-N_GLOBAL_FEATURES].reshape(len(observations), -1, N_SLOT_FEATURES).contiguous()
    return slots, torch.cat([observations[:, -N_GLOBAL_FEATURES:], slots.amax(dim=1)], dim=1)


class MaskedBernoulli(MaskableDistribution):
    """Independent bits in one tensor. The stock distribution builds an object for each bit, and is far slower."""

    def proba_distribution_net(self, latent_dim: int) -> nn.Module:
        return nn.Identity()

    def proba_distribution(self, action_logits: Tensor) -> Self:
        self.logits, self.free, self.forced = action_logits, torch.tensor(True), torch.tensor(False)
        return self

    def apply_masking(self, masks: Any) -> None:
        if masks is not None:
            may_be_off, may_be_on = (
                (torch.as_tensor(masks, device=self.logits.device) > 0).view(*self.logits.shape, 2).unbind(-1)
            )
            self.free, self.forced = may_be_off & may_be_on, ~may_be_off

    def log_prob(self, actions: Tensor) -> Tensor:
        surprise = functional.binary_cross_entropy_with_logits(self.logits, actions.float(), reduction="none")
        return -(surprise * self.free).sum(dim=1)

    def entropy(self) -> Tensor:
        return ((functional.softplus(self.logits) - self.logits * self.logits.sigmoid()) * self.free).sum(dim=1)

    def sample(self) -> Tensor:
        return (self.forced | (self.free & (torch.rand_like(self.logits) < self.logits.sigmoid()))).float()

    def mode(self) -> Tensor:
        return (self.forced | (self.free & (self.logits > 0))).float()

    def actions_from_params(self, action_logits: Tensor, deterministic: bool = False) -> Tensor:
        return self.proba_distribution(action_logits).get_actions(deterministic)

    def log_prob_from_params(self, action_logits: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.actions_from_params(action_logits)
        return actions, self.log_prob(actions)


class RestlessBernoulli(MaskedBernoulli):
    """Has PPO keep up a log barrier in place of the entropy.

    Most acts are wrong most of the time, so under a penalty a learner turns them all but off before it meets the few
    states that need them. The entropy's pull fades as a probability nears 0, and the barrier's does not.
    """

    def entropy(self) -> Tensor:
        return ((self.logits / 2 - functional.softplus(self.logits)) * self.free).sum(dim=1)


class SlotPolicy(MaskableActorCriticPolicy):
    """For MaskablePPO: `MaskablePPO(SlotPolicy, env)`."""

    def __init__(
        self,
        observation_space: spaces.Space[Any],
        action_space: spaces.Space[Any],
        lr_schedule: Schedule,
        width: int = NetworkConfig().width,
        slot_width: int = NetworkConfig().slot_width,
        barrier: bool = False,
    ) -> None:
        self.widths, self.barrier = (width, slot_width), barrier
        super().__init__(observation_space, action_space, lr_schedule, optimizer_kwargs={"eps": 1e-5, "fused": True})

    def _build_mlp_extractor(self) -> None:
        self.mlp_extractor = SlotNetwork(*self.widths)  # type: ignore[assignment]
        self.action_dist = RestlessBernoulli() if self.barrier else MaskedBernoulli()

    def _build(self, lr_schedule: Schedule) -> None:
        super()._build(lr_schedule)
        # The network has its own heads, which SB3 has just initialised as hidden layers. Each bit should start even.
        # So should the value: early successes are rare, and a random critic's noise would drown them.
        for head in (self.network.slot_acts, self.network.slotless_acts, self.value_net):
            self.init_weights(head, gain=0.01)

    @property
    def network(self) -> SlotNetwork:
        assert isinstance(self.mlp_extractor, SlotNetwork)
        return self.mlp_extractor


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
    def logits(self, observations: Array) -> Array:
        return self.network.forward_actor(torch.from_numpy(observations)).numpy()

    def act(self, percept: Percept) -> Array:
        return (percept.masks == ON) | ((percept.masks == FREE) & (self.logits(percept.observations) > 0))

    def candidates(self, percept: Percept, k: int) -> Array:
        return likely_actions(self.logits(percept.observations), k)


def likely_actions(logits: Array, k: int) -> Array:
    """(dialogues, k, bits): the most likely action, and then that action with one of its least certain bits flipped."""
    actions = np.repeat(logits[:, None] > 0, k, axis=1)
    shaky = np.argsort(np.abs(logits), axis=1)[:, : k - 1]
    actions[np.arange(len(logits))[:, None], 1 + np.arange(shaky.shape[1]), shaky] ^= True
    return actions
