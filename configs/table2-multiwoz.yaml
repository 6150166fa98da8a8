# TOD-Flow's Table 2 on MultiWOZ: next-act F1 under each kind of graph.
#   todflow predict --config configs/table2-multiwoz.yaml
corpus: multiwoz
agents: [llm, cloned, eager]
turns: 42  # 3 from each domain set; `--set turns=null` scores every step
ranking: compliance
rows:
  - {name: No graph, mask: none, ranking: greedy}
  - {name: BC, graph: bc}
  - {name: MSG2, graph: {method: msg2, order: 0.9}}
  - name: TOD-Flow as published
    graph:  # its authors' settings for this corpus
      method: paper
      positive_weight: 10
      forward_decay: 0.2
      backward_decay: 0.2
      depth: 8
      min_leaf_share: 0.015
      certainty: 0.95
  - {name: TOD-Flow pooled}
