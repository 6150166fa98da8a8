"""A masked distribution over sets of acts: first a move, and then each bit on its own.

Asking, confirming and calling are rival ways to deal with a doubt, and a turn that mixes them pays for each. With
independent bits a learner could only get from one to another through such mixtures, so it would keep to whichever it
found first. Here it draws one of the three moves, or none, and the free bits of the others stay off.
"""

from enum import IntEnum
from functools import cache
from typing import Any, Self

import torch
from sb3_contrib.common.maskable.distributions import MaskableDistribution
from torch import Tensor, nn
from torch.nn import functional

from todflow_sim.acts import N_SYSTEM_ACTS, N_SYSTEM_SLOT_ACTS, SystemAct

IMPOSSIBLE = -30.0  # as a logit
MOVE_BARRIER = 5  # times a bit's


class Move(IntEnum):
    NONE = 0  # the acts that belong to no move can go with any
    REQUEST = 1
    CONFIRM = 2
    CALL = 3


N_MOVES = len(Move)
_MOVE_OF = {
    SystemAct.REQUEST: Move.REQUEST,
    SystemAct.CONFIRM: Move.CONFIRM,
    SystemAct.SEARCH: Move.CALL,
    SystemAct.BOOK: Move.CALL,
}


@cache
def _moves_of_bits(n_bits: int, device: torch.device) -> Tensor:
    moves = [_MOVE_OF.get(act, Move.NONE) for act in SystemAct]
    n_slots = (n_bits - N_SYSTEM_ACTS) // N_SYSTEM_SLOT_ACTS + 1
    return torch.tensor(moves[:N_SYSTEM_SLOT_ACTS] * n_slots + moves[N_SYSTEM_SLOT_ACTS:], device=device)


def read_masks(masks: Any, like: Tensor) -> tuple[Tensor, Tensor]:
    """The free bits and the forced ones, from MaskablePPO's layout."""
    may_be_off, may_be_on = torch.as_tensor(masks, device=like.device).bool().view(len(like), -1, 2).unbind(-1)
    return may_be_off & may_be_on, ~may_be_off


class ActSets(MaskableDistribution):
    """Its parameters are a logit for each bit, followed by one for each move."""

    def proba_distribution_net(self, latent_dim: int) -> nn.Module:
        return nn.Identity()

    def proba_distribution(self, action_logits: Tensor) -> Self:
        free = torch.ones_like(action_logits[:, :-N_MOVES], dtype=torch.bool)
        return self.masked(action_logits, free, ~free)

    def apply_masking(self, masks: Any) -> None:
        if masks is not None:
            self.masked(self.parameters, *read_masks(masks, self.parameters))

    def masked(self, parameters: Tensor, free: Tensor, forced: Tensor) -> Self:
        self.parameters, self.forced = parameters, forced
        # Only the free bits count from here on. They are few, so they are gathered in flat lists.
        rows, bits = free.nonzero(as_tuple=True)
        self.at, self.rows = rows * free.shape[1] + bits, rows
        self.moves = _moves_of_bits(free.shape[1], free.device).index_select(0, bits)
        self.cells = rows * N_MOVES + self.moves
        self.logits = parameters.flatten().index_select(0, self.at + rows * N_MOVES)
        self.softplus = functional.softplus(self.logits)
        self.open = self._by_move(torch.ones_like(self.logits)) > 0
        self.open[:, Move.NONE] = True
        self.log_moves = parameters[:, -N_MOVES:].masked_fill(~self.open, IMPOSSIBLE).log_softmax(dim=1)
        return self

    def _by_move(self, terms: Tensor) -> Tensor:
        """(batch, moves): the sum of a term for each free bit."""
        return terms.new_zeros(len(self.parameters) * N_MOVES).index_add_(0, self.cells, terms).view(-1, N_MOVES)

    def log_prob(self, actions: Tensor) -> Tensor:
        taken = actions.take(self.at).float()
        of_bits, used = self._by_move(taken * self.logits - self.softplus), self._by_move(taken)[:, 1:] > 0
        by_move = self.log_moves + functional.pad(of_bits[:, 1:], (1, 0))
        # A move whose bits all came up off looks like no move, so then the likelihood sums over all of them.
        of_moves = torch.where(used.any(dim=1), (by_move[:, 1:] * used).sum(dim=1), by_move.logsumexp(dim=1))
        return of_bits[:, Move.NONE] + of_moves

    def entropy(self) -> Tensor:
        """What PPO keeps up in order to explore: a log barrier on each choice, in place of the entropy.

        Most acts are wrong most of the time, so a learner turns them all but off before it meets the few states that
        need them. The entropy's pull fades as a probability nears 0, and the barrier's does not.
        """
        return (self._by_move(self.logits / 2 - self.softplus) + MOVE_BARRIER * self.log_moves * self.open).sum(dim=1)

    def marginals(self) -> Tensor:
        """(batch, bits): the logit of each free bit's being on, whichever move is drawn."""
        log_on = self.logits - self.softplus + self.log_moves.take(self.cells) * (self.moves != Move.NONE)
        logits = log_on - (1e-6 - log_on.expm1()).log()
        return torch.where(self.forced, -IMPOSSIBLE, IMPOSSIBLE).put(self.at, logits)

    def _actions(self, moves: Tensor, heads: Tensor) -> Tensor:
        heads &= (self.moves == Move.NONE) | (self.moves == moves.index_select(0, self.rows))
        return self.forced.float().put_(self.at, heads.float())

    def sample(self) -> Tensor:
        moves = torch.multinomial(self.log_moves.exp(), 1)[:, 0]
        return self._actions(moves, torch.rand_like(self.logits) < self.logits.sigmoid())

    def mode(self) -> Tensor:
        return self._actions(self.log_moves.argmax(dim=1), self.logits > 0)

    def actions_from_params(self, action_logits: Tensor, deterministic: bool = False) -> Tensor:
        return self.proba_distribution(action_logits).get_actions(deterministic)

    def log_prob_from_params(self, action_logits: Tensor) -> tuple[Tensor, Tensor]:
        actions = self.actions_from_params(action_logits)
        return actions, self.log_prob(actions)
