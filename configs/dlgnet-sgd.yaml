# The `small` preset on SGD.
agent: dlgnet
corpus: sgd
steps: 2500
dlgnet:
  preset: small
  simulated: 0.8
