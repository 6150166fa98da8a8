# The paper's settings for reranking GALAXY's responses on MultiWOZ.
# For GALAXY* its certainty is 0.7, and for HDNO 0.6. For HDSA it is 0.6, with a positive_weight of 200.
corpus: multiwoz
graph: {method: paper, forward_decay: 0.95, backward_decay: 0.9, positive_weight: 30, depth: 6, min_leaf_share: 0.01, certainty: 0.8}
