# The paper's learner on SGD. These are its defaults, spelled out.
corpus: sgd
graph: {method: paper, forward_decay: 0.8, backward_decay: 0.95, positive_weight: 3, depth: 12, min_leaf_share: 0.0003, certainty: 0.9}
