"""The network of the reinforcement learners, whose weights are shared across slots."""

import torch
from torch import Tensor, nn

from todflow_agents.rl.distribution import IMPOSSIBLE, N_MOVES
from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS
from todflow_sim.engine.statuses import GLOBAL_FEATURES, N_GLOBAL_FEATURES, N_SLOT_FEATURES, SLOT_FEATURES

N_SUMMARY = N_GLOBAL_FEATURES + N_SLOT_FEATURES + 3
_EXISTS, _DOUBT = SLOT_FEATURES.index("exists"), SLOT_FEATURES.index("doubt")
_TURN_DOUBT = GLOBAL_FEATURES.index("turn_doubt")


def perceptron(n_inputs: int, width: int) -> nn.Module:
    return nn.Sequential(
        nn.Linear(n_inputs, width), nn.ReLU(inplace=True), nn.Linear(width, width), nn.ReLU(inplace=True)
    )


class Standardise(nn.Module):
    """Scales features by their running moments, so that a rare status is learned from as fast as a common one.

    Unlike batch normalisation it never uses a batch's own moments, so acting and learning see the same policy.
    """

    MOMENTUM = 0.002
    FLOOR = 0.01  # on the variance

    mean: Tensor
    square: Tensor
    n_batches: Tensor

    def __init__(self, n_features: int) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(n_features))
        self.register_buffer("square", torch.full((n_features,), 0.25))
        self.register_buffer("n_batches", torch.tensor(0))

    def forward(self, features: Tensor) -> Tensor:
        if torch.is_grad_enabled() and len(features):
            self.n_batches += 1
            weight, sample = max(1 / int(self.n_batches), self.MOMENTUM), features[:256]
            self.mean.lerp_(sample.mean(dim=0), weight)
            self.square.lerp_(sample.square().mean(dim=0), weight)
        scale = (self.square - self.mean.square() + self.FLOOR).rsqrt() / 2
        return torch.addcmul(-self.mean * scale, features, scale)


class SlotNetwork(nn.Module):
    """Sums the dialogue up in a context, then decides each slot's acts from the context and that slot alone.

    No weight belongs to a slot position, so one network serves any service, seen or not, and any number of slots.
    """

    def __init__(self, width: int, slot_width: int) -> None:
        super().__init__()
        self.summary = Standardise(N_SUMMARY)
        self.context = perceptron(N_SUMMARY, width)
        self.slot = nn.Sequential(
            Standardise(N_SLOT_FEATURES + 1), nn.Linear(N_SLOT_FEATURES + 1, slot_width, bias=False)
        )
        self.context_to_slot = nn.Linear(width, slot_width)
        self.slot_acts = nn.Linear(slot_width, N_SYSTEM_SLOT_ACTS)
        self.slotless_acts = nn.Linear(width, N_SYSTEM_ACTS - N_SYSTEM_SLOT_ACTS + N_MOVES)

    def forward(self, observations: Tensor, free: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """The parameters of `ActSets`, and the summary that a critic reads.

        Slots with no `free` bit are skipped, and under a graph most have none.
        """
        slots = observations[:, :-N_GLOBAL_FEATURES].unflatten(1, (-1, N_SLOT_FEATURES))
        n, n_slots, _ = slots.shape
        flags, totals = observations[:, -N_GLOBAL_FEATURES:], slots.sum(dim=1)
        doubts = torch.stack([totals[:, _DOUBT], slots[:, :, _DOUBT].amax(dim=1), flags[:, _TURN_DOUBT]], dim=1)
        summary = self.summary(torch.cat([flags, totals.clamp_(max=1), _magnified(doubts)], dim=1))
        context = self.context(summary)  # (batch, width)

        if free is None:
            undecided = slots[:, :, _EXISTS]
        else:  # each slot's four bits, read as one word
            undecided = free[:, : n_slots * N_SYSTEM_SLOT_ACTS].flatten().view(torch.int32).view(n, n_slots)
        rows, positions = undecided.nonzero(as_tuple=True)
        chosen = slots[rows, positions]  # (undecided slots, features)
        hidden = self.slot(torch.cat([chosen, _magnified(chosen[:, _DOUBT, None])], dim=1))
        hidden = hidden.add_(self.context_to_slot(context).index_select(0, rows)).relu_()
        slotted = hidden.new_full((n * n_slots, N_SYSTEM_SLOT_ACTS), IMPOSSIBLE)
        slotted.index_copy_(0, rows * n_slots + positions, self.slot_acts(hidden))
        return torch.cat([slotted.view(n, -1), self.slotless_acts(context)], dim=1), summary


def _magnified(doubts: Tensor) -> Tensor:
    """What to check turns on doubts of a few hundredths, which are too small for a layer to tell apart."""
    return (doubts * 100).log1p() / 2
