# PPO with no graph at all. Add --corpus.
mask: none
shaping: 0
ppo: {gae_lambda: 0.3}
