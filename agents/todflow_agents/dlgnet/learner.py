"""The language-model objective, its optimisers, and their checkpoints."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from todflow_agents.checkpoints import restore_checkpoint, save_checkpoint
from todflow_agents.dlgnet.config import DLGNetConfig, Source
from todflow_agents.dlgnet.examples import IGNORED, Example, pad
from todflow_agents.dlgnet.model import Model, has_bfloat16
from todflow_sim.engine.records import Array

WARMUP = 0.03  # of the steps
DECAY = 0.1  # of the weights that Muon trains


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal (Jordan et al. 2024). torch's own insists on bfloat16, which most CPUs emulate."""

    def __init__(self, matrices: Iterable[Tensor], lr: float) -> None:
        super().__init__(matrices, {"lr": lr})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            for weight in group["params"]:
                momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight)).lerp_(weight.grad, 0.1)
                tall = weight.shape[0] > weight.shape[1]
                update = weight.grad.lerp(momentum, 0.9)
                update = (update.T if tall else update) / (update.norm() + 1e-7)
                for _ in range(4):  # Newton-Schulz
                    gram = update @ update.T
                    update = torch.addmm(update, gram.addmm(gram, gram, beta=-4.775, alpha=2.0315), update, beta=3.4445)
                size = 0.2 * max(weight.shape) ** 0.5  # that of Adam's update, so that one learning rate serves both
                weight.mul_(1 - group["lr"] * DECAY).sub_(update.T if tall else update, alpha=group["lr"] * size)


class Learner:
    """A batch depends only on the seed and the step's number, so a resumed run ends where an unbroken one does."""

    def __init__(
        self, model: Model, config: DLGNetConfig, pools: Mapping[Source, Sequence[Example]], steps: int, seed: int
    ) -> None:
        self.network, self.config, self.pools, self.steps, self.seed = model.network, config, pools, steps, seed
        self.step = self.n_tokens = 0
        small = config.preset == "small"
        self.rate = config.learning_rate or (3e-3 if small else 1e-4)
        named = dict(self.network.named_parameters())
        matrices = [named.pop(name) for name in list(named) if small and ".h." in name and named[name].ndim == 2]
        adam = torch.optim.Adam(named.values(), self.rate, betas=(0.9, 0.98 if small else 0.999), fused=True)
        self.optimisers: list[torch.optim.Optimizer] = [adam, Muon(matrices, self.rate)] if small else [adam]

    def _loss(self, tokens: Array, targets: Array) -> Tensor:
        """The summed loss. The output layer is applied only where there is a target."""
        device = self.network.device
        inputs, wanted = torch.from_numpy(tokens).to(device), torch.from_numpy(targets).to(device)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            hidden = self.network.base_model(inputs, use_cache=False).last_hidden_state
            logits = self.network.get_output_embeddings()(hidden[wanted != IGNORED])
        return torch.nn.functional.cross_entropy(logits.float(), wanted[wanted != IGNORED], reduction="sum")

    def _batches(self, examples: Sequence[Example], rng: np.random.Generator) -> list[tuple[Array, Array]]:
        config, ordered = self.config, sorted(examples, key=lambda example: len(example.tokens))
        groups = (ordered[start : start + config.batch_size] for start in range(0, len(ordered), config.batch_size))
        fixed = config.layout.max_length if config.padding == "max_length" else 0
        return [pad(group, fixed or len(group[-1].tokens), examples, rng) for group in groups]

    def _draw(self, rng: np.random.Generator) -> list[Example]:
        size = self.config.batch_size * self.config.accumulate
        shares = [
            self.config.simulated if source == "simulated" else 1 - self.config.simulated for source in self.pools
        ]
        counts = rng.multinomial(size, np.divide(shares, sum(shares)))
        pools = zip(self.pools.values(), counts, strict=True)
        return [pool[index] for pool, count in pools for index in rng.integers(len(pool), size=count)]

    def learn(self) -> float:
        """Takes one step, and returns its loss for each token."""
        rng = np.random.default_rng([self.seed, self.step])
        torch.manual_seed(int(rng.integers(2**31)))
        batches = self._batches(self._draw(rng), rng)
        n_targets, total = sum(int((targets != IGNORED).sum()) for _, targets in batches), 0.0
        self.network.train()
        for tokens, targets in batches:
            loss = self._loss(tokens, targets) / n_targets
            loss.backward()
            total, self.n_tokens = total + loss.item(), self.n_tokens + tokens.size
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        linear = min((self.step + 1) / (WARMUP * self.steps), 1.0, 1.5 * (1 - self.step / self.steps))
        for optimiser in self.optimisers:
            optimiser.param_groups[0]["lr"] = self.rate * (linear if self.config.schedule == "linear" else 1.0)
            optimiser.step()
            optimiser.zero_grad()
        self.network.eval()
        self.step += 1
        return total

    @torch.inference_mode()
    def perplexity(self, examples: Sequence[Example]) -> float:
        batches = self._batches(examples, np.random.default_rng(0))
        total = sum(self._loss(tokens, targets).item() for tokens, targets in batches)
        return float(np.exp(total / sum((targets != IGNORED).sum() for _, targets in batches)))

    def save(self, path: Path) -> None:
        save_checkpoint(path, self.network, self.optimisers, [self.step, self.n_tokens])

    def restore(self, path: Path) -> None:
        self.step, self.n_tokens = restore_checkpoint(path, self.network, self.optimisers)
