"""PPO and A2C on the slot policy, through MaskablePPO."""

from collections.abc import Callable
from typing import Any

import torch
from msgspec.structs import asdict
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule
from torch import nn

from todflow_agents.cloned import imitate, logged_examples
from todflow_agents.config import TrainConfig
from todflow_agents.options import ClonedConfig
from todflow_agents.rl.distribution import ActSets
from todflow_agents.rl.policy import PolicyAgent, SlotPolicy
from todflow_agents.rl.signals import PrivilegedView
from todflow_env.batch import DialogueBatch
from todflow_sim.engine.records import Array

MAX_CLONED_DIALOGUES = 2000


class _BeforeRollout(BaseCallback):
    def __init__(self, report: Callable[[int], None]) -> None:
        super().__init__()
        self.report = report

    def _on_rollout_start(self) -> None:
        self.report(self.model.num_timesteps)

    def _on_step(self) -> bool:
        return True


class _Buffer(MaskableRolloutBuffer):
    def to_torch(self, array: Array, copy: bool = False) -> torch.Tensor:
        """A minibatch is already a copy."""
        return super().to_torch(array, copy)


class OnPolicy:
    def __init__(self, batch: DialogueBatch, config: TrainConfig, logger: Logger) -> None:
        self.batch, self.config, ppo = batch, config, config.ppo
        update: dict[str, Any] = {"n_steps": ppo.n_steps, "batch_size": ppo.batch_size, "n_epochs": ppo.n_epochs}
        if config.agent == "a2c":
            # SB3's A2C cannot mask. It is PPO with one gradient step on each short rollout, where no ratio is clipped.
            n_steps = config.a2c.n_steps
            update = {"n_steps": n_steps, "batch_size": n_steps * batch.n, "n_epochs": 1}
        batch.set_discount(ppo.gamma)
        self.env = PrivilegedView(batch)
        self.model = MaskablePPO(
            SlotPolicy,
            self.env,
            learning_rate=LinearSchedule(ppo.learning_rate, ppo.learning_rate / 10, end_fraction=1),
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            clip_range=ppo.clip_range,
            ent_coef=ppo.ent_coef,
            rollout_buffer_class=_Buffer,
            stats_window_size=1000,
            policy_kwargs=asdict(config.network) | {"n_privileged": PrivilegedView.N_PRIVILEGED},
            seed=config.seed,
            device="cpu",  # the network is too small to repay the copying to a GPU
            **update,
        )
        self.model.set_logger(logger)
        assert isinstance(self.model.policy, SlotPolicy)
        self.agent = PolicyAgent(self.model.policy.network)
        self.network: nn.Module = self.model.policy
        self.optimiser: torch.optim.Optimizer = self.model.policy.optimizer

    def learn(self, done: int, total: int, report: Callable[[int], None]) -> int:
        if done:
            self.model.set_random_seed((self.config.seed + done) % 2**31)  # or it would replay its first episodes
        elif self.config.agent == "ppo-warm":
            self._clone()

        def before_rollout(steps: int) -> None:
            self.env.progress = steps / total
            report(steps)

        self.model.num_timesteps = done
        self.model.learn(total - done, _BeforeRollout(before_rollout), reset_num_timesteps=False)
        return self.model.num_timesteps

    def _clone(self) -> None:
        corpus, split, network = self.batch.corpus, self.config.train_split, self.agent.network
        numbers = corpus.select(split, split)
        examples = logged_examples(corpus, numbers[:: len(numbers) // MAX_CLONED_DIALOGUES + 1])
        imitate(
            network,
            lambda observations, _: ActSets().proba_distribution(network(observations)[0]).marginals(),
            examples,
            ClonedConfig(),
        )
