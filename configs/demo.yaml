# The first run: PPO on the synthetic demo corpus, with a little noise so that there is something to learn.
corpus: demo
noise: 0.1
steps: 300000
