# PPO with no graph at all. Add --corpus.
mask: none
shaping: 0
