# The paper's variant without templates. Compare with dlgnet-min-k1.yaml.
agent: dlgnet
corpus: multiwoz
steps: 300
checks: 1
dlgnet:
  preset: small
  simulated: 0.5
  layout: {variant: MIN, k: 1, template: false}
