# The paper's Table 6, at a small budget.
agent: dlgnet
corpus: multiwoz
steps: 300
checks: 1
dlgnet:
  preset: small
  simulated: 0.5
  layout: {variant: MIN, k: 3}
