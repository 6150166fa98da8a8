# A small study on the demo corpus: todflow sweep examples/sweep.yaml
steps: 100000
seeds: 3
arms:
  no graph: {mask: none, shaping: 0}
  mask: {shaping: 0}
grid:
  setting:
    clean: {}
    hard: {noise: 0.3, user: mixed}
baselines: [rule, eager]
