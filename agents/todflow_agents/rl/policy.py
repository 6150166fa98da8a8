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
from todflow_sim.engine.statuses import GLOBAL_FEATURES, N_GLOBAL_FEATURES, N_SLOT_FEATURES, SLOT_FEATURES
from todflow_sim.errors import InputError
from todflow_sim.storage import atomic

IMPOSSIBLE = -30.0  # the logit of an act on a slot that is skipped
_EXISTS, _DOUBT = SLOT_FEATURES.index("exists"), SLOT_FEATURES.index("doubt")
_TURN_DOUBT = GLOBAL_FEATURES.index("turn_doubt")
N_SUMMARY = N_GLOBAL_FEATURES + N_SLOT_FEATURES + 3


class SlotNetwork(nn.Module):
    """Sums the dialogue up in a context, then decides each slot's acts from the context and that slot alone.

    No weight belongs to a slot position, so one network serves any service, seen or not, and any number of slots.
    """

    def __init__(self, width: int, slot_width: int) -> None:
        super().__init__()
        self.latent_dim_pi, self.latent_dim_vf = 0, width  # the names that SB3 looks for
        self.context = nn.Sequential(nn.Linear(N_SUMMARY, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.critic = nn.Sequential(nn.Linear(N_SUMMARY, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.slot = nn.Linear(N_SLOT_FEATURES + 1, slot_width, bias=False)
        self.context_to_slot = nn.Linear(width, slot_width)
        self.slot_acts = nn.Linear(slot_width, N_SYSTEM_SLOT_ACTS)
        self.slotless_acts = nn.Linear(width, N_SYSTEM_ACTS - N_SYSTEM_SLOT_ACTS)

    def forward(self, observations: Tensor, free: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The logits, and the critic's features. Slots with no `free` bit are skipped, and most have none."""
        slots, summary = _split(observations)
        return self._logits(slots, summary, free), self.critic(summary)

    def forward_actor(self, observations: Tensor) -> Tensor:
        return self._logits(*_split(observations), None)

    def forward_critic(self, observations: Tensor) -> Tensor:
        return self.critic(_split(observations)[1])

    def _logits(self, slots: Tensor, summary: Tensor, free: Tensor | None) -> Tensor:
        n, n_slots, _ = slots.shape
        if free is None:
            undecided = slots[:, :, _EXISTS]
        else:  # a slot's four bits, read as one word
            undecided = free[:, : n_slots * N_SYSTEM_SLOT_ACTS].contiguous().view(torch.int32)
        rows, positions = undecided.nonzero(as_tuple=True)
        chosen = slots[rows, positions]  # (undecided slots, features)
        context = self.context(summary)  # (batch, width)
        hidden = self.slot(torch.cat([chosen, _magnified(chosen[:, _DOUBT, None])], dim=1))
        hidden = hidden.add_(self.context_to_slot(context).index_select(0, rows)).relu_()
        slotted = hidden.new_full((n * n_slots, N_SYSTEM_SLOT_ACTS), IMPOSSIBLE)
        slotted.index_copy_(0, rows * n_slots + positions, self.slot_acts(hidden))
        return torch.cat([slotted.view(n, -1), self.slotless_acts(context)], dim=1)


def _magnified(doubts: Tensor) -> Tensor:
    """What to check turns on doubts of a few hundredths, which are too small for a layer to tell apart."""
    return (doubts * 100).log1p() / 2


def _split(observations: Tensor) -> tuple[Tensor, Tensor]:
    """The features by slot, and a summary: the global features, whether any slot has each feature, and the doubts."""
    slots = observations[:, :-N_GLOBAL_FEATURES].unflatten(1, (-1, N_SLOT_FEATURES))
    flags, totals = observations[:, -N_GLOBAL_FEATURES:], slots.sum(dim=1)
    doubts = torch.stack([totals[:, _DOUBT], slots[:, :, _DOUBT].amax(dim=1), flags[:, _TURN_DOUBT]], dim=1)
    return slots, torch.cat([flags, totals.clamp_(max=1), _magnified(doubts)], dim=1)


def _read_masks(masks: Any, like: Tensor) -> tuple[Tensor, Tensor]:
    """The free bits and the forced ones, from MaskablePPO's layout."""
    may_be_off, may_be_on = torch.as_tensor(masks, device=like.device).bool().view(len(like), -1, 2).unbind(-1)
    return may_be_off & may_be_on, ~may_be_off


class MaskedBernoulli(MaskableDistribution):
    """Independent bits in one tensor. The stock distribution builds an object for each bit, and is far slower."""

    def proba_distribution_net(self, latent_dim: int) -> nn.Module:
        return nn.Identity()

    def proba_distribution(self, action_logits: Tensor) -> Self:
        return self.masked(action_logits, torch.tensor(True), torch.tensor(False))

    def apply_masking(self, masks: Any) -> None:
        if masks is not None:
            self.masked(self.logits, *_read_masks(masks, self.logits))

    def masked(self, logits: Tensor, free: Tensor, forced: Tensor) -> Self:
        self.logits, self.forced = logits, forced
        # From here on only the free bits count. They are few, so they are gathered in one flat list.
        self.at = free.expand_as(logits).flatten().nonzero()[:, 0]
        self.rows, self.free = self.at // logits.shape[1], logits.flatten().index_select(0, self.at)
        self.log_normaliser = functional.softplus(self.free)
        return self

    def _by_row(self, terms: Tensor) -> Tensor:
        return terms.new_zeros(len(self.logits)).index_add_(0, self.rows, terms)

    def _actions(self, chosen: Tensor) -> Tensor:
        return self.forced.expand_as(self.logits).float().put_(self.at, chosen.float())

    def log_prob(self, actions: Tensor) -> Tensor:
        return self._by_row(actions.take(self.at) * self.free - self.log_normaliser)

    def entropy(self) -> Tensor:
        return self._by_row(self.log_normaliser - self.free * self.free.sigmoid())

    def sample(self) -> Tensor:
        return self._actions(torch.rand_like(self.free) < self.free.sigmoid())

    def mode(self) -> Tensor:
        return self._actions(self.free > 0)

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
        return self._by_row(self.free / 2 - self.log_normaliser)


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

    # The stock methods mask the network's output. These two show it the mask first, which halves its work.

    def forward(self, obs: Tensor, deterministic: bool = False, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._judge(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: Tensor, actions: Tensor, action_masks: Any = None) -> tuple[Tensor, Tensor, Tensor]:
        distribution, values = self._judge(obs, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def _judge(self, observations: Tensor, masks: Any) -> tuple[MaskedBernoulli, Tensor]:
        assert isinstance(self.action_dist, MaskedBernoulli)
        if masks is None:
            logits, latent = self.network(observations)
            return self.action_dist.proba_distribution(logits), self.value_net(latent)
        free, forced = _read_masks(masks, observations)
        logits, latent = self.network(observations, free)
        return self.action_dist.masked(logits, free, forced), self.value_net(latent)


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
