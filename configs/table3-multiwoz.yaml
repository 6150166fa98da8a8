# TOD-Flow's Table 3 on MultiWOZ: ablations of the graph's conditions and of the ranking.
#   todflow predict --config configs/table3-multiwoz.yaml
corpus: multiwoz
agents: [llm, cloned]
turns: 42  # 3 from each domain set; `--set turns=null` scores every step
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
