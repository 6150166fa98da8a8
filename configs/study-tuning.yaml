# How the settings in study.yaml were chosen: the same four tries for every arm, in the hard setting, scored on `tune`.
seeds: [100, 101, 102]
trials: 12
split: tune
noise: 0.3
user: mixed
steps: 300000
checks: 0
arms:
  no graph: {mask: none, shaping: 0, steps: 800000}
  Can only: {graph.can_only: true, shaping: 0}
  mask: {shaping: 0}
  shaping: {mask: none}
  mask and shaping: {}
grid:
  corpus:
    SGD: {corpus: sgd}
    MultiWOZ: {corpus: multiwoz, train_split: val}
  ppo.gae_lambda: [0.3, 0.7]
  ppo.ent_coef: [0.0005, 0.003]
