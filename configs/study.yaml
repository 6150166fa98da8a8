# What the graph gives PPO: five arms on each corpus, clean and in the hard setting.
seeds: 5
trials: 2
checks: 20
arms:
  no graph: {mask: none, shaping: 0}
  Can only: {graph.can_only: true, shaping: 0}
  mask: {shaping: 0}
  shaping: {mask: none, ppo: {barrier: true, ent_coef: 0.005, gae_lambda: 0.5}}
  mask and shaping: {}
grid:
  corpus:
    SGD: {corpus: sgd}
    MultiWOZ: {corpus: multiwoz, train_split: val}
  setting:
    clean: {}
    hard: {noise: 0.3, user: mixed}
steps: 400000
special:
  - {when: {corpus: SGD, setting: clean}, then: {steps: 100000}}
  - {when: {arm: shaping}, then: {steps: 600000}}
  - {when: {arm: no graph}, then: {steps: 1200000}}
baselines:
  rule: {mask: none}
  eager: {}
  random: {}
  eager, BC mask: {agent: eager, graph: bc}
  eager, MSG2 mask: {agent: eager, graph: msg2}
