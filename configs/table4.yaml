# TOD-Flow's Table 4: each turn takes the response that goes least against the graph.
#   todflow rerank multiwoz-predictions.zip --config configs/table4.yaml
# The paper's five candidates are one model's beams. These are five published systems' responses, all of them
# written from the gold state. The base comes first, and the others follow in alphabetical order.
systems: [galaxy-policy, hdno, hdsa, lava, marco]
bases: [hdsa, hdno, galaxy-policy]
rows:
  - {name: No graph, choice: first}
  - {name: Uniform, choice: uniform}
  - {name: BC, graph: bc}
  - {name: MSG2, graph: {method: msg2, order: 0.9}}
  - name: TOD-Flow as published
    graph: &published  # its authors' settings for GALAXY
      method: paper
      positive_weight: 30
      forward_decay: 0.95
      backward_decay: 0.9
      depth: 6
      min_leaf_share: 0.01
      certainty: 0.8
  - {name: TOD-Flow as published without Shd, graph: *published, conditions: can}
  - {name: TOD-Flow pooled}
  - {name: TOD-Flow pooled without Shd, conditions: can}
