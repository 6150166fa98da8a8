"""Trains the slot policy with MaskablePPO."""

from collections.abc import Callable

from sb3_contrib import MaskablePPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.utils import LinearSchedule

from todflow_agents.config import TrainConfig
from todflow_agents.rl.policy import PolicyAgent, SlotPolicy
from todflow_agents.rl.vec_env import EarlyCosts
from todflow_env.batch import DialogueBatch


class _BeforeRollout(BaseCallback):
    def __init__(self, report: Callable[[int], None]) -> None:
        super().__init__()
        self.report = report

    def _on_rollout_start(self) -> None:
        self.report(self.model.num_timesteps)

    def _on_step(self) -> bool:
        return True


def train_ppo(
    batch: DialogueBatch, config: TrainConfig, steps: int, logger: Logger, report: Callable[[PolicyAgent, int], None]
) -> tuple[PolicyAgent, int]:
    """The trained agent and the steps it took. `report` is shown the agent between updates."""
    ppo = config.ppo
    batch.set_discount(ppo.gamma)
    model = MaskablePPO(
        SlotPolicy,
        EarlyCosts(batch),
        learning_rate=LinearSchedule(ppo.learning_rate, ppo.learning_rate / 10, end_fraction=1),
        n_steps=ppo.n_steps,
        batch_size=ppo.batch_size,
        n_epochs=ppo.n_epochs,
        gamma=ppo.gamma,
        gae_lambda=ppo.gae_lambda,
        clip_range=ppo.clip_range,
        ent_coef=ppo.ent_coef,
        stats_window_size=1000,
        policy_kwargs={"width": ppo.width, "slot_width": ppo.slot_width},
        seed=config.seed,
        device="cpu",  # the network is too small to repay the copying to a GPU
    )
    model.set_logger(logger)
    assert isinstance(model.policy, SlotPolicy)
    agent = PolicyAgent(model.policy.network)
    model.learn(steps, _BeforeRollout(lambda so_far: report(agent, so_far)))
    return agent, model.num_timesteps
