# The paper's variant without templates. Compare with dlgnet-min-k1.yaml.
agent: dlgnet
corpus: multiwoz
steps: 600
checks: 0
dlgnet:
  preset: small
  simulated: 0.5
  layout: {variant: MIN, k: 1, template: false}
  episodes: 100
