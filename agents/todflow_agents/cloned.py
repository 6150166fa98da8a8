"""Behaviour cloning: a policy that predicts what the logged system did."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from torch.nn import functional

from todflow_agents import logs
from todflow_agents.options import ClonedConfig
from todflow_agents.protocol import Memoryless, Percept
from todflow_agents.rl.distribution import IMPOSSIBLE
from todflow_agents.rl.policy import likely_actions
from todflow_env.bits import unpack
from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS
from todflow_sim.corpus import Corpus
from todflow_sim.engine.records import Array
from todflow_sim.engine.statuses import N_GLOBAL_FEATURES, N_SLOT_FEATURES, SLOT_FEATURES
from todflow_sim.errors import InputError
from todflow_sim.replay import logged_steps
from todflow_sim.splits import split_name
from todflow_sim.storage import cached, digest

THRESHOLDS = np.arange(0.1, 0.71, 0.025)
ANONYMOUS = 0.05  # the share of examples shown without their service's embeddings
_EXISTS = SLOT_FEATURES.index("exists")


class Examples(NamedTuple):
    observations: Tensor
    services: Tensor
    actions: Tensor


def logged_examples(corpus: Corpus, numbers: Array, annotated: bool = False) -> Examples:
    """The system's steps in some dialogues: all of them, or only those that the corpus itself records."""
    steps = (logs.annotated_steps if annotated else logged_steps)(corpus, numbers)
    steps = steps[(steps.n_elsewhere == 0) | steps.acts.any(axis=1)]
    arrays = logs.observe(corpus, steps)[0], steps.service.astype(np.int64), unpack(steps.acts, corpus.n_slots)
    return Examples(*map(torch.from_numpy, arrays))


class ClonedNetwork(nn.Module):
    """Like the PPO policy it shares its weights across slots, but it also embeds each service and each of its slots.

    The embeddings hold a service's habits. They start at zero and are hidden from some examples, so that the network
    also serves a service that has no logs.
    """

    threshold: Tensor

    def __init__(self, n_services: int, n_slots: int, config: ClonedConfig) -> None:
        super().__init__()
        width, slot_width = config.width, config.slot_width
        self.service_embedding = nn.Parameter(torch.zeros(n_services, width))
        self.slot_embedding = nn.Parameter(torch.zeros(n_services, n_slots * slot_width))
        self.slot = nn.Linear(N_SLOT_FEATURES, slot_width)
        self.summary = nn.Linear(N_GLOBAL_FEATURES + N_SLOT_FEATURES + slot_width, width)
        self.context = nn.Sequential(nn.ReLU(), nn.Dropout(config.dropout), nn.Linear(width, width), nn.ReLU())
        self.context_to_slot = nn.Linear(width, slot_width)
        self.slot_hidden = nn.Linear(slot_width, slot_width, bias=False)
        self.slot_acts = nn.Linear(slot_width, N_SYSTEM_SLOT_ACTS)
        self.slotless_acts = nn.Linear(width, N_SYSTEM_ACTS - N_SYSTEM_SLOT_ACTS)
        for head in (self.slot_acts, self.slotless_acts):
            nn.init.constant_(head.bias, -3.0)  # most acts are rare
        self.register_buffer("threshold", torch.tensor(0.5))

    def forward(self, observations: Tensor, services: Tensor) -> Tensor:
        n = len(observations)
        slots = observations[:, :-N_GLOBAL_FEATURES].reshape(n, -1, N_SLOT_FEATURES).contiguous()
        exists = slots[:, :, _EXISTS, None]
        named = torch.rand(n, 1) >= ANONYMOUS if self.training else 1
        own = (functional.embedding(services, self.slot_embedding) * named).view(n, slots.shape[1], -1)
        encoded = (self.slot(slots) + own).relu() * exists  # (batch, slots, slot_width)
        summary = torch.cat([observations[:, -N_GLOBAL_FEATURES:], slots.amax(dim=1), encoded.sum(dim=1) / 4], dim=1)
        context = self.context(self.summary(summary) + functional.embedding(services, self.service_embedding) * named)
        hidden = (self.slot_hidden(encoded) + self.context_to_slot(context)[:, None]).relu()
        slotted = self.slot_acts(hidden).masked_fill(exists == 0, IMPOSSIBLE)
        return torch.cat([slotted.flatten(1), self.slotless_acts(context)], dim=1)


def imitate(
    network: nn.Module, logits: Callable[[Tensor, Tensor], Tensor], examples: Examples, config: ClonedConfig
) -> None:
    """Fits a network to the examples. `logits` runs it on observations and services, so any policy can be cloned."""
    n = len(examples.actions)
    batch_size = min(max(n // 256, 32), 256)  # few examples need small batches to make enough updates
    optimiser = torch.optim.AdamW(
        network.parameters(), config.learning_rate, weight_decay=config.weight_decay, fused=True
    )
    n_updates = config.epochs * math.ceil(n / batch_size)
    schedule = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda done: 1 - done / n_updates)
    network.train()
    for _ in range(config.epochs):
        for batch in torch.randperm(n).split(batch_size):
            predicted = logits(examples.observations[batch], examples.services[batch])
            loss = functional.binary_cross_entropy_with_logits(predicted, examples.actions[batch].float())
            optimiser.zero_grad()
            (loss * predicted.shape[1]).backward()
            optimiser.step()
            schedule.step()
    network.eval()


@torch.no_grad()
def best_threshold(network: ClonedNetwork, examples: Examples) -> float:
    """The probability above which acts are best taken, by micro-F1."""
    chances, logged = network(examples.observations, examples.services).sigmoid().numpy(), examples.actions.numpy()

    def f1(threshold: float) -> float:
        taken = chances > threshold
        return float(2 * (taken & logged).sum() / max(taken.sum() + logged.sum(), 1))

    return float(max(THRESHOLDS, key=f1))


class ClonedAgent(Memoryless):
    """Takes the acts that are likely enough. It never looks at the mask, which is the environment's to apply."""

    def __init__(self, network: ClonedNetwork) -> None:
        self.network = network.eval()

    @torch.no_grad()
    def margins(self, percept: Percept) -> Array:
        """How far each act's logit is above the threshold. The likeliest act always is, as silence is never right."""
        logits = self.network(torch.from_numpy(percept.observations), torch.from_numpy(percept.services).long())
        bar = torch.minimum(self.network.threshold.logit(), logits.amax(dim=1, keepdim=True) - 1e-3)
        return (logits - bar).numpy()

    def act(self, percept: Percept) -> Array:
        return self.margins(percept) > 0

    def candidates(self, percept: Percept, k: int) -> Array:
        return likely_actions(self.margins(percept), k)


def load_cloned(
    corpus: Corpus,
    train_split: str = "train",
    config: ClonedConfig | None = None,
    seed: int = 0,
    annotated: bool = False,
) -> ClonedAgent:
    """The policy of a training split, cloned once and then read from the cache.

    With `annotated` it learns only the steps that next-act prediction scores, so it makes no deduced calls.
    """
    config, annotated = config or ClonedConfig(), annotated and logs.infers_calls(corpus)

    def train(folder: Path) -> None:
        examples, tuning = (
            logged_examples(corpus, corpus.select(split, train_split), annotated) for split in (train_split, "tune")
        )
        if len(examples.actions) == 0:
            raise InputError(f"{corpus.name} has no dialogue to clone a policy from in its {train_split} split")
        imitate(network, network, examples, config)
        if len(tuning.actions):
            network.threshold.fill_(best_threshold(network, tuning))
        save_file(network.state_dict(), folder / "weights.safetensors")

    settings = msgspec.json.encode([split_name(train_split), config, seed, annotated])
    code = (Path(file).read_bytes() for file in (__file__, logs.__file__))
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        network = ClonedNetwork(len(corpus.services), corpus.n_slots, config)
        folder = cached("cloned", digest([corpus.folder.name, settings, *code]), train)
    network.load_state_dict(load_file(folder / "weights.safetensors"))
    return ClonedAgent(network)
