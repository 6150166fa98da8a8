# No simulated dialogues. Compare with dlgnet-min-k1.yaml.
agent: dlgnet
corpus: multiwoz
steps: 600
checks: 0
dlgnet:
  preset: small
  simulated: 0
  layout: {variant: MIN, k: 1}
  episodes: 100
