# The paper's Table 5, at a small budget.
agent: dlgnet
corpus: multiwoz
steps: 600
checks: 0
dlgnet:
  preset: small
  simulated: 0.5
  layout: {variant: MED, k: 5}
  episodes: 100
