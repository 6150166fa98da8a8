# PPO under the learned graph. Add --data PATH if you have the corpus already.
corpus: sgd
