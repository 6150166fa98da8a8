# The `small` preset on SGD.
agent: dlgnet
corpus: sgd
steps: 1500
dlgnet:
  preset: small
  simulated: 0.8
  episodes: 100
