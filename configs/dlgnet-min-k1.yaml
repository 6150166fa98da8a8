# The paper's Table 6, at a small budget.
agent: dlgnet
corpus: multiwoz
steps: 600
checks: 0
dlgnet:
  preset: small
  simulated: 0.5
  layout: {variant: MIN, k: 1}
  episodes: 100
