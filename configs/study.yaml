# What the graph gives PPO: five arms on each corpus, clean and in the hard setting.
# Each arm had the four tries of study-tuning.yaml. Under a mask, none beat the default by more than chance.
seeds: 5
trials: 6
checks: 24
arms:
  no graph: {mask: none, shaping: 0, ppo.gae_lambda: 0.3}
  Can only: {graph.can_only: true, shaping: 0}
  mask: {shaping: 0}
  shaping: {mask: none, ppo.gae_lambda: 0.3}
  mask and shaping: {}
  # MultiWOZ's default graph is wide, to recall its logs. This one was the best of three narrower ones on `tune`.
  narrow mask and shaping: {graph.threshold: 0.1}
skip:
  - {corpus: SGD, arm: narrow mask and shaping}
grid:
  corpus:
    SGD: {corpus: sgd}
    MultiWOZ: {corpus: multiwoz, train_split: val}
  setting:
    clean: {}
    hard: {noise: 0.3, user: mixed}
steps: 800000
special:
  - {when: {corpus: MultiWOZ, arm: no graph}, then: {ppo.ent_coef: 0.0005}}
  - {when: {setting: clean, corpus: SGD}, then: {steps: 100000}}
  - {when: {setting: clean, corpus: MultiWOZ}, then: {steps: 300000}}
  - {when: {setting: clean, arm: shaping}, then: {steps: 400000}}
  - {when: {setting: clean, arm: no graph}, then: {steps: 1000000}}
  - {when: {setting: hard, arm: no graph}, then: {steps: 2000000}}
baselines:
  rule: {mask: none}
  eager: {}
  random: {}
  eager, BC mask: {agent: eager, graph: bc}
  eager, MSG2 mask: {agent: eager, graph: msg2}
