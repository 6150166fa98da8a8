# TOD-Flow's Table 3 on SGD: ablations of the graph's conditions and of the ranking.
#   todflow predict --config configs/table3-sgd.yaml
corpus: sgd
agents: [llm, cloned]
turns: 168  # 7 from each service; `--set turns=null` scores every step
ranking: compliance
rows:
  - {name: No graph, mask: none, ranking: greedy}
  - {name: Shd only, conditions: should}
  - {name: Can only, conditions: can}
  - {name: Greedy, ranking: greedy}
  - {name: Majority, ranking: majority}
  - {name: Violation, ranking: violation}
  - {name: Uniform, ranking: uniform}
  - {name: Compliance}
