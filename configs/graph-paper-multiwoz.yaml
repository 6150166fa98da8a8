# The paper's settings for next-act prediction on MultiWOZ. For its MSG2 baseline there: {method: msg2, order: 0.9}.
corpus: multiwoz
graph: {method: paper, forward_decay: 0.2, backward_decay: 0.2, positive_weight: 10, depth: 8, min_leaf_share: 0.015, certainty: 0.95}
