# TOD-Flow's Table 2 on SGD: next-act F1 under each kind of graph.
#   todflow predict --config configs/table2-sgd.yaml
corpus: sgd
agents: [llm, cloned, eager]
turns: 168  # 7 from each service; `--set turns=null` scores every step
ranking: compliance
rows:
  - {name: No graph, mask: none, ranking: greedy}
  - {name: BC, graph: bc}
  - {name: MSG2, graph: msg2}
  - {name: TOD-Flow as published, graph: paper}
  - {name: TOD-Flow pooled}
