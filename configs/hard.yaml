# The hard setting: a noisy channel, and a persona drawn for each episode. Add --corpus.
noise: 0.3
user: mixed
