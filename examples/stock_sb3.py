"""Stable-Baselines3's own PPO, unchanged. The environment enforces the graph's mask, so PPO need not know of it."""

from stable_baselines3 import PPO
from stable_baselines3.common.evaluation import evaluate_policy

from todflow_agents.rl.vec_env import DialogueVecEnv

model = PPO("MlpPolicy", DialogueVecEnv(64, corpus="demo"), n_steps=16, batch_size=256, seed=0, device="cpu")
model.learn(10_000)

held_out = DialogueVecEnv(50, corpus="demo", split="heldout")
held_out.seed(0)
mean, _ = evaluate_policy(model, held_out, n_eval_episodes=200)
print(f"return: {mean:.3f}")
