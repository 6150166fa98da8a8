# PPO under the learned graph, trained on the validation split alone. Drop `train_split` to use the full corpus.
corpus: multiwoz
train_split: val
